"""A scope is a stretch of one fiber that can be interrupted. It costs no fiber and no task."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import TYPE_CHECKING, Any, Protocol, Self

from trio.lowlevel import enable_ki_protection

from .alarm import Alarm
from .checks import check_amount
from .fiber import NOBODY, Fiber
from .timers import Timer
from .watch import Sources, Watch

if TYPE_CHECKING:
    import trio

    from .agent import Agent
    from .node import Node
    from .position import Position


class Attachment(Protocol):
    @property
    def _timer(self) -> Timer | None: ...
    def cancel(self) -> None: ...


class Scope:
    """`with ctx.scope() as scope:` ends early, and quietly, when it is interrupted."""

    __slots__ = (
        "_agent",
        "_attached",
        "_cause",
        "_error",
        "_fiber",
        "_fibers",
        "_holds",
        "_level",
        "_open",
        "_parent",
        "_position",
        "_shield",
        "_standing",
        "_twin",
        "interrupted",
    )
    _twin: trio.CancelScope | None
    _cause: tuple[str, Position, Any]

    def __init__(self, agent: Agent[Any], position: Position) -> None:
        self._agent = agent
        self._position = position
        self._open = self._shield = self.interrupted = False
        self._level = 0
        self._attached: tuple[Attachment, ...] = ()  # cancelled when the block ends
        self._standing: tuple[Watch, ...] = ()  # kept by compiled code, which enters a scope again and again
        self._fibers: dict[Fiber, None] | None = None
        self._error: BaseException | None = None

    @enable_ki_protection
    def __enter__(self) -> Self:
        loop = self._agent._loop
        self._fiber = fiber = loop.current
        if fiber is NOBODY:
            fiber.checkpoint()
        self._parent: Scope | None = fiber.scope
        self._holds = fiber.holds
        self._open = True
        self.interrupted = False
        host = loop.host
        self._twin = host.open_twin(fiber, self._shield) if host.has_tasks else None
        fiber.scope = self
        return self

    @enable_ki_protection
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        self._open = False
        if self._attached:
            for attachment in self._attached:
                attachment.cancel()
            self._attached = ()
        fiber = self._fiber
        fiber.scope = self._parent
        fiber.holds = self._holds
        if self._twin is None and not self.interrupted and not self._shield:
            return False
        left = self._absorb(error)
        crash, self._error = self._error, None
        if crash is not None:
            left = left and self._agent._loop.host.without_cancellation(left)
            if left is not None and left is not crash:
                raise BaseExceptionGroup("several errors in one branch", [crash, left]) from None
            raise crash from crash.__cause__
        if left is None or left is error:
            return left is None
        raise left from left.__cause__

    def _absorb(self, error: BaseException | None) -> BaseException | None:
        """Take this scope's own cancellation out of `error`."""
        if self._twin is not None:
            try:
                if self._twin.__exit__(None if error is None else type(error), error, None):
                    error = None
            except BaseException as rest:
                error = rest
        self._refresh()
        if error is not None and self._twin is None and self.interrupted and not self._fiber.cancelled:
            return self._agent._loop.host.without_cancellation(error)
        return error

    def interrupt(self) -> None:
        """Cancel what runs in the block. Its cleanup runs, and then the block ends."""
        self._interrupt("interrupted", self._position)

    def interrupt_after(self, seconds: float) -> None:
        """Interrupt at a deadline, once the block has done all that it can at that instant."""
        self._attach(Alarm(self, check_amount(seconds, "the time to the deadline"), None, late=True))

    def interrupt_when(
        self,
        condition: Callable[[Any], object],
        *,
        watch: Sources = (),
        every: float | None = None,
        by: Node[Any] | None = None,
    ) -> Callable[[], None]:
        """Interrupt once `condition(subject)` is true.

        It is checked when something in `watch` fires and each `every` seconds; with neither, each frame.
        Traces name the child `by` as the cause. Gives a function that asks for one more check.
        """
        position = self._position if by is None else self._position._child(by)
        watcher = Watch(self, condition, True, watch, every, position)
        self._attach(watcher)
        return watcher.recheck

    def interrupt_unless(
        self, condition: Callable[[Any], object], *, watch: Sources = (), every: float | None = None
    ) -> None:
        """Interrupt once `condition(subject)` is false. It is also checked before the block resumes."""
        watcher = Watch(self, condition, False, watch, every, self._position)
        self._attach(watcher)
        self._fiber.holds += (watcher,)

    def call_after(self, seconds: float, fn: Callable[[], object]) -> None:
        """Call `fn()` after that time, if the block is still running. Its errors leave the block."""
        self._attach(
            Alarm(self, check_amount(seconds, "the time to the call") or math.ulp(0), fn, late=False)
        )

    def _attach(self, attachment: Attachment) -> None:
        if not self._open:
            attachment.cancel()
            raise RuntimeError("this scope is not open: use it inside `with ctx.scope() as scope:`")
        self._attached += (attachment,)

    def _detach(self, attachment: Attachment) -> None:
        attached = self._attached
        place = attached.index(attachment)
        self._attached = attached[:place] + attached[place + 1 :]

    def _retire(self) -> None:
        for watch in self._standing:
            watch.cancel()
        self._standing = ()

    @enable_ki_protection
    def _interrupt(self, reason: str, by: Position, trigger: Any = None) -> None:
        if self._open and not self.interrupted:
            self.interrupted = True
            self._cause = (reason, by, trigger)
            self._fiber.spread()
            if self._twin is not None:
                self._twin.cancel()
            self._agent._loop.host.update(self._fiber)

    def _crash(self, error: BaseException) -> None:
        """Unwind the block, and then raise `error` from it."""
        earlier = self._error
        self._error = error if earlier is None else BaseExceptionGroup("several errors", [earlier, error])
        self._interrupt("error", self._position)

    def _refresh(self) -> None:
        self._fiber.spread()
        self._agent._loop.host.update(self._fiber)

    def _timers(self) -> Iterator[Timer]:
        return (item._timer for item in self._attached if item._timer is not None)


class Shield(Scope):
    """Keeps interrupts from outside away, for at most `grace` seconds."""

    __slots__ = ("_grace",)

    def __init__(self, agent: Agent[Any], grace: float | None) -> None:
        super().__init__(agent, agent._root)
        self._shield = True
        self._grace = grace

    @enable_ki_protection
    def __enter__(self) -> Self:
        super().__enter__()
        if self._fiber.cancelled:
            self._refresh()
        if self._grace is not None:
            self._attach(Alarm(self, self._grace, self._lower, late=True))
        return self

    @enable_ki_protection
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        lowered, self._shield = not self._shield, True
        super().__exit__(kind, error, traceback)
        # The rest of a `finally` should still run. The branch stays cancelled, so nothing is lost.
        host = self._agent._loop.host
        cut_short = lowered and error is not None and host.without_cancellation(error) is None
        return cut_short and host.stays_cancelled(self._fiber)

    def _lower(self) -> None:
        self._shield = False
        self._fiber.spread()
        if self._twin is not None:
            self._twin.shield = False
        self._agent._loop.host.update(self._fiber)
