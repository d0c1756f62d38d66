"""The shape of a tree as a save keeps it, and which of its nodes an edited tree still has."""

from __future__ import annotations

import difflib
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from types import FunctionType
from typing import Any

import attrs

from .._agents.records import Json
from .._agents.signal import Signal
from .._checks import function_name
from .._nodes.states import Transition
from .._trees.node import Node, given_fields
from .._trees.position import Position
from ._references import References, members

_MOST_PAIRS = 100_000  # of edited siblings that are compared one by one


def describe(root: Position) -> list[Json]:
    """A row for each position, parents first: kind, name, what a leaf calls, settings, number of children."""
    return [[*_row(position.node, bool(position.children)), len(position.children)] for position in root]


def _row(node: Node[Any], has_children: bool) -> tuple[str, str, str, str]:
    kind = type(node).__name__
    values = [getattr(node, field.name) for field in given_fields(node) if field.name != "name"]
    has_own_label = node.name is not None or type(node).label is not Node.label
    name = node.label if has_own_label and node.label.partition("(")[0] != kind else ""
    target = "" if has_children or not values else _target(values[0])
    # Only what is set counts, so that a new option with a default changes nothing.
    given = [
        getattr(node, field.name)
        for field in given_fields(node)
        if getattr(node, field.name) is not field.default and field.name != "name"
    ]
    settings = ",".join(text for value in given for text in _settings(value, 3))
    return kind, name, target, hashlib.blake2b(settings.encode(errors="replace"), digest_size=4).hexdigest()


def _target(value: object) -> str:
    if isinstance(value, Signal):
        return value.name or ""
    return value if isinstance(value, str) else function_name(value) if callable(value) else ""


def _settings(value: Any, depth: int) -> Iterator[str]:
    """What can be told of a setting that is the same in every process."""
    if type(value) in (str, int, float, bool):
        yield str(value)
    elif type(value) is FunctionType and value.__name__ == "<lambda>":
        yield from sorted(value.__code__.co_names)
        yield from sorted(str(each) for each in value.__code__.co_consts if type(each) in (str, float))
    elif isinstance(value, Signal) or callable(value):
        yield _target(value)
    if depth and type(value) in (tuple, partial, FunctionType, Transition):
        for _, member in members(value):
            yield from _settings(member, depth - 1)


@attrs.define(eq=False)
class _Shape:
    number: int
    kind: str
    name: str
    target: str
    settings: str
    children: list[_Shape] = attrs.Factory(list)
    digest: int = 0  # of the whole subtree

    def names(self) -> Counter[tuple[str, str]]:
        """Of all beneath it."""
        found = [*self.children]
        for shape in found:
            found += shape.children
        return Counter((shape.kind, shape.name) for shape in found if shape.name or not shape.children)


def _shapes(rows: list[Json], renamed: Mapping[str, str]) -> list[_Shape]:
    shapes: list[_Shape] = []
    open_parents: list[list[Any]] = []  # each with the number of children that it still lacks
    for kind, name, target, settings, children in rows:
        shape = _Shape(len(shapes), renamed.get(kind, kind), name, target, settings)
        if shapes:
            open_parents[-1][0].children.append(shape)
            open_parents[-1][1] -= 1
            if not open_parents[-1][1]:
                open_parents.pop()
        if children:
            open_parents.append([shape, children])
        shapes.append(shape)
    for shape in reversed(shapes):
        children = tuple(child.digest for child in shape.children)
        shape.digest = hash((shape.kind, shape.name, shape.target, shape.settings, children))
    return shapes


class Matching:
    """What has become of each position of a saved tree. A node can stay only if its parent has."""

    def __init__(
        self, saved: list[Json], root: Position, rows: list[Json], renamed: Mapping[str, str]
    ) -> None:
        self.root = root
        self.edited = saved != rows
        self._positions: list[Position] = [*root]
        self._survivors = self._positions  # for each saved position: itself, or its nearest ancestor
        self.gone: set[int] = set()
        self.other_target: set[Position] = set()  # leaves that now call something else
        # For nodes whose children are not as they were: the present number of each that was saved.
        self.children: dict[Position, list[int | None]] = {}
        if self.edited:
            self._match(_shapes(saved, renamed), _shapes(rows, {}))

    def survivor(self, number: int) -> Position:
        if number < 0:
            raise IndexError(number)
        return self._survivors[number]

    def position(self, number: int) -> Position | None:
        return None if number in self.gone else self.survivor(number)

    def _match(self, old: list[_Shape], new: list[_Shape]) -> None:
        self._survivors = [self.root] * len(old)
        pairs = {0: new[0]} if old[0].kind == new[0].kind else {}
        for shape in old:
            now = pairs.get(shape.number)
            if now is None:
                self.gone.add(shape.number)
            else:
                self._survivors[shape.number] = position = self._positions[now.number]
                if shape.target != now.target:
                    self.other_target.add(position)
                places = _pair(shape.children, now.children)
                if places != [*range(len(now.children))]:
                    self.children[position] = places
                for child, place in zip(shape.children, places, strict=True):
                    if place is not None:
                        pairs[child.number] = now.children[place]
            for child in shape.children:
                self._survivors[child.number] = self._survivors[shape.number]


def _pair(old: list[_Shape], new: list[_Shape]) -> list[int | None]:
    """First the subtrees that are unchanged and in order, and then the best of the rest."""
    before, after = [shape.digest for shape in old], [shape.digest for shape in new]
    if before == after:
        return [*range(len(old))]
    places: list[int | None] = [None] * len(old)
    for first, place, size in difflib.SequenceMatcher(None, before, after).get_matching_blocks():
        places[first : first + size] = range(place, place + size)
    taken = set(places)
    left = [(n, shape, shape.names()) for n, shape in enumerate(old) if places[n] is None]
    right = [(n, shape, shape.names()) for n, shape in enumerate(new) if n not in taken]
    candidates = []
    for i, was, its_names in left if len(left) * len(right) <= _MOST_PAIRS else ():
        for j, now, names in right:
            shared, same_name = (its_names & names).total(), was.name == now.name
            same_place = i == j or len(left) == len(right) == 1
            fits = shared or (same_name and (was.name or same_place or was.digest == now.digest))
            if was.kind == now.kind and fits:
                likeness = (was.digest == now.digest, same_name, shared, was.settings == now.settings)
                candidates.append((likeness, -abs(i - j), -i, -j))
    for *_, i, j in sorted(candidates, reverse=True):
        if places[-i] is None and -j not in taken:
            places[-i] = -j
            taken.add(-j)
    return places


def rows_of(root: Position, references: References) -> list[Json]:
    if root not in references.rows:
        references.rows[root] = describe(root)
    return references.rows[root]
