"""What an agent is waiting for."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterator
from typing import Any

import attrs

from .._checks import as_text
from .._kernel.fiber import FOREVER, Fiber, Park
from .._kernel.process import Process
from .._kernel.timers import FRAME, Bucket
from .._trees.position import Position
from .frames import innermost_position, position_in, suspended_frames


@attrs.frozen
class Activity:
    """The innermost node of one active path, and what it waits for."""

    position: Position
    waiting_for: str
    until: float | None = None  # the game time at which a sleep ends

    def __str__(self) -> str:
        until = "" if self.until is None else f" until {self.until:g} s"
        return f"{self.position.path}: waiting for {as_text(self.waiting_for)}{until}"


def activities(agent: Process, root: Position) -> Iterator[Activity]:
    return (activity for _, activity in waiting_fibers(agent, root))


def waiting_fibers(agent: Process, root: Position) -> Iterator[tuple[Fiber, Activity]]:
    for fiber in () if agent.fiber is None else agent.fiber.family():
        nursery = None if fiber.scope is None else fiber.scope.nursery
        if isinstance(fiber.waiting, Park) and nursery is not None and nursery.fibers:
            continue  # its branches speak for it
        first = root if fiber.nursery is None else fiber.nursery.fibers[fiber]
        yield fiber, Activity(_position_of(fiber) or first, *_wait_of(fiber))


def _position_of(fiber: Fiber) -> Position | None:
    if fiber.running:
        return innermost_position(traceback.walk_stack(sys._getframe()), fiber.process)
    found = None
    for frame in suspended_frames(fiber):
        found = position_in(frame, frame.f_lineno) or found
    return found


def _wait_of(fiber: Fiber) -> tuple[str, float | None]:
    waiting = fiber.waiting
    if fiber.running:
        return "nothing", None
    if fiber.process.pause is not None:
        return "resume()", None
    if type(waiting) is Bucket:
        if waiting.tick == FRAME:
            return "the next frame", None
        until = waiting.tick / fiber.process.loop.timers.per_second
        return "its start" if fiber.coro is None else "a timer", until
    if waiting is FOREVER:
        watchers = () if fiber.scope is None else fiber.scope.watchers
        names = [name for each in watchers if each.level < each.scope.level for name in _awaited_by(each)]
        return " or ".join(dict.fromkeys(names)) or "an interrupt", None
    if isinstance(waiting, Park):
        return waiting.reason, None
    return "I/O" if waiting is None else "its turn", None


def _awaited_by(watcher: Any) -> list[str]:
    """A condition that has a use for only some of the watcher's signals names those."""
    signals = getattr(watcher.condition, "awaited_signals", watcher.signals)
    return [signal.name or "a signal" for signal in signals] or ["a condition"] * bool(watcher.period)
