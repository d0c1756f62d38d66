"""Names for nodes that hold from one drawing of a tree to the next, as attached trees come and go."""

from __future__ import annotations

from typing import TypeAlias

from .._trees.position import Position, graft_of, order_of
from ..observe._likeness import likeness_of

Key: TypeAlias = int | str  # a string for a node of an attached tree


def key_of(position: Position, *, loose: bool = False) -> Key:
    """A `loose` key is shared with the same node of attached trees that differ only in their numbers."""
    graft = graft_of(position)
    if graft is None or graft.parent is None:
        return order_of(position)
    likeness = likeness_of(graft.node)
    tree = likeness.loose if loose else likeness.exact
    return f"{key_of(graft.parent, loose=loose)}/{tree}/{order_of(position)}"
