"""What hosts on an event loop share: the clock, slices of work, and steps outside the loop."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from time import perf_counter
from typing import Any

from .._runtime.agent import Agent
from .._runtime.events import logger
from .._runtime.fiber import COMMITTED, NOBODY, Fiber
from .._runtime.host import Host, Waker, current_library, make_waker
from .._runtime.local import local
from .._runtime.scheduler import Scheduler
from .._runtime.stepped import WRONG_THREAD
from .._runtime.timers import FRAME, NEVER, ROUNDING, Bucket
from .._runtime.watchdog import Watchdog

DEFAULT_SLOW_LEAF = 0.1
BUDGET = 0.002  # real seconds of work before the event loop gets a turn
LONGEST_BUDGET = 0.05


def make_shared_scheduler() -> Scheduler:
    """For bare `run()` calls. No block owns it, so the crash of an agent that was spawned on it is logged."""
    return Scheduler(on_error=lambda agent, error: logger.error("%r crashed", agent, exc_info=error))


class ClockedHost(Host):
    has_tasks = True

    def __init__(self, world: Scheduler, clock: Callable[[], float], slow_leaf: float | None) -> None:
        world._host_with(self)
        self.world = world
        self.on_failure: Callable[[], object] = lambda: None
        self.stopping = False  # the owner has left, so the host ends with its last agent
        self._clock = clock
        self._thread = threading.get_ident()
        self._watchdog = None if slow_leaf is None else Watchdog(slow_leaf)
        # Game time is `_base_ticks` when the clock shows `_base_time`, and runs at `_rate` ticks a second.
        self._base_time = clock()
        self._base_ticks = 0.0
        self._rate = self.loop.timers.per_second
        self._alarm = (math.inf, 0)
        self._settlers: dict[Waker, int] = {}
        self._visitors: dict[Visitor, None] = {}
        self._baton_out = False
        self._behind_since = math.inf  # in real time: when the last slice ended with work left

    def rouse(self) -> None:
        """Have `run_slice` called soon."""
        raise NotImplementedError

    def take_baton_back(self) -> None:
        """The task that the loop was waiting for is taking its step."""
        self._baton_out = False
        self.rouse()

    def knock(self) -> None:
        if threading.get_ident() != self._thread:
            raise RuntimeError(WRONG_THREAD)
        self.rouse()

    def clock_tick(self) -> int:
        time = self._clock()
        tick = math.floor(self._base_ticks + (time - self._base_time) * self._rate + ROUNDING)
        # From tick to seconds and back can fall one short, and then the alarm would ring for ever.
        deadline, promised = self._alarm
        return promised if time >= deadline and promised > tick else tick

    def next_deadline(self) -> float:
        """When, on the clock, there is next work to do."""
        due = self.loop.next_due()
        if due <= self.loop.tick:
            return -math.inf
        if due >= NEVER or not self._rate:
            return math.inf
        self._alarm = (self._base_time + (due - self._base_ticks) / self._rate, due)
        return self._alarm[0]

    @property
    def lag(self) -> float:  # type: ignore[override]
        behind = self.clock_tick() - self.loop.next_due()
        return behind / self._rate if behind > 0 and self._rate else 0.0

    def rebase(self, jump: float = 0.0) -> None:
        self.knock()
        time, per_second = self._clock(), self.loop.timers.per_second
        ticks = self._base_ticks + (time - self._base_time) * self._rate
        if not jump and not self.loop.tick <= ticks + ROUNDING < self.loop.tick + 1:
            ticks = self.loop.tick  # a world that lags stops, or slows, where it is
        self._base_time, self._base_ticks = time, ticks + jump * per_second
        self._rate = 0.0 if self.world.paused else self.world.speed * per_second
        self._alarm = (math.inf, 0)

    async def settle(self) -> None:
        waker = make_waker("the world to settle")
        if not self.finished:
            self._settlers[waker] = self.clock_tick()
            self.knock()
            try:
                await waker.wait()
            finally:
                self._settlers.pop(waker, None)

    def close(self) -> None:
        self.knock()

    def stop(self) -> None:
        self.world._cancel_all()
        self.stopping = True

    @property
    def finished(self) -> bool:
        return self.stopping and not self.world._agents

    def run_slice(self) -> bool:
        """Run the loop for a moment. True if it has caught up."""
        loop, world = self.loop, self.world
        # When the thread is overloaded, the agents get as much of it as the other tasks just took.
        budget = min(max(BUDGET, perf_counter() - self._behind_since), LONGEST_BUDGET)
        if self._watchdog is not None:
            self._watchdog.begin(loop)
        try:
            caught_up = loop.run(self.clock_tick(), budget)
        finally:
            if self._watchdog is not None:
                self._watchdog.end()
        self._behind_since = math.inf if caught_up else perf_counter()
        if caught_up:
            loop.frozen = world.paused
        if world._failures and not self.stopping:
            self.stop()
            self.on_failure()
        for waker, tick in tuple(self._settlers.items()):
            if caught_up or loop.tick > tick or self.finished:
                del self._settlers[waker]
                waker.wake()
        return caught_up

    def shut_down(self) -> None:
        self.world._closed = True
        for visitor in tuple(self._visitors):
            visitor.waker.wake()

    def step_in_task(self, fiber: Fiber, reply: object, *, in_turn: bool, in_context: bool = True) -> None:
        """Step a fiber from its own task: in its turn, or when its I/O has completed."""
        loop = self.loop
        local.loop, loop.inside = loop, in_turn
        if self._watchdog is not None:
            self._watchdog.begin(loop)
        try:
            if not in_turn and fiber.holds:
                fiber.check_holds()
            loop.step(fiber, reply, in_context)
        finally:
            if self._watchdog is not None:
                self._watchdog.end()
            local.loop, loop.inside, loop.current = None, False, NOBODY

    def io_completed(self, fiber: Fiber) -> bool:
        """False if a pause holds the fiber back; the loop then gives it a turn later."""
        self.loop.present()
        fiber.note_wake()
        family: Fiber | None = fiber
        while family is not None:
            family.agent._more().did_io = True
            family = family.parent
        if fiber.agent.paused or (self.loop.frozen and not fiber.unwinding):
            fiber.waiting = COMMITTED
            self.loop.post(fiber)
            return False
        return True

    async def visit(self, agent: Agent[Any], ticks: int) -> None:
        library = current_library("sleep()")
        if threading.get_ident() == self._thread:
            ticks = await self._visit(Visitor(self, agent, library.waker()), ticks)
        if ticks:  # the scheduler closed first, or this is a thread with an event loop of its own
            await library.sleep(
                (self.loop.frame_ticks if ticks == FRAME else ticks) / self.loop.timers.per_second
            )

    async def _visit(self, visitor: Visitor, ticks: int) -> int:
        """Gives the ticks that are left to wait."""
        loop, more = self.loop, visitor.agent._more()
        loop.present()
        loop.schedule(visitor, ticks)
        self.rouse()
        visitors = more.visitors = more.visitors or {}
        visitors[visitor] = self._visitors[visitor] = None
        try:
            await visitor.waker.wait()
        finally:
            del visitors[visitor], self._visitors[visitor], visitor.agent
            bucket, visitor.waiting = visitor.waiting, None
            if type(bucket) is Bucket:
                loop.timers.drop(bucket)
            elif visitor.has_baton:
                self.take_baton_back()
        if type(bucket) is not Bucket:
            return 0
        return FRAME if bucket.tick == FRAME else max(0, bucket.tick - loop.tick)

    def lend_baton(self) -> None:
        """Hold the loop until a task has taken one step, so that order and game time hold for it too."""
        self._baton_out = True
        self.loop.halt()


class Visitor:
    """A task that a leaf started, while it waits on game time."""

    direct: bool = False

    def __init__(self, host: ClockedHost, agent: Agent[Any], waker: Waker) -> None:
        self._host = host
        self.agent = agent
        self.waker = waker
        self.waiting: object = None
        self.has_baton = False

    def expire(self) -> None:
        self.waiting = None
        self.has_baton = True
        self._host.lend_baton()
        self.waker.wake()
