"""A tree, unfolded: a node that appears twice has two positions."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from .._checks import as_text, brief
from .node import Node, check_node, children_of, given_fields, measure, replace_nodes

_NO_CHILDREN: dict[int, Position] = {}


class Position:
    """A place in a tree. `Position.of(tree)` is the root, and iterating gives all beneath it too."""

    __slots__ = ("_by_node", "_code", "_index", "_order", "_runs", "children", "depth", "node", "parent")

    def __init__(self, node: Node[Any], parent: Position | None, index: int) -> None:
        self.node = self._runs = node
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.children: tuple[Position, ...] = ()
        self._index = index
        self._order = 0
        self._by_node = _NO_CHILDREN
        self._code: Any = None  # a place for whoever runs the tree to keep what it has made of this subtree

    @staticmethod
    def of(tree: Node[Any]) -> Position:
        """The root position of a tree: the same object for every agent that runs this tree."""
        try:
            return tree._plan  # type: ignore[no-any-return]
        except AttributeError:
            check_node(tree, "a tree")
        measure(tree)
        root = Position(tree, None, 0)
        for order, position in enumerate(root):
            position._order = order
            position._unfold()
        object.__setattr__(tree, "_plan", root)
        return root

    @property
    def id(self) -> str:
        """The child numbers from the root down, such as "0.2.1". The root is "0"."""
        return ".".join(str(position._index) for position in lineage(self))

    @property
    def path(self) -> str:
        """The labels from the root down, such as "Repeater > hunt > attack"."""
        return " > ".join(as_text(position.node.label) for position in lineage(self))

    def __iter__(self) -> Iterator[Position]:
        stack = [self]
        while stack:
            position = stack.pop()
            yield position
            stack += reversed(position.children)

    def __repr__(self) -> str:
        return f"<Position {self.id} {as_text(self.node.label)}>"

    def _unfold(self) -> None:
        children = running = children_of(self.node)
        if len(set(map(id, children))) < len(children):
            self._runs = _with_distinct_children(self._runs)
            running = children_of(self._runs)
        elif self._runs is not self.node:
            running = children_of(self._runs)
        self.children = tuple(Position(child, self, index) for index, child in enumerate(children))
        for position, node in zip(self.children, running, strict=True):
            position._runs = node
        if children:
            self._by_node = dict(zip(map(id, running), self.children, strict=True))


def lineage(position: Position) -> list[Position]:
    """From the root down to this position."""
    found = [position]
    while (parent := found[-1].parent) is not None:
        found.append(parent)
    return found[::-1]


def child_at(position: Position, node: Node[Any]) -> Position:
    try:
        return position._by_node[id(node)]
    except KeyError:
        check_node(node, "a child")
        raise ValueError(
            f"{brief(node.label)} is not a child of {brief(position.node.label)}: "
            "keep each child, alone or in a tuple, in an attrs field that `__init__` takes"
        ) from None


def running_node(position: Position) -> Any:
    """The node to run here. It equals `position.node`, and no two of its children are one object."""
    return position._runs


def order_of(position: Position) -> int:
    """Its number in a walk of the whole tree."""
    return position._order


def _with_distinct_children(node: Node[Any]) -> Node[Any]:
    """`ctx.run(child)` finds the position by the child's identity, so each needs its own."""
    distinct_node, seen = copy.copy(node), set()

    def distinct(child: Node[Any]) -> Node[Any]:
        """The first keeps its identity, for tables that the node has worked out from its children."""
        if id(child) in seen:
            return copy.copy(child)
        seen.add(id(child))
        return child

    for field in given_fields(node):
        object.__setattr__(distinct_node, field.name, replace_nodes(getattr(node, field.name), distinct))
    return distinct_node
