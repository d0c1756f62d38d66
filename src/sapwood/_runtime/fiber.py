"""A fiber is one coroutine of an agent, with its own context and its own stack of scopes."""

from __future__ import annotations

import contextvars
import types
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from .timers import Bucket

if TYPE_CHECKING:
    from .agent import Agent
    from .group import Branch
    from .scope import Scope
    from .watch import Watch

# Or a function that makes one: a crowd that is cancelled together then needs only one at a time.
Throwable: TypeAlias = BaseException | Callable[[], BaseException]

READY = "ready"  # queued to run; a cancellation may still overtake it
COMMITTED = "committed"  # queued to run, and what it resumes with is settled


class _HotSlots:
    """What every wake-up touches. The slots of a base class lie together, so these share a cache line."""

    __slots__ = ("cancelled", "context", "coro", "direct", "holds", "waiting", "wakes")


class Fiber(_HotSlots):
    __slots__ = ("agent", "branch", "killed", "parent", "pending", "scope", "task")

    def __init__(self, agent: Agent[Any], context: contextvars.Context, parent: Fiber | None) -> None:
        self.agent = agent
        self.context = context
        self.parent = parent
        self.branch: Branch | None = None
        self.coro: Any = None  # made at the first step, so that one that never starts needs no closing
        self.waiting: object = READY  # or a Bucket, Park or Pause; None while it waits on the host
        self.pending: Throwable | None = None  # to throw at the next step
        self.scope: Scope | None = None
        self.killed: str | None = None  # why the whole fiber was cancelled
        self.cancelled = False  # killed, or in an interrupted scope, with no shield of ours since
        self.holds: tuple[Watch, ...] = () if parent is None else parent.holds
        self.task: Any = None  # the host's record, once the fiber has a task of its own
        self.direct = False  # started and without a task: the loop may send straight into it
        self.wakes = 0  # by events, not timers; tells a loop that its pass was not idle

    @property
    def running(self) -> bool:
        return self.coro is not None and bool(self.coro.cr_running)

    @property
    def unwinding(self) -> bool:
        """Cancelled by sapwood, or cleaning up after that. A paused world runs only such fibers."""
        fiber: Fiber | None = self
        while fiber is not None and not (fiber.cancelled or fiber.killed):
            fiber = fiber.parent
        return fiber is not None

    def run(self) -> None:
        """Take a turn from one of the loop's queues, unless a cancellation took it first."""
        if self.waiting is not READY and self.waiting is not COMMITTED:
            return
        agent = self.agent
        if agent._pause is not None:
            agent._pause.hold(self)
        elif not (self.holds and self.pending is None and self.context.run(self.check_holds)):
            if self.coro is None:
                if self.killed:
                    agent._loop.finish(self, StopIteration())
                    return
                position = agent._root if self.branch is None else self.branch._position
                self.coro = position._start(agent)
                self.direct = True
            agent._loop.host.resume(self)

    def expire(self) -> None:
        self.waiting = READY
        self.run()

    def check_holds(self) -> bool:
        """Check the guards above this fiber. True if one of them aborted its wait."""
        self.agent._loop.current = self
        for watch in self.holds:
            watch.check()
        return self.pending is not None

    def note_wake(self) -> None:
        fiber: Fiber | None = self
        while fiber is not None:
            fiber.wakes += 1
            fiber = fiber.parent

    def checkpoint(self) -> None:
        """Raise, in a fiber that is marked as cancelled, unless a shield of the host's protects it."""
        host = self.agent._loop.host
        if host.confirms_cancel(self):
            raise host.cancellation()

    def scopes(self) -> Iterator[Scope]:
        """From the inside out."""
        scope = self.scope
        while scope is not None:
            yield scope
            scope = scope._parent

    def family(self) -> Iterator[Fiber]:
        """This fiber and the live branches beneath it, left to right."""
        stack = [self]
        while stack:
            fiber = stack.pop()
            yield fiber
            for scope in fiber.scopes():
                stack.extend(reversed(scope._fibers or ()))

    def kill(self, reason: str) -> None:
        if not self.killed:
            self.killed = reason
            self.spread()
            self.agent._loop.host.update(self)

    def spread(self) -> None:
        """Work out `cancelled` afresh, and pass it on to the branches that it reaches."""
        doomed = self.killed is not None
        inside_out = []
        scope = self.scope
        while scope is not None:
            inside_out.append(scope)
            scope = scope._parent
        while inside_out:
            scope = inside_out.pop()
            doomed = scope.interrupted or (doomed and not scope._shield)
            if doomed and scope._fibers:
                for fiber in tuple(scope._fibers):
                    fiber.kill("parent")
        self.cancelled = doomed
        if doomed:
            self.agent._loop.disturb()

    def abort(self, error: Throwable) -> bool:
        """End the present wait with `error`, if it is a wait that can be ended."""
        waiting = self.waiting
        if waiting is COMMITTED:
            if self.agent._loop.frozen and self.unwinding:
                self.agent._loop.hurry(self)
            return False
        if type(waiting) is Park:
            if not waiting.abortable:
                return False
            if waiting.on_abort is not None:
                waiting.on_abort()
        elif type(waiting) is Bucket:
            self.waiting = None
            self.agent._loop.timers.drop(waiting)
        self.throw(error)
        return True

    def throw(self, error: Throwable) -> None:
        self.pending = error
        self.waiting = COMMITTED
        loop = self.agent._loop
        if loop.frozen and not self.unwinding:
            loop.post(self)
        else:
            loop.hurry(self)


class _Nobody(Fiber):
    """The current fiber between steps. It looks cancelled, so that no node starts on it."""

    __slots__ = ()

    def __init__(self) -> None:
        self.cancelled = True
        self.wakes = 0

    def checkpoint(self) -> None:
        raise RuntimeError(
            "a node was run from a task of its own; "
            "to run children side by side, use `async with ctx.group() as group: group.start(child)`"
        )


NOBODY = _Nobody()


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

    def wake(self) -> None:
        """Wake on an event, behind what is already due."""
        fiber = self.fiber
        if fiber.waiting is self:
            fiber.agent._loop.post(fiber)
            fiber.waiting = READY if self.abortable else COMMITTED
            fiber.note_wake()

    def hand_back(self) -> None:
        """Wake ahead of everything else, as a call returns to its caller."""
        fiber = self.fiber
        if fiber.waiting is self:
            fiber.waiting = READY if self.abortable else COMMITTED
            fiber.agent._loop.hurry(fiber)
