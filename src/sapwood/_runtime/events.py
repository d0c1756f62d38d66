"""What observers are told."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from .checks import as_text, brief
from .signals import Signal

if TYPE_CHECKING:
    from .agent import Agent
    from .fiber import Fiber
    from .position import Position
    from .status import Status

logger = logging.getLogger("sapwood")


class EventKind(Enum):
    START = "start"
    SUCCESS = "success"
    FAILURE = "failure"
    INTERRUPT = "interrupt"
    ERROR = "error"


@attrs.frozen
class Cause:
    """Why a node was interrupted."""

    reason: str
    position: Position | None = None  # the node that decided; None if it came from outside the tree
    signal: Signal[Any] | None = None  # the signal, or the write to a field, that led to the check
    payload: Any = None  # its payload, or the value written
    sender: str | None = None  # the name of the agent that fired or wrote, if one did

    def __str__(self) -> str:
        text = self.reason if self.position is None else f"{self.reason} at {self.position.path}"
        if self.signal is not None:
            text += f", after {self.signal.name or 'a signal'}"
            text += "" if self.payload is None else f" = {brief(self.payload)}"
            text += "" if self.sender is None else f" from {self.sender}"
        return as_text(text)


@attrs.frozen
class Event:
    """A node started or ended. Each start that an observer sees is followed by exactly one ending."""

    kind: EventKind
    agent: Agent[Any]
    position: Position
    time: float
    cause: Cause | None = None  # of an INTERRUPT
    error: BaseException | None = None  # of an ERROR


Observer: TypeAlias = Callable[[Event], object]


class StepTimer:
    """An observer that must also know when a node's code runs, since others run between its steps."""

    def _time_steps(self, fiber: Fiber, running: Awaitable[Status]) -> Awaitable[Status]:
        """Called after a node's START. Gives what to await in the place of `running`."""
        raise NotImplementedError


def emit(observers: tuple[Observer, ...], event: Event) -> None:
    agent = event.agent
    for observer in observers:
        if observer in agent._observers:
            try:
                observer(event)
            except Exception:  # looking at an agent must never change what it does
                logger.exception("observer %s failed, and was detached from %r", brief(observer), agent)
                agent.unobserve(observer)


def cause_of_interrupt(fiber: Fiber) -> Cause:
    """The outermost cancellation that reaches the place where `fiber` is."""
    scope = fiber.scope
    found = Cause("cancelled by the event loop")
    while True:
        while scope is not None:
            if scope.interrupted:
                reason, position, trigger = scope._cause
                found = Cause(reason, position, *(trigger or ()))
            if scope._shield:
                return found
            scope = scope._parent
        if fiber.killed is None:
            return found
        if fiber.branch is None:
            return Cause(fiber.killed)
        scope = fiber.branch._group._scope
        if fiber.killed != "parent":
            return Cause(fiber.killed, scope._position)
        found, fiber = Cause("parent ended", scope._position), scope._fiber
