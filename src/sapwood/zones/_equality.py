"""Whether two copies are of one value, though they were made in different processes.

Their bytes may differ in the order of sets and dicts, and in which equal parts are one object. Most classes
have no `==`, and it cannot follow a cycle or a long chain. So each object gets a colour, which round by round
takes in the colours of its parts. Equal values have the same colours after any number of rounds.
"""

from __future__ import annotations

import contextlib
import enum
import weakref
from collections.abc import Hashable, Iterator
from types import CellType, FunctionType
from typing import Any

from ._copier import SCALARS, Copier

# The first round shows any number or text that differs. Later ones show parts that have changed places.
_MOST_ROUNDS = 20


def are_equal(first: object, second: object, copier: Copier) -> bool:
    with contextlib.suppress(Exception):  # an array has no truth value, and a cycle has no end
        if (first == second) is True:
            return True
    labels: dict[Hashable, int] = {}
    colours, parts = _graph(first, copier, labels)
    other_colours, other_parts = _graph(second, copier, labels)
    count = 0
    for _ in range(_MOST_ROUNDS):
        palette: dict[Hashable, int] = {}
        colours, other_colours = (
            _refine(colours, parts, palette),
            _refine(other_colours, other_parts, palette),
        )
        if colours[0] != other_colours[0] or set(colours) != set(other_colours):
            return False
        if count == (count := len(palette)):
            break
    return True


_Parts = tuple[list[int], list[int]]  # the numbers of those whose order counts, and of the others


def _refine(colours: list[int], parts: list[_Parts], palette: dict[Hashable, int]) -> list[int]:
    of = colours.__getitem__
    return [
        palette.setdefault((colour, tuple(map(of, ordered)), tuple(sorted(map(of, unordered)))), len(palette))
        for colour, (ordered, unordered) in zip(colours, parts, strict=True)
    ]


def _graph(root: object, copier: Copier, labels: dict[Hashable, int]) -> tuple[list[int], list[_Parts]]:
    """The first colour and the parts of each object. The root has the number 0."""
    objects, numbers = [root], {id(root): 0}

    def number(obj: object) -> int:
        if id(obj) not in numbers:
            numbers[id(obj)] = len(objects)
            objects.append(obj)
        return numbers[id(obj)]

    colours, parts = [], []
    for obj in objects:
        label, ordered, unordered = _split(obj, copier)
        colours.append(labels.setdefault((id(type(obj)), label), len(labels)))
        parts.append(([*map(number, ordered)], [*map(number, unordered)]))
    return colours, parts


def _split(obj: Any, copier: Copier) -> tuple[Hashable, list[Any], list[Any]]:
    kind = type(obj)
    if kind in SCALARS:
        return obj.hex() if kind is float else obj, [], []  # a NaN is not equal to itself
    if copier.is_named(obj) or issubclass(kind, type | enum.Enum):
        return id(obj), [], []
    if kind is tuple or kind is list:
        return None, [*obj], []
    if kind is FunctionType:
        return obj.__code__, [obj.__closure__, obj.__defaults__, obj.__kwdefaults__], []
    try:
        if kind in copier.codecs:
            return None, [copier.codecs[kind][0](obj)], []
        if issubclass(kind, dict):
            return None, [object.__getstate__(obj)], [*dict.items(obj)]
        if issubclass(kind, set | frozenset | weakref.WeakSet):
            return None, [], [*obj]
        if kind is CellType:
            return None, [obj.cell_contents], []
        recipe = obj.__reduce_ex__(4)
        if isinstance(recipe, str):
            return recipe, [], []
        return None, [[*part] if isinstance(part, Iterator) else part for part in recipe], []
    except Exception:  # what cannot be looked into is not held against the other copy
        return None, [], []
