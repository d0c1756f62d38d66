"""The loop decides who runs next.

Within one instant the order is:

1. urgent work, depth first: a branch that starts, a cancellation, a parent whose branches have ended;
2. the instant's timers, then its frame;
3. what those made ready, first come, first served: signals, guard checks, new agents;
4. decisions of Parallel and Timeout, innermost first.

All of that is state of the `Loop`, so a host may stop between any two jobs and go on in another task.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from itertools import islice
from math import ceil
from operator import length_hint
from time import perf_counter
from types import CoroutineType
from typing import TYPE_CHECKING, Any, Protocol

from trio.lowlevel import enable_ki_protection

from .fiber import NOBODY, Fiber, Park
from .livelock import LivelockDetector
from .local import local
from .timers import FRAME, NEVER, ROUNDING, Bucket, Sleeper, Timers

if TYPE_CHECKING:
    from .host import Host
    from .scheduler import Scheduler

NEXT_FRAME = object()  # what next_frame() yields; sleep() yields a float

_send: Any = CoroutineType.send
_AN_AGE = 1e12  # seconds
_MAX_STRIDE = 128  # jobs between two looks at the clock, which costs as much as a tenth of one


class Job(Protocol):
    def run(self) -> None: ...


class Loop:
    def __init__(self, world: Scheduler, host: Host, resolution: float, frame: float) -> None:
        self.world = world
        self.host = host
        self.timers = Timers(resolution)
        self.tick = 0
        self.frame_ticks = self.timers.ticks(frame)
        self.frame_origin = 0  # frames are counted from here
        self.step_end = NEVER  # a step() ends a frame too
        self.frame_due = NEVER
        self.current: Fiber = NOBODY
        self.inside = False  # whether what runs now is a job of this instant, not an outside event
        self.halted = False  # the host must act before the next job
        self.frozen = False  # only urgent work runs
        self.wakeups = 0
        self.traced = False  # whether any of its agents has ever been observed
        # Gives something other than `baseline` when the running fiber has a scope of the host's open.
        self.probe: Callable[[], object] | None = None
        self.baseline: object = None
        self.livelock = LivelockDetector(self)
        self._fresh: list[Job] = []  # urgent jobs from the last job, in the order in which they came
        self._urgent: list[Job] = []  # a stack
        self._bucket: Bucket | None = None
        self._entries: Iterator[Any] = iter(())
        self._frame: Bucket | None = None
        self._round: deque[Job] = deque()
        self._ready: deque[Job] = deque()
        self._late: list[tuple[int, int, Job]] = []
        self._late_count = 0
        self._inbox: list[Job] = []  # from outside; these wait for the instant to end
        self._inbox_tick = 0
        self._stride = 8

    # Giving the loop work

    def hurry(self, job: Job) -> None:
        if local.loop is not self:
            self.host.knock()
            if not self._fresh:
                self.present()
        self._fresh.append(job)
        self.timers.cache.clear()

    def has_urgent_work(self) -> bool:
        return bool(self._fresh or self._urgent)

    def disturb(self) -> None:
        """Make the running fiber's next wait miss the cache, and so take the path that checks all."""
        self.timers.cache.clear()

    def halt(self) -> None:
        self.halted = True
        self.disturb()

    def post(self, job: Job) -> None:
        if self.inside and local.loop is self:
            self._ready.append(job)
            if self.livelock.suspects is not None:
                self.livelock.suspect(self.current)
            return
        self.host.knock()
        if not self._inbox:
            self._inbox_tick = self.host.clock_tick()
        self._inbox.append(job)

    def decide_late(self, job: Job, depth: int) -> None:
        self._late_count += 1
        heappush(self._late, (-depth, self._late_count, job))

    def schedule(self, sleeper: Sleeper, ticks: int) -> Bucket | None:
        pause = sleeper.agent._pause
        if pause is not None:
            pause.freeze(sleeper, ticks)
            return None
        if ticks == FRAME:
            bucket = self.timers.frame
            if not bucket:
                self.plan_frame()
        else:
            bucket = self.timers.at(self.tick + ticks)
        bucket.append(sleeper)
        sleeper.waiting = bucket
        return bucket

    # Time

    def plan_frame(self) -> None:
        due = self.tick + self.frame_ticks - (self.tick - self.frame_origin) % self.frame_ticks
        self.frame_due = self.step_end if self.tick < self.step_end < due else due

    def next_due(self) -> int:
        """The tick of the next work, which is the present one if that is unfinished."""
        if self._fresh or self._urgent:
            return self.tick
        if self.frozen:
            return NEVER
        if self._bucket is not None or self._round or self._ready or self._late:
            return self.tick
        due = self.timers.next_tick()
        if self.frame_due < due and self.timers.frame:
            due = self.frame_due
        return max(self.tick, min(due, self._inbox_tick)) if self._inbox else due

    def present(self) -> int:
        """The tick, for a caller that may be outside: it follows the clock, but passes no work."""
        # A halted loop is waiting for a task whose step still belongs to this instant.
        if local.loop is not self and not (self.inside or self.frozen or self.halted):
            tick = min(self.host.clock_tick(), self.next_due())
            if tick > self.tick:
                self.tick = tick
                self.disturb()
        return self.tick

    # Running

    @enable_ki_protection
    def run(self, limit: int, budget: float | None = None) -> bool:
        """Run what is due up to tick `limit`. False if halted, or out of `budget` seconds, before that."""
        outer, local.loop = local.loop, self
        self.inside = True
        self.halted = False
        try:
            if budget is None:
                return not self._run_jobs(limit, 1 << 60)
            start = before = perf_counter()
            while self._run_jobs(limit, self._stride):
                after = perf_counter()
                slow = after - before > budget / 4
                self._stride = (self._stride // 8 or 1) if slow else min(self._stride * 2, _MAX_STRIDE)
                if self.halted or after - start > budget:
                    return False
                before = after
            return True
        finally:
            self.current = NOBODY
            self.inside = False
            local.loop = outer

    def _run_jobs(self, limit: int, count: int) -> bool:
        """False once nothing more is due."""
        fresh, urgent = self._fresh, self._urgent
        while count > 0 and not self.halted:
            count -= 1
            if fresh:
                if len(fresh) == 1:
                    fresh.pop().run()
                else:
                    urgent.extend(reversed(fresh))
                    fresh.clear()
            elif urgent:
                urgent.pop().run()
            elif self.frozen:
                return False
            elif self._bucket is not None:
                count -= self._wake_due(self._bucket, count + 1)
            elif self._round:
                self._round.popleft().run()
            elif self._ready:
                self._round, self._ready = self._ready, self._round
                self.livelock.count_round(self._round)
            elif self._late:
                heappop(self._late)[2].run()
            elif not self._open_instant(limit):
                return False
        return True

    def _open_instant(self, limit: int) -> bool:
        tick = self.next_due()
        timers = self.timers
        timers.cache.clear()
        if tick > limit and tick > self.tick:
            self.tick = max(self.tick, limit)
            return False
        self.tick = tick
        self.livelock.reset()
        if timers.frame and self.frame_due <= tick:
            self._frame = timers.pop_frame()  # now, so that who asks for a frame today gets the next one
        self._open(timers.pop() if timers.next_tick() <= tick else None)
        if self._inbox:
            self._ready.extend(self._inbox)
            self._inbox.clear()
        return True

    def _open(self, bucket: Bucket | None) -> None:
        if bucket is None:
            bucket, self._frame = self._frame, None
        self._bucket = bucket
        self._entries = iter(bucket or ())

    def _wake_due(self, bucket: Bucket, count: int) -> int:
        """The hot path: wake up to `count` sleepers, and put each into its next bucket."""
        entries, fresh, probe, baseline = self._entries, self._fresh, self.probe, self.baseline
        if probe is not None:
            self.host.tidy()
        cached_bucket = self.timers.cache.get
        before = length_hint(entries)
        others, no_holds = 0, ()
        for fiber in islice(entries, count):
            if fiber.waiting is not bucket:
                others += 1
                continue
            if not fiber.direct:
                others += 1
                fiber.expire()
            elif fiber.holds is not no_holds and fiber.context.run(fiber.check_holds):
                others += 1
            else:
                self.current = fiber
                try:
                    request = fiber.context.run(_send, fiber.coro, None)
                except BaseException as raised:
                    request = _Ended(raised)
                try:
                    target = cached_bucket(request)
                except TypeError:  # what other libraries yield need not be hashable
                    target = None
                if target is not None and (probe is None or probe() is baseline):
                    fiber.waiting = target
                    target.append(fiber)
                    continue
                self._dispatch(fiber, request)
            if fresh or self.halted or self.frozen:
                break
        left = length_hint(entries)
        self.wakeups += before - left - others
        if not left:
            self._open(None)
        return before - left

    def step(self, fiber: Fiber, reply: object = None, in_context: bool = False) -> None:
        """Run the fiber until it waits or ends."""
        self.current = fiber
        self.wakeups += 1
        fiber.waiting = None
        if fiber.pending is None:
            resume = fiber.coro.send
        else:
            resume = fiber.coro.throw
            reply = fiber.pending if isinstance(fiber.pending, BaseException) else fiber.pending()
            fiber.pending = None
        try:
            request = resume(reply) if in_context else fiber.context.run(resume, reply)
        except BaseException as raised:
            request = _Ended(raised)
        del reply  # or a thrown exception and this frame would keep each other alive
        self._dispatch(fiber, request)

    def _dispatch(self, fiber: Fiber, request: Any) -> None:
        fiber.waiting = None
        kind = type(request)
        if kind is _Ended:
            self.finish(fiber, request.take())
            return
        if kind is not float and kind is not Park and request is not NEXT_FRAME:
            self.host.foreign(fiber, request)
            return
        if self.probe is not None and fiber.task is None:
            self.host.inspect(fiber)
        if kind is Park:
            fiber.waiting = request
        elif kind is not float:
            if (bucket := self.schedule(fiber, FRAME)) is not None:
                self.timers.cache[request] = bucket
        elif not request >= 0:
            fiber.throw(ValueError(f"the time to sleep must be zero or more; got {request!r}"))
        elif request < _AN_AGE and fiber.agent._pause is None:
            # `schedule`, spelt out: irregular sleeps always miss the cache, and its calls cost them 7%.
            timers = self.timers
            tick = self.tick + (ceil(request * timers.per_second - ROUNDING) or 1)
            bucket = timers.buckets.get(tick) or timers.at(tick)
            fiber.waiting = timers.cache[request] = bucket
            bucket.append(fiber)
        else:
            self.schedule(fiber, self.timers.ticks(request) or 1)
        if fiber.cancelled:
            self.host.update(fiber)

    def finish(self, fiber: Fiber, outcome: BaseException) -> None:
        """The one way out for a fiber, whether it returned, crashed or was cancelled."""
        agent, branch = fiber.agent, fiber.branch
        status = error = None
        if type(outcome) is StopIteration:
            status = None if fiber.killed else outcome.value
        else:
            error = self.host.without_cancellation(outcome)
        leak = None if fiber.coro is None else self.host.release(fiber)
        if leak is not None and error is None:
            status, error = None, leak
        if error is not None:
            agent._blame(error)
        stray_cancel = status is None and error is None and not fiber.killed
        self.current = NOBODY
        # A bucket may hold the fiber for a long time yet, and must not hold the agent with it.
        fiber.waiting = fiber.coro = fiber.pending = fiber.parent = fiber.branch = fiber.scope = None
        fiber.holds = ()
        del fiber.agent, fiber.context
        if branch is None:
            agent._root_ended(status, error)
        else:
            branch._ended(fiber, status, error)
            if stray_cancel:
                agent.cancel()


class _Ended:
    """Carries what a coroutine raised out of the `except` block, so that nothing chains onto it."""

    __slots__ = ("_outcome",)

    def __init__(self, outcome: BaseException) -> None:
        self._outcome = outcome

    def take(self) -> BaseException:
        outcome = self._outcome
        del self._outcome
        return outcome
