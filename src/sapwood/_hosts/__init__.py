"""Hosts put a scheduler on an event loop's clock. asyncio is imported only by programs that use it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import AsyncIterator

import trio

from .._runtime.checks import check_positive
from .._runtime.host import Library, current_library, library_finders
from .._runtime.scheduler import DEFAULT_RESOLUTION, ErrorHandler, Scheduler
from .._runtime.waits import DEFAULT_FRAME
from .clocked import DEFAULT_SLOW_LEAF
from .trio_library import TRIO, run_on_trio


def _find_trio() -> Library | None:
    return TRIO if trio.lowlevel.in_trio_task() else None


def _find_asyncio() -> Library | None:
    if "asyncio" not in sys.modules:
        return None
    from .asyncio_library import find

    return find()


library_finders[:] = [_find_trio, _find_asyncio]


@contextlib.asynccontextmanager
async def open_scheduler(
    *,
    seed: int | None = None,
    resolution: float = DEFAULT_RESOLUTION,
    frame: float = DEFAULT_FRAME,
    on_error: ErrorHandler | None = None,
    slow_leaf: float | None = DEFAULT_SLOW_LEAF,
) -> AsyncIterator[Scheduler]:
    """A scheduler on the clock of trio or asyncio. Leaving the block cancels and awaits the agents."""
    world = Scheduler(seed=seed, resolution=resolution, frame=frame, on_error=on_error)
    if slow_leaf is not None:
        slow_leaf = check_positive(slow_leaf, "slow_leaf=")
    if current_library("open_scheduler()") is TRIO:
        hosting = run_on_trio(world, slow_leaf)
    else:
        from .asyncio_library import run_on_asyncio

        hosting = run_on_asyncio(world, slow_leaf)
    async with hosting:
        yield world
