"""The host for a program that has its own loop and calls `step(dt)`."""

from __future__ import annotations

import contextlib
import math
import re
import sys
import threading
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from typing import Any

import trio

from .checks import as_text, brief
from .ctrl_c import deferring_ctrl_c
from .events import logger
from .fiber import Fiber
from .host import Host
from .local import inherited_agent, local
from .timers import NEVER, ROUNDING
from .watchdog import Watchdog

CLOSE_SECONDS = 3600  # of game time that close() gives to cleanup

WRONG_THREAD = (
    "a scheduler was reached from another thread; "
    "use world.call_from_thread(fn, *args) to fire signals, write watched fields and control agents"
)
_NO_EVENT_LOOP = (
    "step() has no event loop: use sapwood.sleep(), or run the agents in `async with open_scheduler()`"
)


class SteppedHost(Host):
    def __init__(self, slow_leaf: float | None) -> None:
        self._thread: int | None = None  # the thread that is inside step()
        self._fraction = 0.0  # of a tick, left over from the last step
        self._calls: deque[Callable[[], None]] = deque()
        self._watchdog = None if slow_leaf is None else Watchdog(slow_leaf)

    def clock_tick(self) -> int:
        return self.loop.tick

    def knock(self) -> None:
        if self._thread is not None and self._thread != threading.get_ident():
            raise RuntimeError(WRONG_THREAD)

    def rebase(self, jump: float = 0.0) -> None:
        pass

    def call_from_thread(self, fn: Callable[[], None]) -> None:
        self._calls.append(fn)

    async def settle(self) -> None:
        self.advance(0.0)

    def foreign(self, fiber: Fiber, request: object) -> None:
        fiber.throw(RuntimeError(f"a leaf awaited something foreign ({brief(request)}); {_NO_EVENT_LOOP}"))

    def explain(self, error: BaseException) -> None:
        # trio's and asyncio's words
        if isinstance(error, RuntimeError) and re.search("async context|no running event loop", str(error)):
            error.add_note(_NO_EVENT_LOOP)

    def advance(self, seconds: float, thaw: bool = False) -> None:
        loop = self.loop
        with self._stepping():
            while self._calls:
                self._calls.popleft()()
            if thaw:
                loop.frozen = False
            limit = loop.tick
            if not loop.frozen:
                exact = self._fraction + seconds * loop.timers.per_second
                ticks = math.floor(exact + ROUNDING)
                self._fraction = exact - ticks
                limit += ticks
            if limit > loop.tick:
                loop.frame_origin, loop.step_end = loop.tick, limit
                loop.plan_frame()
            try:
                self._run(limit)
            finally:
                loop.frozen = loop.world.paused
        loop.world._raise_failures()

    def close(self) -> None:
        if self._thread is not None:  # from a leaf: the step that is running does the rest
            return
        loop, world = self.loop, self.loop.world
        end = loop.tick + loop.timers.ticks(CLOSE_SECONDS)
        with self._stepping():
            loop.step_end = NEVER
            while world._agents and (due := loop.next_due()) <= end:
                self._run(due)
        if world._agents:
            stuck = "; ".join(f"{as_text(a.name)} at {a.where()[0]}" for a in world.agents[:5])
            world._failures.append(
                RuntimeError(f"cleanup does not end, so give its shield a grace period: {stuck}")
            )
        world._raise_failures()

    def _run(self, limit: int) -> None:
        if self._watchdog is None:
            self.loop.run(limit)
            return
        self._watchdog.begin(self.loop)
        try:
            self.loop.run(limit)
        finally:
            self._watchdog.end()

    @contextlib.contextmanager
    def _stepping(self) -> Iterator[None]:
        if self._thread is not None:
            raise RuntimeError("step() is already running: a leaf cannot step its own scheduler")
        if trio.lowlevel.in_trio_task():
            raise RuntimeError(
                "step() cannot run inside a trio task, because its leaves would act on that task: "
                "use `async with open_scheduler()`, or step in a thread"
            )
        with deferring_ctrl_c(self.loop.world._give_up):
            self._thread = threading.get_ident()
            hooks = sys.get_asyncgen_hooks()
            sys.set_asyncgen_hooks(None, _close_abandoned)
            try:
                yield
            finally:
                sys.set_asyncgen_hooks(*hooks)
                self._thread = None


def _close_abandoned(generator: AsyncGenerator[Any, Any]) -> None:
    """An abandoned async generator belongs to no fiber, whichever one happens to be running."""
    loop, local.loop = local.loop, None
    owner = inherited_agent.set(None)
    try:
        generator.aclose().send(None)
    except StopIteration:
        pass
    except Exception:
        logger.exception("the cleanup of an abandoned async generator failed: %r", generator)
    finally:
        inherited_agent.reset(owner)
        local.loop = loop
