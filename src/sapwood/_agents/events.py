"""What observers are told."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from .._checks import as_text, brief
from .._kernel.fiber import Fiber
from .._trees.position import Position
from .audience import EventKind as EventKind
from .groups import Branch
from .signal import Signal

if TYPE_CHECKING:
    from .agent import Agent


@attrs.frozen
class Cause:
    """Why a node was interrupted."""

    reason: str
    position: Position | None = None  # the node that decided; None if it came from outside the tree
    signal: Signal[Any] | None = None  # the signal, or the write to a field, that led to the check
    payload: Any = None  # its payload, or the value written
    sender: str | None = None  # the name of the agent that fired or wrote, if one did
    # Other signals or writes before the same check, the oldest first. Any may be the one that counted.
    earlier: tuple[Cause, ...] = attrs.field(default=(), eq=False, repr=False)

    def __str__(self) -> str:
        text = self.reason if self.position is None else f"{self.reason} at {self.position.path}"
        for cause in (*self.earlier, self) if self.signal is not None else ():
            text += f", after {(cause.signal and cause.signal.name) or 'a signal'}"
            text += "" if cause.payload is None else f" = {brief(cause.payload)}"
            text += "" if cause.sender is None else f" from {cause.sender}"
        return as_text(text)


@attrs.frozen
class Event:
    """A node started or ended. Each start that an observer sees is followed by exactly one ending."""

    kind: EventKind
    agent: Agent[Any]
    position: Position
    time: float
    cause: Cause | None = None  # of an INTERRUPT
    error: BaseException | None = None  # of an ERROR, or of a FAILURE by `fail_on`
    branch: Branch | None = None  # the innermost parallel branch that the node is in
    already_running: bool = False  # of a START: the node began at some time before the observer came


Observer: TypeAlias = Callable[[Event], object]


def _cause(reason: str, position: Position | None, trigger: Any) -> Cause:
    signal, payload, sender, *_ = trigger or (None, None, None)
    return Cause(reason, position, signal, payload, None if signal is None or sender is None else str(sender))


def cause_of_interrupt(fiber: Fiber) -> Cause:
    """The outermost cancellation that reaches the place where `fiber` is."""
    scope = fiber.scope
    found = Cause("cancelled by the event loop")
    while True:
        while scope is not None:
            if scope.interrupted:
                reason, position, trigger = scope.cause
                earlier = [_cause(reason, position, each) for each in trigger[3]] if trigger else []
                found = attrs.evolve(_cause(reason, position, trigger), earlier=tuple(earlier))
            if scope.shield:
                return found
            scope = scope.parent
        if fiber.cancel_reason is None:
            return found
        if fiber.nursery is None:
            return Cause(fiber.cancel_reason)
        scope = fiber.nursery.scope
        if fiber.cancel_reason != "parent":
            return Cause(fiber.cancel_reason, scope.tag)
        found, fiber = Cause("parent ended", scope.tag), scope.fiber
