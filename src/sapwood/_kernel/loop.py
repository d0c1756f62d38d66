"""The loop decides who runs next.

Within one instant the order is:

1. `call_next`, depth first: a branch that starts, a cancellation, a parent whose branches have ended;
2. the instant's timers, then its frame;
3. `call_soon`, first come, first served: signals, checks of watchers, new processes;
4. `late`, deepest first: deadlines, and nurseries whose result is known.

All of that is state of the `RunLoop`, so a host may stop between any two jobs and go on in another task.
A job never raises, and one that is no longer wanted stays queued and does nothing when its turn comes.
"""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from heapq import heappop
from itertools import islice
from operator import length_hint
from types import CoroutineType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from .host import Host
from .timers import FRAME, NEVER, Bucket, Timers

if TYPE_CHECKING:
    from .fiber import Fiber
    from .process import Timer

T = TypeVar("T")
Job: TypeAlias = Callable[[], None]

NO_CALLER = object()

_send: Any = CoroutineType.send


class _Local(threading.local):
    loop: RunLoop | None = None  # set only while that loop runs a job or a fiber
    dropping: RunLoop | None = None  # set while the fibers of a forgotten loop are being closed


local = _Local()


class RunLoop:
    __slots__ = (
        *("baseline", "bucket_due", "cache", "current", "current_task", "entries_due", "frame_due"),
        *("frame_next", "frame_origin", "frame_ticks", "fresh", "halted", "has_tasks", "host", "inbox"),
        *("inbox_tick", "jobs", "late", "missed", "nobody", "open_to", "paused", "probe", "ready"),
        *("step_end", "tick", "timers", "urgent", "wakeups"),
    )

    def __init__(self, host: Host[Fiber], nobody: Fiber, resolution: float, frame: float) -> None:
        self.host = host
        self.has_tasks = False  # whether the host runs an event loop, on which fibers may have tasks
        # For a host on which fibers share a task: gives `baseline` unless the fiber has a scope open there.
        self.probe: Callable[[], object] | None = None
        self.baseline: object = None
        # For a host whose tasks can take a step inside a fiber's: gives the task that is running.
        self.current_task: Callable[[], object] | None = None

        self.timers = Timers(resolution)
        self.tick = 0  # never passes work that is due
        self.frame_ticks = self.timers.ticks(frame)
        self.frame_origin = 0  # frames are counted from here
        self.step_end = NEVER  # a frame ends here too
        self.frame_due = NEVER
        # What a fiber yielded -> the bucket that this means at the present instant. Whatever gives the
        # running fiber more to do at its next wait (a cancellation, a pause, a halt) must clear it.
        self.cache: dict[object, Bucket] = {}

        self.current = self.nobody = nobody
        # The value of `local.loop` for which `call_soon` needs no word with the host: this loop during
        # a job of the instant, None while a loop without tasks stands still, and otherwise NO_CALLER.
        self.open_to: object = None
        self.halted = False  # the host must act before the next job
        self.paused = False  # only `call_next` jobs run
        self.wakeups = 0  # steps of fibers, in all
        self.jobs = 0  # since the present instant began

        self.fresh: list[Job] = []  # from `call_next` in the last job, in the order in which they came
        self.urgent: list[Job] = []  # from earlier jobs: a stack
        self.ready: deque[Job] = deque()
        self.late: defaultdict[int, deque[Job]] = defaultdict(deque)  # by depth; none is empty
        self.bucket_due: Bucket | None = None  # whose timers are being run
        self.entries_due: Iterator[Any] = iter(())
        self.frame_next: Bucket | None = None  # to follow it
        self.inbox: list[Job] = []  # from outside; these wait for the instant to end
        self.inbox_tick = 0
        self.missed: dict[int, Any] = {}  # by the id of a signal; see aside.py

    # Giving the loop work

    def call_next(self, job: Job) -> None:
        if local.loop is not self:
            self.enter_from_outside()
        self.fresh.append(job)

    def call_soon(self, job: Job) -> None:
        if local.loop is self.open_to:
            self.ready.append(job)
            return
        self.open_inbox().append(job)

    def open_inbox(self) -> list[Job]:
        self.host.wake()
        if not self.inbox:
            self.inbox_tick = self.host.clock_tick()
        return self.inbox

    def call_whole(self, fn: Callable[..., T], *args: object) -> T:
        """Make a change that may come from outside the loop, and must not be left half done."""
        return fn(*args) if local.loop is self else self.host.call_whole(fn, *args)

    def enter_from_outside(self) -> None:
        """Comes before any work that is timed from the present."""
        self.host.wake()
        if not self.fresh:
            self.present()

    def schedule(self, timer: Timer | Fiber, ticks: int) -> None:
        timers = self.timers
        if timer.process.pause is not None and ticks < NEVER:
            timer.process.pause.freeze(timer, ticks)
        elif FRAME < ticks < NEVER:
            ticks += self.tick
            timer.waiting = bucket = timers.buckets.get(ticks) or timers.add_bucket(ticks)
            bucket.append(timer)
        elif ticks == FRAME:
            if not timers.frame:
                self.plan_frame()
            timer.waiting = timers.frame
            timers.frame.append(timer)
        else:
            timer.waiting = None

    def unschedule(self, timer: Timer | Fiber) -> None:
        bucket, timer.waiting = timer.waiting, None
        if type(bucket) is Bucket:
            bucket.dead += 1
            self.timers.dead += 1

    def halt(self) -> None:
        self.halted = True
        self.cache.clear()

    # Time

    def plan_frame(self) -> None:
        due = self.tick + self.frame_ticks - (self.tick - self.frame_origin) % self.frame_ticks
        self.frame_due = self.step_end if self.tick < self.step_end < due else due

    def next_due(self) -> int:
        """The tick of the next work, which is the present one if that is unfinished."""
        if self.fresh or self.urgent:
            return self.tick
        if self.paused:
            return NEVER
        if self.bucket_due is not None or self.ready or self.late:
            return self.tick
        due = self.timers.next_tick()
        if self.frame_due < due and self.timers.frame:
            due = self.frame_due
        return max(self.tick, min(due, self.inbox_tick)) if self.inbox else due

    def present(self) -> int:
        """The tick, for a caller that may be outside: it follows the clock, but passes no work."""
        # A halted loop is waiting for a task whose step still belongs to this instant.
        if local.loop is not self and not (self.open_to is self or self.paused or self.halted):
            tick = min(self.host.clock_tick(), self.next_due())
            if tick > self.tick:
                self.tick = tick
                self.cache.clear()
        return self.tick

    # Running

    def run(self, limit: int, jobs: int) -> bool:
        """Run what is due up to tick `limit`. False if halted, or after that many jobs, before the end."""
        fresh, urgent, ready, late = self.fresh, self.urgent, self.ready, self.late
        outer, local.loop = local.loop, self
        self.open_to = self
        uncounted = jobs
        try:
            while jobs > 0 and not self.halted:
                jobs -= 1
                if fresh:
                    while len(fresh) > 1:
                        urgent.append(fresh.pop())
                    fresh.pop()()
                elif urgent:
                    urgent.pop()()
                elif self.paused:
                    self.jobs, uncounted = 0, jobs
                    return True
                elif self.bucket_due is not None:
                    jobs -= self._run_timers(self.bucket_due, jobs + 1) - 1
                elif ready:
                    ready.popleft()()
                elif late:
                    deepest = late[depth := max(late)]
                    if len(deepest) == 1:
                        del late[depth]
                    deepest.popleft()()
                else:
                    self.jobs, uncounted = 0, jobs
                    if not self._begin_instant(limit):
                        return True
            return False
        finally:
            self.jobs += uncounted - jobs
            self.current = self.nobody
            self.open_to = NO_CALLER if self.has_tasks else None
            local.loop = outer

    def _begin_instant(self, limit: int) -> bool:
        timers = self.timers
        self.cache.clear()
        if timers.dead > timers.sweep_at:
            timers.sweep()
        heap = timers.heap
        tick = heap[0] if heap else NEVER
        if timers.frame or self.inbox:
            tick = self.next_due()
        if tick > limit and tick > self.tick:
            self.tick = max(self.tick, limit)
            return False
        self.tick = tick
        if self.frame_due <= tick and timers.frame:
            self.bucket_due = timers.frame
            timers.new_frame()  # now, so that who asks for a frame at this instant gets the next one
            if self.bucket_due.dead:
                self.bucket_due.sweep()
        if heap and heap[0] <= tick:
            self.frame_next = self.bucket_due
            self.bucket_due = bucket = timers.buckets.pop(heappop(heap))
            if bucket.dead:
                timers.dead -= bucket.dead
                if len(set(bucket)) < len(bucket):
                    bucket.sweep()
        self.entries_due = iter(self.bucket_due or ())
        if self.inbox:
            self.ready.extend(self.inbox)
            self.inbox.clear()
        return True

    def _run_timers(self, bucket: Bucket, most: int) -> int:
        """The hot path: `Fiber.step` for a fiber that only goes from sleep to sleep. Gives how many ran."""
        entries, fresh, ready, probe = self.entries_due, self.fresh, self.ready, self.probe
        cached, tick = self.cache.get, self.tick
        before = length_hint(entries)
        others = 0  # entries that took no step here
        for fiber in entries if before <= most else islice(entries, most):
            if fiber.waiting is not bucket:
                others += 1
                continue
            if not fiber.direct:
                others += 1
                if (io := fiber.process.io) is None or not io.postpone(fiber):
                    fiber.expire()
            elif (fiber.guards or (ready and fiber.process.checks)) and not fiber.context.run(
                fiber.check_guards
            ):
                others += 1
            else:
                self.current, fiber.since = fiber, tick
                try:
                    request = fiber.context.run(_send, fiber.coro, None)
                except BaseException as raised:
                    fiber.pending = raised  # ended outside this block, so that nothing chains onto it
                else:
                    try:
                        target = cached(request)
                    except TypeError:  # what other libraries yield need not be hashable
                        target = None
                    if target is not None and not fresh and (probe is None or probe() is self.baseline):
                        fiber.waiting = target
                        target.append(fiber)
                        continue
                if fiber.pending is None:
                    fiber.suspend(request)
                else:
                    fiber.finish()
            if fresh or self.halted or self.paused:
                break
        left = length_hint(entries)
        self.wakeups += before - left - others
        if not left:
            self.bucket_due, self.frame_next = self.frame_next, None
            self.entries_due = iter(self.bucket_due or ())
        return before - left
