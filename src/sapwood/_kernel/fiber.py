"""A fiber is one coroutine, with its own context variables and its own stack of cancel scopes.

It waits by yielding seconds, `NEXT_FRAME`, `READY`, `FOREVER`, or a `Park`. Anything else is for the host.
"""

from __future__ import annotations

import contextvars
import types
from collections.abc import Callable, Generator, Iterator
from math import ceil
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from .._checks import NOISE
from .host import without
from .loop import local
from .timers import FRAME, NEVER, ROUNDING, Bucket

if TYPE_CHECKING:
    from .nursery import Nursery
    from .process import Process
    from .scope import CancelScope

# Or a function that makes one: a crowd that is cancelled together then needs only one at a time.
Throwable: TypeAlias = BaseException | Callable[[], BaseException]

NEXT_FRAME = "next frame"
FOREVER = "for ever"  # a request, and the state that it leads to: only a cancellation ends it
READY = "ready"  # queued to run, though a cancellation may still overtake it; also a request for that
COMMITTED = "committed"  # queued to run, and what it resumes with is settled

_FROM_QUEUE = object()
_AN_AGE = 1e12  # seconds


class ResumeCheck(Protocol):
    """Looked at before a fiber resumes. It may interrupt its scope, or park the fiber."""

    scope: CancelScope

    def check(self) -> None: ...


class _HotSlots:
    """What every wake-up touches. The slots of a base class lie together, so these share a cache line."""

    __slots__ = ("cancelled", "context", "coro", "direct", "guards", "since", "waiting", "wakes")


class Fiber(_HotSlots):
    __slots__ = ("cancel_reason", "nursery", "parent", "pending", "process", "scope", "task")

    def __init__(
        self, process: Process, context: contextvars.Context, parent: Fiber | None, nursery: Nursery | None
    ) -> None:
        self.process = process
        self.context = context
        self.parent = parent  # the fiber that waits for this one, which may be of another process
        self.nursery = nursery  # None for the first fiber of a process
        self.coro: Any = None  # made at the first step, so that one that never starts needs no closing
        # READY, COMMITTED, FOREVER, a Bucket, a Park or a Pause. None while it waits on the host, and
        # once it has ended. It means nothing while the fiber runs.
        self.waiting: object = READY
        self.pending: Throwable | None = None  # to throw at the next step
        self.scope: CancelScope | None = None  # the innermost
        self.guards: tuple[ResumeCheck, ...] = () if parent is None else parent.guards  # the outermost first
        self.cancel_reason: str | None = None  # set once, when the whole fiber is cancelled
        self.cancelled = False  # as a whole or by a scope, with no shield further in
        self.task: Any = None  # the host's record, once the fiber has a task of its own
        self.direct = False  # a timer may send straight into it: it has started, and the host has no say
        self.since: int | None = None  # the tick of its last step
        self.wakes = 0  # by events, here or in fibers beneath; timers do not count

    @property
    def running(self) -> bool:
        return self.coro is not None and bool(self.coro.cr_running)

    def lineage(self) -> Iterator[Fiber]:
        """This fiber, and those that wait for it."""
        fiber: Fiber | None = self
        while fiber is not None:
            yield fiber
            fiber = fiber.parent

    def family(self) -> Iterator[Fiber]:
        """This fiber and the live branches beneath it, left to right."""
        stack = [self]
        while stack:
            fiber = stack.pop()
            yield fiber
            for scope in fiber.scopes():
                if scope.nursery is not None:
                    stack.extend(reversed(scope.nursery.fibers))

    def scopes(self) -> Iterator[CancelScope]:
        """From the inside out."""
        scope = self.scope
        while scope is not None:
            yield scope
            scope = scope.parent

    # Running

    def step(self, reply: object = _FROM_QUEUE, in_context: bool = False) -> None:
        """Run until it waits or ends. A host passes a `reply`; without one, this is a job of the loop."""
        if reply is _FROM_QUEUE:
            if self.waiting is not READY and self.waiting is not COMMITTED:
                return  # a cancellation has taken this turn already
            process, reply = self.process, None
            loop = process.loop
            if process.pause is not None:
                process.pause.hold(self.step)
                return
            guarded = (self.guards or process.checks) and self.pending is None
            if guarded and not self.context.run(self.check_guards):
                return
            if self.coro is None:
                if self.cancel_reason is not None:
                    self.pending = StopIteration()
                    self.finish()
                    return
                self.coro = process.start(None if self.nursery is None else self.nursery.fibers[self])
                self.direct = True
            if loop.has_tasks and loop.host.resume(self):
                return
        else:
            loop = self.process.loop
        loop.current = self
        loop.wakeups += 1
        self.waiting, self.since = None, loop.tick
        if self.pending is None:
            resume = self.coro.send
        else:
            resume, reply, self.pending = self.coro.throw, self.pending, None
            if not isinstance(reply, BaseException):
                reply = reply()
        try:
            request = resume(reply) if in_context else self.context.run(resume, reply)
        except BaseException as raised:
            self.pending = raised  # ended outside this block, so that nothing chains onto it
        del reply  # or a thrown exception and this frame would keep each other alive
        if self.pending is not None:
            self.finish()
        elif self.cancelled or loop.probe is not None:
            self.suspend(request)
        elif type(request) is float and (bucket := loop.cache.get(request)) and self.process.pause is None:
            self.waiting = bucket
            bucket.append(self)
        elif request is FOREVER or isinstance(request, Park):
            self.waiting = request
        else:
            self.suspend(request)

    def expire(self) -> None:
        self.waiting, self.direct = READY, self.task is None and self.coro is not None
        self.step()

    def suspend(self, request: Any) -> None:
        """Begin the wait that the coroutine has asked for."""
        process = self.process
        loop = process.loop
        if type(request) is float and 0.0 <= request < _AN_AGE and process.pause is None:
            # `schedule`, spelt out: irregular sleeps always come this way.
            timers = loop.timers
            tick = loop.tick + (ceil(request * timers.per_second - ROUNDING) or 1)
            self.waiting = loop.cache[request] = bucket = timers.buckets.get(tick) or timers.add_bucket(tick)
            bucket.append(self)
        elif request is FOREVER or isinstance(request, Park):
            self.waiting = request
        elif request is NEXT_FRAME:
            loop.schedule(self, FRAME)
            if process.pause is None:
                loop.cache[request] = loop.timers.frame
        elif request is READY:
            self.waiting = READY
            loop.call_soon(self.step)
        elif type(request) is not float:
            self.waiting = None
            loop.host.wait_on(self, request)
            return
        elif not request >= -NOISE:
            self.throw(ValueError(f"the time to sleep must be zero or more; got {request!r}"))
        elif (ticks := loop.timers.ticks(max(request, 0.0))) < NEVER:
            loop.schedule(self, ticks or 1)
        else:
            self.waiting = FOREVER
        if loop.probe is not None and self.task is None:
            loop.host.adopt(self)
        if self.cancelled:
            self.deliver()

    def finish(self) -> None:
        """The one way out, whether it returned, crashed or was cancelled. `pending` is what it raised."""
        outcome: Any = self.pending
        process, nursery = self.process, self.nursery
        loop = process.loop
        self.waiting, self.pending = COMMITTED, None  # so that nothing below can abort it
        result = error = None
        returned = type(outcome) is StopIteration
        if not returned and type(outcome) is not loop.host.cancel_type:
            error = without(outcome, loop.host.cancel_type)
        if loop.has_tasks and self.coro is not None:
            leak = loop.host.release(self, not returned and error is None)
            error = leak if error is None else error
        if error is not None:
            process.blame(error)
        elif self.cancel_reason is None:
            if returned:
                result = outcome.value
            else:
                error = process.explain_stray(outcome)
        loop.current = loop.nobody
        # A bucket may hold the fiber for a long time yet, and must not hold the process with it.
        self.waiting = self.coro = self.parent = self.nursery = self.scope = None
        self.guards = ()
        del self.process, self.context
        if nursery is None:
            process.ended(result, error)
        else:
            nursery.ended(self, result, error)

    def check_guards(self) -> bool:
        """Look, in its context, for a cause of an interrupt that is yet unseen. True if it may go on."""
        waiting, process = self.waiting, self.process
        process.loop.current = self
        queued = process.checks
        for guard in self.guards_from(self.scope) if queued else self.guards:
            guard.check()
            if self.cancelled and guard.scope.interrupted:
                break  # conditions further in may count on this one
        else:
            if process.checks > queued and self.waiting is waiting:  # a condition has written something
                return self.check_guards()
        return self.waiting is waiting and self.pending is None

    def guards_from(self, scope: CancelScope | None) -> list[ResumeCheck]:
        """Those of that scope of its own and all further out, with the watchers that have a check queued."""
        found: list[ResumeCheck] = []
        fiber = self
        while True:
            while scope is not None:
                found += reversed(scope.guards)
                for watcher in reversed(scope.watchers):
                    if watcher.queued == scope.epoch and watcher not in scope.guards:
                        found.append(watcher)
                scope = scope.parent
            if fiber.parent is None:
                return found[::-1]
            scope = fiber.parent.scope if fiber.nursery is None else fiber.nursery.scope
            fiber = fiber.parent

    def note_wake(self) -> None:
        fiber: Fiber | None = self
        while fiber is not None:
            fiber.wakes += 1
            fiber = fiber.parent

    # Cancellation

    @property
    def unwinding(self) -> bool:
        """Cancelled, or cleaning up after that. A paused loop runs only such fibers."""
        return any(fiber.cancelled or fiber.cancel_reason is not None for fiber in self.lineage())

    def checkpoint(self) -> None:
        """Raise, in a fiber that is marked as cancelled, unless a shield of the host's protects it."""
        loop = self.process.loop
        if not loop.has_tasks or loop.host.is_cancelled(self):
            raise loop.host.cancellation()

    def cancel(self, reason: str) -> None:
        if self.cancel_reason is None:
            self.cancel_reason = reason
            self.propagate()
            self.deliver()

    def propagate(self) -> None:
        """Work out `cancelled` afresh, and cancel the branches that it reaches."""
        cancelled = self.cancel_reason is not None
        if self.scope is not None:
            scopes = [scope := self.scope]
            while (parent := scope.parent) is not None:
                scopes.append(scope := parent)
            for scope in reversed(scopes):
                cancelled = scope.interrupted or (cancelled and not scope.shield)
                if cancelled and scope.nursery is not None:
                    for fiber in [*scope.nursery.fibers]:
                        fiber.cancel("parent")
        self.cancelled = cancelled
        self.process.loop.cache.clear()

    def deliver(self) -> None:
        """Act on `cancelled`. A running fiber hears of it at its next wait or checkpoint."""
        loop = self.process.loop
        if loop.has_tasks:
            loop.host.update(self)
        elif self.cancelled and (self.coro is None or not self.coro.cr_running):
            self.abort(loop.host.cancellation)

    def abort(self, error: Throwable) -> bool:
        """End the present wait with `error`, if it is a wait that can be ended."""
        waiting, loop = self.waiting, self.process.loop
        if type(waiting) is Bucket:
            waiting.dead += 1
            loop.timers.dead += 1
        elif waiting is COMMITTED:
            if loop.paused and self.unwinding:
                loop.call_next(self.step)  # its turn may be in a queue that stands still
            return False
        elif isinstance(waiting, Park):
            return waiting.abort(error)
        if local.loop is loop and not loop.paused:  # `throw`, spelt out
            self.pending, self.waiting = error, COMMITTED
            loop.fresh.append(self.step)
        else:
            self.throw(error)
        return True

    def throw(self, error: Throwable) -> None:
        self.pending, self.waiting = error, COMMITTED
        loop = self.process.loop
        if loop.paused and not self.unwinding:
            loop.call_soon(self.step)
        else:
            loop.call_next(self.step)


@types.coroutine
def take_turn() -> Generator[str, None, None]:
    yield READY


class Park:
    """One wait of a fiber for something other than time."""

    __slots__ = ("abortable", "fiber", "on_abort", "reason")

    def __init__(self, fiber: Fiber, reason: str, on_abort: Callable[[], None] | None = None) -> None:
        self.fiber = fiber
        self.reason = reason
        self.on_abort = on_abort
        self.abortable = True

    @types.coroutine
    def wait(self) -> Generator[Park, None, None]:
        yield self

    async def wait_shielded(self) -> None:
        self.abortable = False
        await self.wait()

    def abort(self, error: Throwable) -> bool:
        if self.abortable:
            if self.on_abort is not None:
                self.on_abort()
            self.fiber.throw(error)
        return self.abortable

    def wake(self) -> None:
        """Wake on an event, behind what is already due."""
        fiber = self.fiber
        if fiber.waiting is self:
            try:
                fiber.process.loop.call_soon(fiber.step)
            except RuntimeError:  # the wrong thread has done what cannot be refused, such as to free a slot
                fiber.process.loop.host.call_from_thread(self.wake)
                return
            fiber.waiting = READY if self.abortable else COMMITTED
            fiber.note_wake()

    def wake_next(self) -> None:
        """Wake ahead of everything else, as a call returns to its caller."""
        fiber = self.fiber
        if fiber.waiting is self:
            fiber.waiting = READY if self.abortable else COMMITTED
            fiber.process.loop.call_next(fiber.step)
