"""Children that run side by side, each on a fiber of its own."""

from __future__ import annotations

import contextvars
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from trio.lowlevel import enable_ki_protection

from .fiber import Fiber, Park
from .scope import Scope
from .status import Status

if TYPE_CHECKING:
    from .agent import Agent
    from .node import Node
    from .position import Position

_NO_THRESHOLD = 1 << 60


class Branch:
    """A child that a group has started. `status` is None unless it ran to its end."""

    __slots__ = ("_fiber", "_group", "_on_end", "_position", "status")

    def __init__(self, group: Group, position: Position, fiber: Fiber) -> None:
        self._group = group
        self._position = position
        self._fiber: Fiber | None = fiber
        self._on_end: Callable[[], None] | None = None  # for a parent that waits on other things too
        self.status: Status | None = None

    @property
    def done(self) -> bool:
        return self._fiber is None

    def interrupt(self) -> None:
        if self._fiber is not None:
            self._fiber.kill("interrupted")

    def _ended(self, fiber: Fiber, status: Status | None, error: BaseException | None) -> None:
        self._fiber = None
        self.status = status
        self._group._branch_ended(fiber, status, error)
        on_end, self._on_end = self._on_end, None
        if on_end is not None:
            on_end()


class Group:
    """`async with ctx.group() as group:`. Leaving the block interrupts what runs and waits for it."""

    __slots__ = ("_errors", "_failures", "_fibers", "_park", "_scope", "_successes", "_wanted")

    def __init__(self, agent: Agent[Any], position: Position) -> None:
        self._scope = Scope(agent, position)
        self._fibers: dict[Fiber, None] = {}
        self._scope._fibers = self._fibers
        self._errors: list[BaseException] = []
        self._successes = self._failures = 0
        self._wanted = (_NO_THRESHOLD, _NO_THRESHOLD)
        self._park: Park | None = None

    @enable_ki_protection
    async def __aenter__(self) -> Self:
        scope = self._scope.__enter__()
        if scope._fiber.cancelled and not scope._agent._loop.host.confirms_cancel(scope._fiber):
            scope._shield = True  # we are behind a shield of the host's, which covers the branches too
            scope._refresh()
        return self

    @enable_ki_protection
    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        scope = self._scope
        if self._fibers and kind is not GeneratorExit:
            self._interrupt_branches("decided" if error is None else "parent")
            self._wanted = (_NO_THRESHOLD, _NO_THRESHOLD)
            self._park = Park(scope._fiber, "its branches to clean up")
            try:
                await self._park.wait_shielded()
            except GeneratorExit:
                scope.__exit__(None, None, None)
                raise
        self._park = None
        if errors := self._errors:
            scope._error = errors[0] if len(errors) == 1 else BaseExceptionGroup("branches crashed", errors)
        return scope.__exit__(kind, error, traceback)

    @enable_ki_protection
    def start(self, child: Node[Any]) -> Branch:
        """Start a child of this node. It takes its first step when the caller next waits."""
        scope = self._scope
        if not scope._open:
            raise RuntimeError("this group is not open: use it inside `async with ctx.group() as group:`")
        position = scope._position._child(child)
        parent = scope._fiber
        fiber = Fiber(scope._agent, contextvars.copy_context(), parent)
        fiber.branch = branch = Branch(self, position, fiber)
        self._fibers[fiber] = None
        scope._agent._loop.hurry(fiber)
        if parent.cancelled or parent.scope is not scope:
            parent.spread()
        return branch

    async def wait(self, *, successes: int | None = None, failures: int | None = None) -> None:
        """Wait until that many branches have succeeded, or that many have failed, or all have ended.

        Before it returns, every branch has done all that it can at that instant.
        """
        if not self._fibers:
            return
        self._wanted = (
            _NO_THRESHOLD if successes is None else successes,
            _NO_THRESHOLD if failures is None else failures,
        )
        self._park = park = Park(self._scope._fiber, "its branches")
        self._check_thresholds()
        try:
            await park.wait()
        finally:
            self._park = None

    def _interrupt_branches(self, reason: str) -> None:
        for fiber in tuple(self._fibers):
            fiber.kill(reason)

    def _branch_ended(self, fiber: Fiber, status: Status | None, error: BaseException | None) -> None:
        del self._fibers[fiber]
        if error is not None:
            self._errors.append(error)
            self._scope._interrupt("error", self._scope._position)
        elif status is not None:
            self._successes += status
            self._failures += not status
        if self._park is not None:
            if self._fibers:
                self._check_thresholds()
            else:
                self._park.hand_back()

    def _check_thresholds(self) -> None:
        successes, failures = self._wanted
        if self._successes >= successes or self._failures >= failures:
            assert self._park is not None
            self._wanted = (_NO_THRESHOLD, _NO_THRESHOLD)
            agent = self._scope._agent
            agent._loop.decide_late(_Decision(self._park), agent._depth(self._scope._position))


class _Decision:
    __slots__ = ("run",)

    def __init__(self, park: Park) -> None:
        self.run = park.hand_back
