"""What the core asks of whoever drives it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import trio

from .fiber import NOBODY, Park
from .local import local

if TYPE_CHECKING:
    from .agent import Agent
    from .fiber import Fiber
    from .loop import Loop
    from .scheduler import Scheduler


class Host:
    """Tells a loop the time, and looks after fibers that wait on something that is not ours."""

    cancel_type: ClassVar[type[BaseException]] = trio.Cancelled
    has_tasks: ClassVar[bool] = False
    loop: Loop
    lag = 0.0  # seconds behind the clock
    bound = 0  # fibers that have a task

    def clock_tick(self) -> int:
        raise NotImplementedError

    def knock(self) -> None:
        """Something outside the loop is about to give it work."""
        raise NotImplementedError

    def rebase(self, jump: float = 0.0) -> None:
        """The pause or the speed has changed, or game time is to jump ahead by some seconds."""
        raise NotImplementedError

    def call_from_thread(self, fn: Callable[[], None]) -> None:
        raise NotImplementedError

    async def settle(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def foreign(self, fiber: Fiber, request: object) -> None:
        """The fiber yielded something that is not ours."""
        raise NotImplementedError

    def visit(self, agent: Agent[Any], ticks: int) -> Awaitable[None]:
        """Let a task that one of the agent's leaves started wait on game time."""
        raise NotImplementedError

    def resume(self, fiber: Fiber) -> None:
        self.loop.step(fiber)

    def inspect(self, fiber: Fiber) -> None:
        """The fiber, which has no task, is about to wait for something of ours."""

    def tidy(self) -> None:
        """Fibers are about to be stepped without a word to the host."""

    def release(self, fiber: Fiber) -> BaseException | None:
        """The fiber has ended. Give an error if it left something of the host's open."""
        return None

    def update(self, fiber: Fiber) -> None:
        """`fiber.cancelled` may have changed, or a cancelled fiber has begun to wait."""
        if fiber.cancelled and not fiber.running:
            fiber.abort(self.cancellation)

    def open_twin(self, fiber: Fiber, shield: bool) -> trio.CancelScope | None:
        """Enter a scope of the host's to mirror one of ours, if their nesting matters here."""
        return None

    def explain(self, error: BaseException) -> None:
        """Add a note to a leaf's error, if this host may be its cause."""

    def confirms_cancel(self, fiber: Fiber) -> bool:
        return True

    def stays_cancelled(self, fiber: Fiber) -> bool:
        """Whether the running fiber's next wait will be cancelled too."""
        return fiber.cancelled

    def cancellation(self) -> BaseException:
        return _cancelled_factory()()

    def without_cancellation(self, error: BaseException) -> BaseException | None:
        if isinstance(error, BaseExceptionGroup):
            cancellations, rest = error.split(self.cancel_type)
            return error if cancellations is None else rest
        return None if isinstance(error, self.cancel_type) else error


@functools.cache
def _cancelled_factory() -> Callable[[], BaseException]:
    """`trio.Cancelled` has no public constructor, so catch one and ask how to copy it."""

    async def catch() -> Any:
        with trio.CancelScope() as scope:
            scope.cancel("sapwood interrupted this branch")
            try:
                await trio.lowlevel.checkpoint()
            except trio.Cancelled as cancelled:
                return cancelled.__reduce__()

    with ThreadPoolExecutor(1) as thread:  # this thread may be inside a trio.run already
        make, arguments = thread.submit(trio.run, catch).result()
    return functools.partial(make, *arguments)


class Waker(Protocol):
    """A single wake-up, for a fiber or for an ordinary task."""

    def wake(self) -> None: ...
    def wait(self) -> Awaitable[None]: ...
    def wait_shielded(self) -> Awaitable[None]: ...


class Library(Protocol):
    """An async library, as seen by code that runs in one of its ordinary tasks."""

    def now(self) -> float: ...
    def sleep(self, seconds: float) -> Awaitable[None]: ...
    def check_cancelled(self) -> Awaitable[None]: ...
    def shield(self, grace: float) -> contextlib.AbstractContextManager[object]: ...
    def waker(self) -> Waker: ...
    def shared_scheduler(self) -> Scheduler: ...


# Each gives its library if the calling task belongs to it. The hosts package fills this in.
library_finders: list[Callable[[], Library | None]] = []


def current_library(doing: str) -> Library:
    if local.dropping is not None:
        raise GeneratorExit  # nothing is left that could end a wait
    for find in library_finders:
        if (library := find()) is not None:
            return library
    raise RuntimeError(
        f"{doing} needs an agent, a trio task or an asyncio task, and none is running. "
        "If this is the `finally` of an async generator, use it in `async with contextlib.aclosing(...)`"
    )


def running_fiber() -> Fiber | None:
    loop = local.loop
    return None if loop is None or loop.current is NOBODY else loop.current


def make_waker(reason: str) -> Waker:
    fiber = running_fiber()
    return current_library(f"waiting for {reason}").waker() if fiber is None else Park(fiber, reason)
