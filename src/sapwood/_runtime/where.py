"""Finds out where an agent is from its frames, so that running it need not keep track."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

import attrs

from .checks import as_text
from .compiler import POSITIONS
from .fiber import Fiber, Park
from .pause import Pause
from .timers import FRAME, NEVER, Bucket
from .walk import walk

if TYPE_CHECKING:
    from .agent import Agent
    from .position import Position


@attrs.frozen
class Activity:
    """The innermost node of one active path, and what it waits for."""

    position: Position
    waiting_for: str
    until: float | None = None  # the game time at which a sleep ends

    def __str__(self) -> str:
        until = "" if self.until is None else f" until {self.until:g} s"
        return f"{self.position.path}: waiting for {as_text(self.waiting_for)}{until}"


def innermost_position(frames: Iterable[tuple[FrameType, int]], agent: Agent[Any]) -> Position | None:
    """`frames` are pairs of frame and line, from the inside out."""
    for frame, line in frames:
        positions = frame.f_globals.get(POSITIONS)
        if (positions is not None or frame.f_code is walk.__code__) and frame.f_locals.get("agent") is agent:
            return frame.f_locals["position"] if positions is None else positions[line or 0]  # type: ignore[no-any-return]
    return None


def blame(error: BaseException, agent: Agent[Any]) -> None:
    """Note on `error` which agent it ended, and where."""
    opening = f"in agent {agent.name!r}"
    if not any(str(note).startswith(opening) for note in getattr(error, "__notes__", ())):
        position = innermost_position(reversed(list(traceback.walk_tb(error.__traceback__))), agent)
        error.add_note(opening if position is None else f"{opening} at {position.path} ({position.id})")
        agent._loop.host.explain(error)


def activities(agent: Agent[Any]) -> Iterator[Activity]:
    for fiber in () if agent._fiber is None else agent._fiber.family():
        waiting = fiber.waiting
        if type(waiting) is Park and fiber.scope is not None and fiber.scope._fibers:
            continue  # its branches speak for it
        yield Activity(_position_of(fiber), *_wait_of(fiber))


def _position_of(fiber: Fiber) -> Position:
    agent = fiber.agent
    found = None
    if fiber.running:
        found = innermost_position(traceback.walk_stack(sys._getframe()), agent)
    else:
        coro = fiber.coro
        while (frame := getattr(coro, "cr_frame", None)) is not None:
            if (positions := frame.f_globals.get(POSITIONS)) is not None:
                found = positions[frame.f_lineno or 0]
            elif frame.f_code is walk.__code__:
                found = frame.f_locals["position"]
            coro = coro.cr_await
    return found or (agent._root if fiber.branch is None else fiber.branch._position)


def _wait_of(fiber: Fiber) -> tuple[str, float | None]:
    waiting = fiber.waiting
    if fiber.running:
        return "nothing", None
    if type(waiting) is Bucket:
        if waiting.tick == FRAME:
            return "the next frame", None
        if waiting.tick == NEVER:
            return _wait_in_scopes(fiber), None
        return (
            "its start" if fiber.coro is None else "a timer",
            waiting.tick / fiber.agent._loop.timers.per_second,
        )
    if type(waiting) is Pause or fiber.agent.paused:
        return "resume()", None
    if type(waiting) is Park:
        return waiting.reason, None
    return "I/O" if waiting is None else "its turn", None


def _wait_in_scopes(fiber: Fiber) -> str:
    attached = () if fiber.scope is None else fiber.scope._attached
    names = [signal.name or "a signal" for item in attached for signal in getattr(item, "_signals", ())]
    return " or ".join(dict.fromkeys(names)) or "an interrupt"
