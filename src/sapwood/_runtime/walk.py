"""The plain walk: one node at a time, with events. Compiled code must do the same, without them."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any

from trio.lowlevel import disable_ki_protection

from .checks import brief
from .context import Context
from .events import Event, EventKind, StepTimer, cause_of_interrupt, emit
from .status import FAILURE, SUCCESS, Status

if TYPE_CHECKING:
    from .agent import Agent
    from .position import Position


def node_result(value: object, position: Position) -> Status:
    if value is True or value is False:
        return Status(value)
    raise TypeError(
        f"{type(position.node).__name__}.run() must return Status.SUCCESS or Status.FAILURE; "
        f"it returned {brief(value)}"
    )


@disable_ki_protection
async def walk(agent: Agent[Any], position: Position) -> Status:
    loop = agent._loop
    fiber = loop.current
    if fiber.cancelled:
        fiber.checkpoint()
    observers = agent._observers  # who saw the start, and so is owed the ending
    emit(observers, Event(EventKind.START, agent, position, loop.world.now))
    try:
        running: Awaitable[Status] = position._runs.run(Context(agent, position))
        for observer in observers:
            if isinstance(observer, StepTimer):
                running = observer._time_steps(fiber, running)
        status = await running
        if status is not SUCCESS and status is not FAILURE:
            status = node_result(status, position)
    except GeneratorExit:
        raise
    except BaseException as raised:
        error = loop.host.without_cancellation(raised)
        kind, cause = (
            (EventKind.INTERRUPT, cause_of_interrupt(fiber)) if error is None else (EventKind.ERROR, None)
        )
        emit(observers, Event(kind, agent, position, loop.world.now, cause, error))
        raise
    emit(
        observers, Event(EventKind.SUCCESS if status else EventKind.FAILURE, agent, position, loop.world.now)
    )
    return status
