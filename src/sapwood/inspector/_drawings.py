"""Trees as the page knows them: by number, with numbered nodes that have been laid out."""

from __future__ import annotations

import functools
import itertools
from collections import deque
from collections.abc import Mapping, Sequence

from .._trees.node import measure
from .._trees.position import Position, graft_of
from ..observe._layout import BOX_HEIGHT, lay_out, link
from ..observe._likeness import digest
from ..observe._outline import Row, by_parent, lineage
from ..observe._values import clip
from ._keys import Key, key_of
from ._question import BadQuestion

MOST_NODES = 1000
_MOST_TREES = 256
_COUNT_ROOM = 70
_NODES_FOR_A_TITLE = 30


class Drawing:
    def __init__(
        self,
        number: int,
        root: Position,
        attached: Sequence[Position] = (),
        labels: Mapping[Position, str] = {},
    ) -> None:
        self.number = number
        self.root = root
        self._attached, self._labels = attached, labels

    def with_attached(self, roots: Sequence[Position], labels: Mapping[Position, str] = {}) -> Drawing:
        """Another edition, with those of the attached trees that are beneath this one."""
        roots = [root for root in roots if self.holds(root)]
        return Drawing(self.number, self.root, roots, labels) if roots else self

    @functools.cached_property
    def title(self) -> str:
        """Most roots are a plain Repeater or Sequence, so one without a name is told by what is in it."""
        root, *rest = map(Row, itertools.islice(self.root, _NODES_FOR_A_TITLE))
        telling = dict.fromkeys(row.label.partition("(")[0] for row in rest if row.is_leaf or _is_named(row))
        inside = "" if _is_named(root) or not telling else f": {', '.join(telling)}"
        return clip(root.title + inside, 42)

    @functools.cached_property
    def edition(self) -> str:
        """Changes when the attached trees look different. Empty if there are none."""
        looks = [(key_of(root), list(map(self._labels.get, root))) for root in self._attached]
        return digest(self.number, looks) if looks else ""

    @functools.cached_property
    def positions(self) -> list[Position]:
        """Those that are drawn, parents first. Of a huge tree, the ones nearest to the root."""
        attached = by_parent(self._attached)
        drawn: dict[Position, list[Position]] = {}
        waiting, room = deque([self.root]), MOST_NODES - 1
        while waiting:
            position = waiting.popleft()
            drawn[position] = [*position.children[:room], *attached.get(position, ())][:room]
            room -= len(drawn[position])
            waiting += drawn[position]
        ordered, stack = [], [self.root]
        while stack:
            ordered.append(position := stack.pop())
            stack += reversed(drawn[position])
        return ordered

    @functools.cached_property
    def indexes(self) -> dict[Position, int]:
        return {position: index for index, position in enumerate(self.positions)}

    @functools.cached_property
    def _places(self) -> dict[Key, int]:
        return {key_of(position, loose=True): index for position, index in self.indexes.items()}

    def holds(self, position: Position) -> bool:
        """Whether it is in this tree, drawn or not."""
        return self.root in lineage(position)

    def path_to(self, position: Position) -> list[int]:
        """The drawn nodes from there, or from its like in another attached tree, up to the root."""
        found = (
            self.indexes.get(above)
            if graft_of(above) is None
            else self._places.get(key_of(above, loose=True))
            for above in lineage(position)
        )
        return [index for index in found if index is not None]

    def as_json(self) -> dict[str, object]:
        attaching = by_parent(self._attached)
        rows = [Row(at, attaches=at in attaching, shared_label=self._labels.get(at)) for at in self.positions]
        boxes = lay_out(rows, _COUNT_ROOM)
        nodes = []
        for box in boxes:
            position = box.row.position
            parent = None if position.parent is None else self.indexes[position.parent]
            nodes.append(
                {
                    "parent": parent,
                    "link": None if parent is None else link(boxes[parent], box),
                    "key": key_of(position),
                    "above": None if position.parent is None else key_of(position.parent),
                    "place": key_of(position, loose=True),
                    "leaf": box.row.is_leaf,
                    "childless": not position.children,
                    "title": clip(box.row.title, 300),
                    "label": clip(box.row.label, 60),
                    "named": _is_named(box.row),
                    "name": box.name,
                    "detail": box.detail,
                    "x": box.x,
                    "y": box.y,
                    "width": box.width,
                }
            )
        hidden = sum(measure(root.node)[1] for root in (self.root, *self._attached)) - len(nodes)
        return {
            "id": self.number,
            "edition": self.edition,
            "nodes": nodes,
            "boxHeight": BOX_HEIGHT,
            "width": max(box.x + box.width for box in boxes) + _COUNT_ROOM,
            "height": max(box.y for box in boxes) + BOX_HEIGHT,
            "hidden": hidden,
        }


def _is_named(row: Row) -> bool:
    return row.label.partition("(")[0] != row.kind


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
