"""The state of the game: plain objects, which the trees take as their subjects."""

from __future__ import annotations

import cmath
import math
import random
from collections import defaultdict
from collections.abc import Iterator

import attrs

from sapwood import Scheduler, Signal, watched

# A place is a complex number, so that `abs(a - b)` is a distance. The shop stands at 0, in the town.
TOWN_RADIUS = 220.0
TALKING_RANGE = 110.0
STRIDE = 120.0  # the longest way that a monster walks in one go
FULL_HEALTH = 100
_CELL = 256.0
_AREA_PER_MONSTER = 20_000.0


def towards(here: complex, there: complex, distance: float) -> complex:
    gap = abs(there - here)
    return there if gap <= distance else here + (there - here) * distance / gap


@attrs.define(eq=False)
class Player:
    realm: Realm
    number: int
    place: complex
    heading: complex = watched(0j)
    health: int = watched(FULL_HEALTH)
    gold: int = 30
    speed: float = 190.0
    damage: int = 10
    gone: bool = False
    swings: int = 0  # those that took place: the cooldown swallows the others
    notice: str = ""
    swung: Signal[None] = attrs.Factory(Signal)

    @property
    def in_town(self) -> bool:
        return abs(self.place) < TOWN_RADIUS

    @property
    def at_shop(self) -> bool:
        return abs(self.place) < TALKING_RANGE


@attrs.define(eq=False)
class Monster:
    """Its place is worked out when someone asks, so a stroll costs one wake-up and not one for each frame."""

    realm: Realm
    number: int
    home: complex
    health: int = watched(20)
    target: Player | None = watched(None)
    doing: str = "rest"
    _path: tuple[complex, complex, float, float] = (0j, 0j, 0.0, 0.0)  # from, to, departure, arrival
    _cell: tuple[int, int] | None = None

    def place_at(self, time: float) -> complex:
        start, end, departure, arrival = self._path
        return end if time >= arrival else start + (end - start) * (time - departure) / (arrival - departure)

    def set_path(self, start: complex, end: complex, departure: float = 0.0, arrival: float = 0.0) -> None:
        self._path = (start, end, departure, arrival)
        cell = _cell_of(start)
        if cell != self._cell:
            self.vanish()
            self._cell = cell
            self.realm.cells[cell][self] = None

    def vanish(self) -> None:
        if self._cell is not None:
            del self.realm.cells[self._cell][self]
            self._cell = None


class Realm:
    def __init__(self, world: Scheduler, monsters: int) -> None:
        self.world = world
        self.dice = random.Random(world.seed)
        self.radius = max(4 * TOWN_RADIUS, math.sqrt(monsters * _AREA_PER_MONSTER / math.pi))
        self.players: dict[int, Player] = {}
        self.cells: defaultdict[tuple[int, int], dict[Monster, None]] = defaultdict(dict)

    def starting_place(self) -> complex:
        """The least crowded of some places around the shop."""
        taken = [0j, *(player.place for player in self.players.values() if player.in_town)]
        places = [cmath.rect(self.dice.uniform(60, 100), self.dice.uniform(0, math.tau)) for _ in range(12)]
        return max(places, key=lambda place: min(abs(place - other) for other in taken))

    def monsters_near(self, centre: complex, reach: float, time: float) -> Iterator[tuple[Monster, complex]]:
        """Only the living: one that was slain at this instant is on the map until its tree has run."""
        corner = (reach + STRIDE) * (1 + 1j)  # a monster is filed under the start of its path
        (left, top), (right, bottom) = _cell_of(centre - corner), _cell_of(centre + corner)
        for column in range(left, right + 1):
            for row in range(top, bottom + 1):
                for monster in self.cells.get((column, row), ()):
                    place = monster.place_at(time)
                    if monster.health > 0 and abs(place - centre) <= reach:
                        yield monster, place


def _cell_of(place: complex) -> tuple[int, int]:
    return int(place.real // _CELL), int(place.imag // _CELL)
