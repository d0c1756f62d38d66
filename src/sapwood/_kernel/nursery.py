"""A nursery runs branches side by side, each on a fiber of its own. None outlives the nursery's scope."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextvars import copy_context
from functools import partial
from typing import Any

from .fiber import COMMITTED, READY, Fiber, Park, Throwable
from .loop import local
from .scope import CancelScope

NO_THRESHOLD = 1 << 60


class Nursery(Park):
    """Its owner waits by yielding it, and wakes when all branches have ended or a threshold is reached.

    If it `joins`, a threshold or an abort cancels the branches that are left, and the owner sleeps on
    until they have ended. That spares the owner a step, and leaves it nothing to wait for in its cleanup.
    """

    __slots__ = (
        *("errors", "failures", "fibers", "joins", "on_end", "process", "results", "scope", "successes"),
        *("waits", "wanted_failures", "wanted_successes"),
    )

    def __init__(self, scope: CancelScope, joins: bool) -> None:
        self.fiber, self.process, self.scope, self.joins = scope.fiber, scope.fiber.process, scope, joins
        self.reason = "its branches"
        self.abortable = True  # False from `close` on: what the owner resumes with is then settled
        self.fibers: dict[Fiber, Any] = {}  # the live branches, with their tags
        self.results: dict[Any, Any] | None = None  # if wanted: by tag, of those that ran to their end
        self.on_end: dict[Fiber, Callable[[Any], None]] | None = None  # told the result, or None
        self.errors: list[BaseException] | None = None
        self.successes = self.failures = 0
        self.wanted_successes = self.wanted_failures = NO_THRESHOLD
        self.waits = 0  # tells a decision that is queued whether its wait is still on
        scope.nursery = self

    def fork(self, tags: Iterable[Any], successes: int | None = None, failures: int = NO_THRESHOLD) -> Fiber:
        """Start a branch for each tag, and give the last. They take their first steps when the owner waits.

        With thresholds, this is a new use of the nursery, and its wait follows.
        """
        owner, process = self.fiber, self.process
        if successes is not None:
            self.abortable, self.successes, self.failures = True, 0, 0
            self.wanted_successes, self.wanted_failures, self.waits = successes, failures, self.waits + 1
        if local.loop is not process.loop:
            process.loop.enter_from_outside()
        for tag in tags:
            fiber = Fiber(process, copy_context(), owner, self)
            self.fibers[fiber] = tag
            process.loop.fresh.append(fiber.step)
        return fiber

    def expect(self, successes: int, failures: int) -> None:
        """Set the thresholds for the wait that follows."""
        self.waits += 1
        self.wanted_successes, self.wanted_failures = successes, failures
        self._check_thresholds()

    def close(self, reason: str) -> None:
        """Cancel the branches. From here on the owner wakes only when the last has ended."""
        self.abortable = False
        self.waits += 1
        self.wanted_successes = self.wanted_failures = NO_THRESHOLD
        for fiber in [*self.fibers]:
            fiber.cancel(reason)

    def abort(self, error: Throwable) -> bool:
        if not self.abortable:
            return False
        if self.joins and self.fibers:
            self.fiber.pending = error
            self.close("parent")
        else:
            self.fiber.throw(error)
        return True

    def ended(self, fiber: Fiber, result: Any, error: BaseException | None) -> None:
        tag, owner = self.fibers.pop(fiber), self.fiber
        if result is not None:
            if self.results is not None:
                self.results[tag] = result
            if result:
                self.successes += 1
            else:
                self.failures += 1
        elif error is not None:
            self.errors = self.errors or []
            self.errors.append(error)
            self.scope.interrupt("error", self.scope.tag)
        if self.fibers:
            if self.successes >= self.wanted_successes or self.failures >= self.wanted_failures:
                self._check_thresholds()
        else:
            self.fibers.clear()  # gives back the dict's room
            if (errors := self.errors) is not None:
                self.errors = None
                self.scope.crash(BaseExceptionGroup("branches crashed", errors) if errors[1:] else errors[0])
            if owner.waiting is self:
                if owner.pending is None:
                    owner.waiting = READY if self.abortable else COMMITTED
                    self.process.loop.fresh.append(owner.step)
                else:
                    owner.throw(owner.pending)
        if self.on_end is not None and fiber in self.on_end:
            self.on_end.pop(fiber)(result)

    def _check_thresholds(self) -> None:
        """The decision is late, so that every branch has first done all that it can at this instant."""
        if self.successes >= self.wanted_successes or self.failures >= self.wanted_failures:
            self.wanted_successes = self.wanted_failures = NO_THRESHOLD
            self.process.loop.late[self.scope.depth].append(partial(self.decide, self.waits))

    def decide(self, wait: int) -> None:
        if wait != self.waits or self.fiber.waiting is not self:
            return
        if not self.joins:
            self.wake_next()
        elif self.process.pause is not None:
            self.process.pause.hold(partial(self.decide, wait))
        else:
            self.close("decided")
