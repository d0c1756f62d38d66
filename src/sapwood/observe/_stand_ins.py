"""Lets one attached tree stand for all that are like it, so that sums over them take bounded room."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Container

import attrs

from .._trees.position import Graft, Position, graft_of, order_of
from ._likeness import Likeness, likeness_of, without_numbers


@attrs.define
class _StandIn:
    positions: list[Position]
    labels: tuple[str, ...]
    compared: weakref.WeakSet[Likeness] = attrs.Factory(weakref.WeakSet)


class StandIns:
    """At most `limit` beneath each node that is itself in no attached tree, nested ones included."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._beneath: defaultdict[Position, dict[tuple[Position, str], _StandIn]] = defaultdict(dict)

    def find(self, position: Position) -> tuple[Position, bool]:
        """What stands for it, and True. If its tree found no room, the nearest node above, and False."""
        graft = graft_of(position)
        if graft is None or graft.parent is None:
            return position, True
        parent, found = self.find(graft.parent)
        if not found:
            return parent, False
        known, likeness = self._beneath[_outermost(parent)], likeness_of(graft.node)
        stand_in = known.get((parent, likeness.loose))
        if stand_in is None:
            if len(known) >= self._limit:
                return parent, False
            root = graft if graft.parent is parent else Graft(graft.node, parent)
            stand_in = known[parent, likeness.loose] = _StandIn(list(root), likeness.labels)
        if likeness not in stand_in.compared:
            stand_in.compared.add(likeness)
            pairs = zip(stand_in.labels, likeness.labels, strict=True)
            stand_in.labels = tuple(old if old == new else without_numbers(new) for old, new in pairs)
        return stand_in.positions[order_of(position)], True

    def roots(self) -> list[Position]:
        """In the order in which they were first seen at each node."""
        return [each.positions[0] for known in self._beneath.values() for each in known.values()]

    def labels(self) -> dict[Position, str]:
        """With "#" for the numbers in a label that has differed from tree to tree."""
        return {
            position: label
            for known in self._beneath.values()
            for each in known.values()
            for position, label in zip(each.positions, each.labels, strict=True)
        }

    def keep_only(self, roots: Container[Position]) -> None:
        for outermost, known in tuple(self._beneath.items()):
            self._beneath[outermost] = {
                key: each for key, each in known.items() if each.positions[0] in roots
            }
            if not self._beneath[outermost]:
                del self._beneath[outermost]


def _outermost(position: Position) -> Position:
    while (graft := graft_of(position)) is not None and graft.parent is not None:
        position = graft.parent
    return position
