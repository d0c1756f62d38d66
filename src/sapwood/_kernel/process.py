"""A process is a family of fibers that are paused, ranked and ended together, as in SimPy."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, Protocol

from .fiber import Fiber
from .loop import Job, RunLoop
from .timers import FRAME, Bucket


class Timer:
    """An entry of a bucket that is not a fiber. It runs on the clock of its process."""

    __slots__ = ("process", "waiting")
    process: Process
    waiting: object  # a Bucket or a Pause; None once it is due, and if it never will be
    direct = False

    def expire(self) -> None:
        raise NotImplementedError

    def cancel(self) -> None:
        self.process.loop.unschedule(self)
        del self.process  # the bucket may hold this entry for a long time yet


class HostRecord(Protocol):
    """What a host keeps for a process that uses its event loop."""

    @property
    def timers(self) -> Iterable[Timer]:
        """Those of the host's tasks that sleep on this process's clock."""

    def postpone(self, timer: Timer | Fiber) -> bool:
        """The timer is due. True if the host has moved it to a later instant."""

    def is_hogging(self) -> bool:
        """A loop has made a pass in no game time. True if passes of I/O are keeping time from moving."""


class Process:
    """A subclass says what its fibers run, and hears how they end."""

    __slots__ = ("checks", "fiber", "io", "loop", "number", "pause", "paused_ticks", "subject")
    loop: RunLoop
    number: int  # its rank among those that one signal reaches
    subject: Any  # what its conditions are asked about
    fiber: Fiber | None  # the first, of which all others are branches
    pause: Pause | None
    paused_ticks: int  # by which its clock is behind the loop's
    # How many checks of its watchers are queued; one more for good if its fiber has a parent, whose
    # checks concern it too. While this is zero, a fiber need not look for any before it resumes.
    checks: int
    io: HostRecord | None
    observers: Any = ()  # while it has any, its watchers keep all that they hear

    def start(self, tag: Any) -> Coroutine[Any, Any, Any]:
        """The coroutine for a branch or, with no tag, for the first fiber."""
        raise NotImplementedError

    def call_observed(self, callback: Callable[[], object], tag: Any) -> None:
        """Call the callback of an alarm in the scope with that tag, which runs outside any fiber's step."""
        raise NotImplementedError

    def blame(self, error: BaseException) -> None:
        """A fiber is ending with this error."""
        raise NotImplementedError

    def explain_stray(self, cancellation: BaseException) -> BaseException:
        """A fiber is ending with a cancellation that nobody asked for. Gives the error to end it with."""
        raise NotImplementedError

    def ended(self, result: Any, error: BaseException | None) -> None:
        """The first fiber has ended. With neither a result nor an error, it was cancelled."""
        raise NotImplementedError

    def cancel(self) -> None:
        raise NotImplementedError

    def crash(self, error: BaseException) -> None:
        """Cancel it, and end it with this error."""
        raise NotImplementedError

    def clock(self) -> int:
        return (self.loop.tick if self.pause is None else self.pause.since) - self.paused_ticks

    def timers(self) -> Iterator[tuple[Timer | Fiber, Bucket]]:
        """All that is running down on its clock."""
        found: list[Timer | Fiber] = []
        for fiber in () if self.fiber is None else self.fiber.family():
            for scope in reversed([*fiber.scopes()]):
                found += scope.timers or ()
            if not fiber.running:
                found.append(fiber)
        found += () if self.io is None else self.io.timers
        return ((timer, timer.waiting) for timer in found if type(timer.waiting) is Bucket)

    def ticks_left(self, timer: Timer) -> int | None:
        if type(timer.waiting) is Bucket:
            return None if timer.waiting.tick == FRAME else timer.waiting.tick - self.loop.tick
        return self.pause.timers[timer] if self.pause is not None and timer.waiting is self.pause else None


class Pause:
    """Holds one process still: its timers keep the time that they had left, and its jobs wait."""

    def __init__(self, process: Process) -> None:
        loop = process.loop
        self.since = loop.present()
        self._process = process
        self.jobs: list[Job] = []
        self.timers: dict[Timer | Fiber, int] = {}
        for timer, bucket in process.timers():
            loop.unschedule(timer)
            self.freeze(timer, FRAME if bucket.tick == FRAME else bucket.tick - self.since)
        process.pause = self
        loop.cache.clear()

    def freeze(self, timer: Timer | Fiber, ticks: int) -> None:
        timer.waiting = self
        self.timers[timer] = ticks

    def hold(self, job: Job) -> None:
        self.jobs.append(job)

    def end(self, *, urgently: bool = False) -> None:
        """`urgently` is for a process that must go on although the whole loop may be paused."""
        process, loop = self._process, self._process.loop
        process.pause = None
        process.paused_ticks += loop.present() - self.since
        loop.host.wake()
        for timer, ticks in self.timers.items():
            if timer.waiting is self:
                loop.schedule(timer, ticks)
        for job in self.jobs:
            (loop.call_next if urgently else loop.call_soon)(job)
