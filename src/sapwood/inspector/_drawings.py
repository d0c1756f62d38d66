"""Trees as the page knows them: by number, with numbered nodes that have been laid out."""

from __future__ import annotations

import functools
import itertools
from collections import deque

from .._trees.position import Position
from ..observe._layout import BOX_HEIGHT, lay_out, link
from ..observe._outline import Row, lineage
from ..observe._values import clip
from ._question import BadQuestion

MOST_NODES = 1000
_MOST_TREES = 256
_COUNT_ROOM = 70


class Drawing:
    def __init__(self, number: int, root: Position) -> None:
        self.number = number
        self.root = root
        self.title = clip(Row(root).title, 40)

    @functools.cached_property
    def positions(self) -> list[Position]:
        """Those that are drawn, parents first. Of a huge tree, the ones nearest to the root."""
        drawn, waiting = {self.root}, deque([self.root])
        while waiting:
            children = waiting.popleft().children[: MOST_NODES - len(drawn)]
            drawn.update(children)
            waiting += children
        ordered, stack = [], [self.root]
        while stack:
            ordered.append(position := stack.pop())
            stack += reversed(list(itertools.takewhile(drawn.__contains__, position.children)))
        return ordered

    @functools.cached_property
    def indexes(self) -> dict[Position, int]:
        return {position: index for index, position in enumerate(self.positions)}

    def path_to(self, position: Position) -> list[int]:
        """The drawn nodes from there up to the root; none if it is in another tree."""
        return [self.indexes[above] for above in lineage(position) if above in self.indexes]

    def as_json(self) -> dict[str, object]:
        boxes = lay_out([Row(position) for position in self.positions], _COUNT_ROOM)
        nodes = []
        for box in boxes:
            position = box.row.position
            parent = None if position.parent is None else self.indexes[position.parent]
            nodes.append(
                {
                    "parent": parent,
                    "link": None if parent is None else link(boxes[parent], box),
                    "leaf": not position.children,
                    "title": clip(box.row.title, 300),
                    "label": clip(box.row.label, 60),
                    "named": box.name != box.row.kind,
                    "name": box.name,
                    "detail": box.detail,
                    "x": box.x,
                    "y": box.y,
                    "width": box.width,
                }
            )
        hidden = self.root.node._extent[1] - len(nodes)
        return {
            "id": self.number,
            "nodes": nodes,
            "boxHeight": BOX_HEIGHT,
            "width": max(box.x + box.width for box in boxes) + _COUNT_ROOM,
            "height": max(box.y for box in boxes) + BOX_HEIGHT,
            "hidden": hidden,
        }


class Drawings:
    """The trees that were in use last. A program may make new ones for ever."""

    def __init__(self) -> None:
        self._by_root: dict[Position, Drawing] = {}
        self._numbers = itertools.count()

    def of(self, root: Position) -> Drawing:
        drawing = self._by_root.pop(root, None) or Drawing(next(self._numbers), root)
        self._by_root[root] = drawing
        if len(self._by_root) > _MOST_TREES:
            del self._by_root[next(iter(self._by_root))]
        return drawing

    def find(self, number: int | None) -> Drawing | None:
        return next((drawing for drawing in self._by_root.values() if drawing.number == number), None)

    def get(self, number: int | None) -> Drawing:
        if (drawing := self.find(number)) is None:
            raise BadQuestion(f"there is no tree {number}")
        return drawing
