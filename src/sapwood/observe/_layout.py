"""Places a tree from left to right, so that long names cost little and children read from the top down."""

from __future__ import annotations

import unicodedata
from collections import defaultdict

import attrs

from .._runtime.position import Position
from ._outline import Row
from ._values import clip

BOX_HEIGHT = 38
PADDING = 11
_ROW_HEIGHT = 46
_COLUMN_GAP = 30
_LONGEST_LINE = 34  # characters
_NAME_ADVANCE = 7.6  # of a 12.5 px monospace font, which lets us measure text without the font
SMALL_ADVANCE = 6.1  # of a 10 px one


@attrs.frozen
class Box:
    row: Row
    name: str
    detail: str  # the class of a named node, or the settings of one without a name
    x: int
    y: int
    width: int


def lay_out(rows: list[Row]) -> list[Box]:
    """`rows` has parents before their children, and may leave out whole subtrees."""
    texts = [_two_lines(row) for row in rows]
    widths = [
        round(max(columns(name) * _NAME_ADVANCE, columns(detail) * SMALL_ADVANCE)) + 2 * PADDING
        for name, detail in texts
    ]
    children: defaultdict[Position | None, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        children[row.position.parent].append(index)

    # A subtree has its band of rows to itself, so only siblings need to line up.
    xs, ys, leaves = [0] * len(rows), [0] * len(rows), 0
    for index, row in enumerate(rows):
        for child in children[row.position]:
            xs[child] = xs[index] + widths[index] + _COLUMN_GAP
        if not children[row.position]:
            ys[index], leaves = leaves * _ROW_HEIGHT, leaves + 1
    for index in reversed(range(len(rows))):
        if below := children[rows[index].position]:
            ys[index] = (ys[below[0]] + ys[below[-1]]) // 2
    return [Box(row, *texts[index], xs[index], ys[index], widths[index]) for index, row in enumerate(rows)]


def link(parent: Box, child: Box) -> str:
    """An SVG path from one to the other."""
    start, middle = parent.x + parent.width, BOX_HEIGHT // 2
    bend = (start + child.x) // 2
    top, bottom = parent.y + middle, child.y + middle
    return f"M{start} {top}C{bend} {top} {bend} {bottom} {child.x} {bottom}"


def columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _two_lines(row: Row) -> tuple[str, str]:
    head, _, settings = row.label.partition("(")
    name, detail = (head, settings.removesuffix(")")) if head == row.kind else (row.label, row.kind)
    return clip(name, _LONGEST_LINE), clip(detail, _LONGEST_LINE)
