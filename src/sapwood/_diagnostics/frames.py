"""Reads an agent's place in its tree from its frames, so that running it need not keep track.

A frame that runs a tree has the agent in its local `agent`. A compiled one has a `Layout` among its
globals. Any other is marked with `walks`, and has the locals `position` and, perhaps, `progress`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any, TypeVar

import attrs

from .._kernel.fiber import Fiber
from .._trees.position import Position

F = TypeVar("F", bound=Callable[..., Any])

LAYOUT = "sapwood_layout"

_walkers: set[CodeType] = set()


@attrs.frozen
class Layout:
    positions: list[Position]  # by line
    # Of the nodes that keep state: the local that has it, and how to read that if it is no `Progress`.
    progress: dict[Position, tuple[str, Callable[[Any], dict[str, Any]] | None]]


def walks(function: F) -> F:
    _walkers.add(function.__code__)
    return function


def position_in(frame: FrameType, line: int | None) -> Position | None:
    """None unless the frame runs a tree."""
    if (layout := frame.f_globals.get(LAYOUT)) is not None:
        return layout.positions[line or 0]  # type: ignore[no-any-return]
    return frame.f_locals.get("position") if frame.f_code in _walkers else None


def innermost_position(frames: Iterable[tuple[FrameType, int | None]], agent: object) -> Position | None:
    """`frames` are pairs of frame and line, from the inside out."""
    for frame, line in frames:
        if (position := position_in(frame, line)) is not None and frame.f_locals.get("agent") is agent:
            return position
    return None


def suspended_frames(fiber: Fiber) -> Iterator[FrameType]:
    """From the outside in."""
    coro = fiber.coro
    while (frame := getattr(coro, "cr_frame", None)) is not None:
        yield frame
        coro = coro.cr_await


def progress_of(fiber: Fiber) -> dict[Position, dict[str, Any]]:
    """The record of each node that a waiting fiber is in, if it has one. Compiled or not, it is the same."""
    records = {}
    for frame in suspended_frames(fiber):
        position = position_in(frame, frame.f_lineno)
        if position is None:
            continue
        variables, layout = frame.f_locals, frame.f_globals.get(LAYOUT)
        if layout is None and "progress" in variables:
            records[position] = variables["progress"].record()
        while layout is not None and position is not None:
            if position in layout.progress:
                name, read = layout.progress[position]
                records[position] = variables[name].record() if read is None else read(variables[name])
            position = position.parent
    return records
