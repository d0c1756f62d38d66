"""Tells which attached trees are alike, as a game may make a new one for each job."""

from __future__ import annotations

import hashlib
import re
import weakref
from typing import Any

import attrs

from .._trees.node import Node
from .._trees.position import Position

_NUMBER = re.compile(r"(?:(?<!\w)-)?\b\d+(?:\.\d+)?(?:e[-+]?\d+)?\b")


@attrs.frozen(eq=False)
class Likeness:
    """It holds no node, so it keeps no tree alive."""

    labels: tuple[str, ...]  # in the order of a walk
    exact: str  # the same for trees of one shape, with the same classes and labels
    loose: str  # the same also if the numbers in their labels differ


_known: dict[int, Likeness] = {}  # by id, as the hash of a tree is dear and may fail


def likeness_of(tree: Node[Any]) -> Likeness:
    if (known := _known.get(id(tree))) is None:
        positions = list(Position.of(tree))
        shape = [(type(each.node).__name__, each.depth) for each in positions]
        labels = tuple(each.node.label for each in positions)
        known = Likeness(labels, digest(shape, labels), digest(shape, list(map(without_numbers, labels))))
        _known[id(tree)] = known
        weakref.finalize(tree, _known.pop, id(tree), None)
    return known


def without_numbers(label: str) -> str:
    return _NUMBER.sub("#", label)


def digest(*values: object) -> str:
    return hashlib.blake2b(ascii(values).encode(), digest_size=6).hexdigest()
