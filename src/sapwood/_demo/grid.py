"""A spatial hash. Places are complex numbers, so `abs(a - b)` is a distance."""

from typing import Generic, TypeVar

T = TypeVar("T")

_ROW = 1 << 16  # more cells than any map is wide


class Grid(Generic[T]):
    """Finds all that is filed within `radius` of a place, and some that is further, in four look-ups."""

    def __init__(self, radius: float) -> None:
        self._scale = 0.5 / radius
        # Dicts, not sets: their order does not depend on addresses, so one seed gives one history.
        self._cells: dict[int, dict[T, None]] = {}
        self._cell_of: dict[T, int] = {}

    def __contains__(self, item: T) -> bool:
        return item in self._cell_of

    def file(self, item: T, place: complex) -> None:
        cell = int(place.imag * self._scale + 1) * _ROW + int(place.real * self._scale + 1)
        if self._cell_of.get(item) != cell:
            self.remove(item)
            self._cell_of[item] = cell
            self._cells.setdefault(cell, {})[item] = None

    def remove(self, item: T) -> None:
        if (cell := self._cell_of.pop(item, None)) is not None:
            del self._cells[cell][item]

    def around(self, place: complex) -> list[T]:
        corner = int(place.imag * self._scale + 0.5) * _ROW + int(place.real * self._scale + 0.5)
        found: list[T] = []
        for cell in (corner, corner + 1, corner + _ROW, corner + _ROW + 1):
            if items := self._cells.get(cell):
                found += items
        return found
