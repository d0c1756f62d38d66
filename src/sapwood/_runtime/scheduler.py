from __future__ import annotations

import contextvars
import functools
import math
import os
from collections.abc import Callable
from typing import Any, Self, TypeAlias, TypeVar, TypeVarTuple, overload

import attrs

from .agent import Agent
from .checks import brief, check_amount, check_plain_function, check_positive, refuse_awaitable
from .events import Observer
from .fiber import Fiber
from .host import Host
from .local import inherited_agent, local
from .loop import Loop
from .node import Node
from .stepped import SteppedHost
from .waits import DEFAULT_FRAME

T = TypeVar("T")
Args = TypeVarTuple("Args")
ErrorHandler: TypeAlias = Callable[[Agent[Any], Exception], object]

DEFAULT_RESOLUTION = 0.001


@attrs.frozen
class Statistics:
    now: float
    agents: int  # alive now
    wakeups: int  # steps of fibers, in all
    lag: float  # real seconds by which the work that is due runs late
    bound_fibers: int  # fibers that have a task of the host's
    errors: int  # agents that have crashed, in all


class Scheduler:
    """Runs many agents on one thread. This one moves when you call `step`; see also `open_scheduler`."""

    def __init__(
        self,
        *,
        seed: int | None = None,
        resolution: float = DEFAULT_RESOLUTION,
        frame: float = DEFAULT_FRAME,
        on_error: ErrorHandler | None = None,
        slow_leaf: float | None = None,
    ) -> None:
        self._agents: dict[Agent[Any], None] = {}
        if seed is not None and not hasattr(seed, "__index__"):
            raise TypeError(f"seed= must be a whole number; got {brief(seed)}")
        if on_error is not None:
            check_plain_function(on_error, "on_error=")
        host = SteppedHost(None if slow_leaf is None else check_positive(slow_leaf, "slow_leaf="))
        host.loop = Loop(
            self, host, check_positive(resolution, "resolution="), check_positive(frame, "frame=")
        )
        self._loop = host.loop
        self._seed = int.from_bytes(os.urandom(8)) if seed is None else int(seed)
        self._on_error = on_error
        self._observers: tuple[Observer, ...] = ()
        self._failures: list[BaseException] = []  # errors that nobody handled
        self._spawned = self._errors = 0
        self._speed = 1.0
        self._paused = self._closing = self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        """Unwind forgotten agents now, while we can tell their cleanup that nothing may wait."""
        if not self._agents:
            return
        outer = local.loop, local.dropping
        local.loop, local.dropping = None, self._loop
        self._closing = True
        try:
            for agent in tuple(self._agents):
                for fiber in () if agent._fiber is None else reversed(list(agent._fiber.family())):
                    if fiber.coro is not None and fiber.task is None:
                        fiber.context.run(inherited_agent.set, agent)
                        fiber.context.run(fiber.coro.close)
        finally:
            local.loop, local.dropping = outer

    @property
    def now(self) -> float:
        """Game time in seconds, from 0."""
        return self._loop.present() / self._loop.timers.per_second

    @property
    def seed(self) -> int:
        """As given, or else the one that was drawn. Pass it in to play the same history again."""
        return self._seed

    @property
    def agents(self) -> tuple[Agent[Any], ...]:
        """Those that are not done, in the order of spawning."""
        return tuple(self._agents)

    @overload
    def spawn(self, tree: Node[None], *, name: str | None = None, delay: float = 0) -> Agent[None]: ...
    @overload
    def spawn(self, tree: Node[T], subject: T, *, name: str | None = None, delay: float = 0) -> Agent[T]: ...
    def spawn(
        self, tree: Node[Any], subject: Any = None, *, name: str | None = None, delay: float = 0
    ) -> Agent[Any]:
        """Add an agent. It takes its first step after `delay` seconds, and never inside this call."""
        agent = Agent(tree, subject, name=name)
        self._admit(agent, 0 if delay == 0 else self._loop.timers.ticks(check_amount(delay, "delay=")), None)
        return agent

    def step(self, dt: float) -> None:
        """Run all that is due up to and including `now + dt`, and end a frame."""
        host = self._loop.host
        if not isinstance(host, SteppedHost):
            raise RuntimeError("this scheduler follows the event loop's clock: use `await world.settle()`")
        self._step(host, _check_span(dt, "dt") * self._speed, thaw=False)

    async def settle(self) -> None:
        """Return once all that is due has run."""
        await self._loop.host.settle()

    @property
    def paused(self) -> bool:
        return self._paused

    def pause(self) -> None:
        """Stop game time. Nothing runs until `resume`, but for the cleanup of cancelled agents."""
        self._set_pace(not self._closing, self._speed)

    def resume(self) -> None:
        self._set_pace(False, self._speed)

    @property
    def speed(self) -> float:
        """Game seconds for each second of the clock, or of `dt`."""
        return self._speed

    @speed.setter
    def speed(self, speed: float) -> None:
        self._set_pace(self._paused, check_positive(speed, "speed"))

    def advance(self, seconds: float) -> None:
        """Play that much game time at once, whatever the speed, also while paused."""
        seconds, host = _check_span(seconds, "the time to advance"), self._loop.host
        if isinstance(host, SteppedHost):
            self._step(host, seconds, thaw=True)
        else:
            host.rebase(seconds)
            self._loop.frozen = False  # the host freezes it again when it has caught up

    def observe(self, observer: Observer) -> None:
        """Observe every agent, those to come included."""
        check_plain_function(observer, "an observer")
        if observer not in self._observers:
            self._observers += (observer,)
        self._loop.traced = True
        for agent in self._agents:
            if observer not in agent._observers:
                agent._observers += (observer,)

    def unobserve(self, observer: Observer) -> None:
        self._observers = tuple(other for other in self._observers if other != observer)
        for agent in self._agents:
            agent.unobserve(observer)

    def call_from_thread(self, fn: Callable[[*Args], object], *args: *Args) -> None:
        """Have `fn(*args)` called soon on the scheduler's thread. The one method that any thread may call."""
        check_plain_function(fn, "the function to call")
        self._check_open()
        self._loop.host.call_from_thread(functools.partial(self._call, fn, *args))

    def statistics(self) -> Statistics:
        loop = self._loop
        return Statistics(
            self.now, len(self._agents), loop.wakeups, loop.host.lag, loop.host.bound, self._errors
        )

    def close(self) -> None:
        """Cancel all agents. A stepped scheduler also runs their cleanup, and lets time pass for it."""
        self._cancel_all()
        try:
            self._loop.host.close()
        finally:
            self._closed = not self._agents

    def _host_with(self, host: Host) -> None:
        host.loop, self._loop.host = self._loop, host

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("this scheduler is closed")

    def _step(self, host: SteppedHost, seconds: float, thaw: bool) -> None:
        self._check_open()
        try:
            host.advance(seconds, thaw)
        except BaseException as error:
            if not isinstance(error, Exception):  # Ctrl-C or sys.exit(): every cleanup runs first
                self.close()
            raise

    def _set_pace(self, paused: bool, speed: float) -> None:
        loop = self._loop
        loop.host.knock()
        loop.present()
        if (paused, speed) != (self._paused, self._speed):
            self._paused = loop.frozen = paused
            self._speed = speed
            loop.disturb()
            loop.host.rebase()

    def _cancel_all(self) -> None:
        self.resume()
        self._closing = True
        for agent in self.agents:
            agent.cancel()

    def _admit(self, agent: Agent[Any], delay: int, caller: Fiber | None) -> None:
        if self._closed:
            self._check_open()
        loop = self._loop
        context = contextvars.copy_context()
        if loop.host.has_tasks:
            context.run(inherited_agent.set, agent)
        fiber = Fiber(agent, context, caller)
        agent._loop = loop
        if caller is not None:
            loop.hurry(fiber)
        elif delay:
            loop.host.knock()
            loop.present()
            loop.schedule(fiber, delay)
        else:
            loop.post(fiber)
        agent._fiber = fiber
        agent._number = self._spawned
        self._spawned += 1
        self._agents[agent] = None
        if self._observers or agent._observers:
            agent._observers = tuple(dict.fromkeys(agent._observers + self._observers))
            loop.traced = True
        if self._closing and not (agent._extras and agent._extras.nesting):  # cleanup may still run an agent
            agent.cancel()

    def _retire(self, agent: Agent[Any]) -> None:
        del self._agents[agent]
        if agent._extras is None:
            return
        if self._closing:
            for nested in tuple(agent._extras.nested or ()):
                nested.cancel()
        error = agent.error
        if error is None:
            return
        self._errors += 1
        if agent._more().owned:
            return
        if self._on_error is not None and isinstance(error, Exception):
            self._call(_report, self._on_error, agent, error)
        else:
            self._give_up(error)

    def _call(self, fn: Callable[..., object], *args: Any) -> None:
        try:
            refuse_awaitable(fn(*args), fn)
        except BaseException as error:
            self._give_up(error)

    def _give_up(self, error: BaseException) -> None:
        self._failures.append(error)
        self._loop.halt()
        self._loop.host.knock()

    def _raise_failures(self) -> None:
        failures, self._failures = self._failures, []
        if failures:
            raise (
                failures[0] if len(failures) == 1 else BaseExceptionGroup("several agents crashed", failures)
            )


def _report(on_error: ErrorHandler, agent: Agent[Any], error: Exception) -> None:
    try:
        refuse_awaitable(on_error(agent, error), on_error)
    except BaseException as second:
        if second is not error and second.__context__ is None:
            second.__context__ = error
        raise


def _check_span(seconds: float, what: str) -> float:
    seconds = check_amount(seconds, what)
    if math.isinf(seconds):
        raise ValueError(f"{what} must be finite; to run to the end, step while `world.agents`")
    return seconds
