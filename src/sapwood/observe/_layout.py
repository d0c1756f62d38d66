"""Places a tree from left to right, so that long names cost little and children read from the top down."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from typing import TypeAlias

import attrs

from .._trees.position import Position
from ._outline import Row
from ._values import clip

BOX_HEIGHT = 38
PADDING = 11
_ROW_HEIGHT = 48
_COLUMN_GAP = 24
_STRIP = 12  # the width in which subtrees are checked for overlap
_LONGEST_LINE = 34  # characters
_NAME_ADVANCE = 7.6  # of a 12.5 px monospace font, which lets us measure text without the font
_SMALL_ADVANCE = 6.1  # of a 10 px one


@attrs.frozen
class Box:
    row: Row
    name: str
    detail: str  # the class of a named node, or the settings of one without a name
    x: int
    y: int
    width: int


_Contour: TypeAlias = dict[int, tuple[int, int]]  # for each strip, the highest and the lowest box in it


def lay_out(rows: list[Row], beside_leaves: int = 0) -> list[Box]:
    """`rows` has parents before their children, and may leave out whole subtrees.

    Right of a leaf there is room for its note, and for `beside_leaves` more.
    """
    texts = [_two_lines(row) for row in rows]
    widths = [
        round(max(_columns(name) * _NAME_ADVANCE, _columns(detail) * _SMALL_ADVANCE)) + 2 * PADDING
        for name, detail in texts
    ]
    children: defaultdict[Position | None, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        children[row.position.parent].append(index)

    xs, ys = [0] * len(rows), [0] * len(rows)
    for index, row in enumerate(rows):
        for child in children[row.position]:
            xs[child] = xs[index] + widths[index] + _COLUMN_GAP

    contours: dict[int, _Contour] = {}
    for index, row in reversed(list(enumerate(rows))):
        below, right = children[row.position], xs[index] + widths[index]
        contour, offsets = _stack([contours.pop(child) for child in below])
        for child, offset in zip(below, offsets, strict=True):
            ys[child] = offset  # from its parent, for now
        if below:
            _cover(contour, right, right + _COLUMN_GAP, offsets[0], offsets[-1])  # the links
        _cover(contour, xs[index], right if below else right + beside_leaves + note_width(row), 0, 0)
        contours[index] = contour

    ys[0] = -min(top for top, _ in contours[0].values())
    for index, row in enumerate(rows):
        for child in children[row.position]:
            ys[child] += ys[index]
    return [Box(row, *texts[index], xs[index], ys[index], widths[index]) for index, row in enumerate(rows)]


def note_width(row: Row) -> int:
    if not (row.is_leaf and row.note):
        return 0
    return round(_columns(row.note) * _SMALL_ADVANCE) + PADDING


def _stack(subtrees: list[_Contour]) -> tuple[_Contour, list[int]]:
    """Put each as close under the last as their shapes allow, around a parent at height 0."""
    whole: _Contour = {}
    offsets = []
    for subtree in subtrees:
        clearances = (whole[s][1] + _ROW_HEIGHT - top for s, (top, _) in subtree.items() if s in whole)
        offsets.append(offset := max(clearances, default=0))
        for strip, (top, bottom) in subtree.items():
            whole[strip] = (whole[strip][0] if strip in whole else top + offset, bottom + offset)
    middle = offsets[-1] // 2 if offsets else 0
    centred = {strip: (top - middle, bottom - middle) for strip, (top, bottom) in whole.items()}
    return centred, [offset - middle for offset in offsets]


def _cover(contour: _Contour, left: int, right: int, top: int, bottom: int) -> None:
    for strip in range(left // _STRIP, right // _STRIP + 1):
        highest, lowest = contour.get(strip, (top, bottom))
        contour[strip] = (min(highest, top), max(lowest, bottom))


def link(parent: Box, child: Box) -> str:
    """An SVG path from one to the other."""
    start, middle = parent.x + parent.width, BOX_HEIGHT // 2
    bend = (start + child.x) // 2
    top, bottom = parent.y + middle, child.y + middle
    return f"M{start} {top}C{bend} {top} {bend} {bottom} {child.x} {bottom}"


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _two_lines(row: Row) -> tuple[str, str]:
    head, _, settings = row.label.partition("(")
    name, detail = (head, settings.removesuffix(")")) if head == row.kind else (row.label, row.kind)
    return clip(name, _LONGEST_LINE), clip(detail, _LONGEST_LINE)
