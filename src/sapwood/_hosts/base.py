"""What all hosts share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import filterfalse
from operator import methodcaller
from typing import Any

import trio

from .._agents.world import World, WorldHost
from .._diagnostics.livelock import LivelockDetector
from .._diagnostics.watchdog import Watchdog

INTERRUPTED = "sapwood interrupted this branch"
WRONG_THREAD = (
    "a scheduler was reached from another thread; "
    "use world.call_from_thread(fn, *args) to fire signals, write watched fields and control agents"
)


class BaseHost(WorldHost):
    """A leaf sees trio's cancellation, unless the host has one of its own."""

    cancel_type = trio.Cancelled

    def __init__(self, world: World, slow_leaf: float | None) -> None:
        world.host = self
        self.world = world
        self.detector = LivelockDetector(world, world.agents, world.give_up)
        self.watchdog = None if slow_leaf is None else Watchdog(slow_leaf)

    @functools.cached_property
    def cancellation(self) -> Callable[[], BaseException]:  # type: ignore[override]
        return _maker_of_cancelled()


@functools.cache
def _maker_of_cancelled() -> Callable[[], BaseException]:
    """`trio.Cancelled` has no public constructor, so catch one and ask how to copy it."""

    async def catch() -> Any:
        with trio.CancelScope() as scope:
            scope.cancel(INTERRUPTED)
            try:
                await trio.lowlevel.checkpoint()
            except trio.Cancelled as cancelled:
                return cancelled.__reduce__()

    with ThreadPoolExecutor(1) as thread:  # this thread may be inside a trio.run already
        make, arguments = thread.submit(trio.run, catch).result()
    # Every interrupt needs one, and iterators that fill in a blank run no Python code, as the recipe does.
    blanks = iter(functools.partial(BaseException.__new__, trio.Cancelled, *arguments), None)
    for field, value in make.keywords.items():
        blanks = filterfalse(methodcaller("__setattr__", field, value), blanks)
    return blanks.__next__
