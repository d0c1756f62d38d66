"""What leaves call: sleep, next_frame, now, current_agent and shield."""

from __future__ import annotations

import contextlib
import inspect
import math
from collections.abc import Callable, Coroutine, Generator
from types import FunctionType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from .checks import check_amount
from .fiber import Fiber
from .host import current_library, running_fiber
from .local import inherited_agent, local
from .loop import NEXT_FRAME
from .scope import Shield
from .timers import FRAME

if TYPE_CHECKING:
    from .agent import Agent

P = ParamSpec("P")
R = TypeVar("R")

DEFAULT_FRAME = 0.05
_IO_PASSES_PER_INSTANT = 100


def _coroutine(generator: Callable[P, Generator[Any, Any, R]]) -> Callable[P, Coroutine[Any, Any, R]]:
    """Make a generator function give true coroutines, which any library accepts.

    An `async def` cannot yield to the loop itself, and a second frame to do it would double the cost.
    """
    code = generator.__code__
    code = code.replace(co_flags=code.co_flags & ~inspect.CO_GENERATOR | inspect.CO_COROUTINE)
    function = FunctionType(code, generator.__globals__)
    function.__doc__, function.__annotations__ = generator.__doc__, generator.__annotations__
    return function


@_coroutine
def sleep(seconds: float) -> Generator[Any, Any, None]:
    """Wait for that much game time, and at least one step of it. Outside agents, a plain sleep."""
    if type(seconds) is not float:
        seconds = check_amount(seconds, "the time to sleep")
    if local.loop is not None:
        yield seconds
    else:
        yield from _sleep_in_task(seconds).__await__()


async def _sleep_in_task(seconds: float) -> None:
    check_amount(seconds, "the time to sleep")
    library = current_library("sleep()")
    agent = _live_owner()
    if agent is None:
        await library.sleep(seconds)
    else:
        await agent._loop.host.visit(agent, agent._loop.timers.ticks(seconds) or 1)


@_coroutine
def next_frame() -> Generator[Any, Any, float]:
    """Wait for the end of the frame, and give the seconds that passed for this agent."""
    loop = local.loop
    if loop is None:
        return (yield from _next_frame_in_task().__await__())
    agent = loop.current.agent
    start = agent._clock()
    yield NEXT_FRAME
    return (agent._clock() - start) / loop.timers.per_second


async def _next_frame_in_task() -> float:
    library = current_library("next_frame()")
    agent = _live_owner()
    if agent is None:
        await library.sleep(DEFAULT_FRAME)
        return DEFAULT_FRAME
    loop = agent._loop
    loop.present()
    start = agent._clock()
    await loop.host.visit(agent, FRAME)
    return (agent._clock() - start) / loop.timers.per_second


async def rest(fiber: Fiber, wakes: int) -> None:
    """Follows a pass of an endless loop that took no game time; `wakes` is from the start of the pass."""
    if fiber.wakes == wakes:
        await next_frame()
        return
    # A pass that did I/O is not idle, but a clock that moves only when all is quiet must still move.
    agent = fiber.agent
    more = agent._extras
    if more is not None and more.did_io:
        more.did_io = False
        tick = agent._loop.tick
        more.io_passes = more.io_passes + 1 if more.io_tick == tick else 1
        more.io_tick = tick
        if more.io_passes >= _IO_PASSES_PER_INSTANT:
            await sleep(0.0)


def _live_owner() -> Agent[Any] | None:
    agent = inherited_agent.get()
    return None if agent is None or agent.done else agent


def now() -> float:
    """Game time in seconds. Outside agents, the time on the event loop's clock."""
    loop = local.loop or local.dropping
    if loop is not None:
        return loop.tick / loop.timers.per_second
    agent = inherited_agent.get()
    return current_library("now()").now() if agent is None else agent._loop.world.now


def current_agent() -> Agent[Any]:
    """The agent whose leaf is running, or whose leaf started this task."""
    fiber = running_fiber()
    agent = inherited_agent.get() if fiber is None else fiber.agent
    if agent is None:
        raise RuntimeError("no agent is running: call current_agent() in a leaf, or in a task that it starts")
    return agent


def shield(grace: float | None = None) -> contextlib.AbstractContextManager[object, bool]:
    """`with shield(grace):` lets cleanup wait in a cancelled branch, for at most `grace` seconds."""
    if grace is not None:
        grace = check_amount(grace, "grace")
    fiber = running_fiber()
    if fiber is not None:
        return Shield(fiber.agent, grace)
    if local.dropping is not None:
        return contextlib.nullcontext()  # type: ignore[return-value]
    return current_library("shield()").shield(math.inf if grace is None else grace)  # type: ignore[return-value]
