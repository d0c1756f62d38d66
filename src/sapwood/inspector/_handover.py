"""Has the server's questions answered at a moment when no agent runs."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import TypeVar

from trio.lowlevel import enable_ki_protection

from .._agents.scheduler import Scheduler, world_of
from .._hosts.stepped import SteppedHost

T = TypeVar("T")

# Real seconds without a step, after which a game is taken to have stopped and the inspector acts itself.
PATIENCE_TO_READ = 0.1
PATIENCE_TO_CONTROL = 1.0  # longer, because Step runs leaves, which may be bound to the game's thread
_POLL = 0.02


class Closed(Exception):
    """The world's event loop takes no more calls."""


async def hand_over(world: Scheduler, work: Callable[[], T], patience: float) -> T:
    """Give what `work()` gives or raises. The game sees neither."""
    outcome: Future[T] = Future()
    job = functools.partial(_fulfil, outcome, work)
    answer, host = asyncio.wrap_future(outcome), world_of(world).host
    try:
        if isinstance(host, SteppedHost):
            # Not on this thread, where a leaf would find the server's event loop. Nor in its executor,
            # which takes no work once the main thread has ended.
            visit = functools.partial(_visit, host, job, outcome, patience)
            threading.Thread(target=visit, name="sapwood inspector", daemon=True).start()
        else:
            _call_on_loop(world, job)
        return await answer
    finally:
        outcome.cancel()  # if nobody waits any more, the work must not be done later
        answer.cancel()


def do_last(world: Scheduler, work: Callable[[], None]) -> None:
    """For the thread that leaves the inspector's block, while yet another may be stepping."""
    host = world_of(world).host
    if not isinstance(host, SteppedHost) or host.is_stepping_here():
        return work()
    outcome: Future[None] = Future()
    _visit(host, functools.partial(_fulfil, outcome, work), outcome, 0)
    return outcome.result()


def _visit(host: SteppedHost, job: Callable[[], None], outcome: Future[T], patience: float) -> None:
    """Leave the job for the game's next step, and do it on this thread if there is none in that time."""
    host.visits.add(job)
    try:
        while not outcome.done():
            host.visits.do_if_idle(job, patience)
            with contextlib.suppress(CancelledError, TimeoutError):
                outcome.exception(_POLL)
    finally:
        host.visits.withdraw(job)


def _call_on_loop(world: Scheduler, job: Callable[[], None]) -> None:
    try:
        world.call_from_thread(job)
    except RuntimeError as error:
        raise Closed(str(error)) from None


@enable_ki_protection
def _fulfil(outcome: Future[T], work: Callable[[], T]) -> None:
    if not outcome.set_running_or_notify_cancel():
        return
    try:
        result = work()
    except Exception as error:
        outcome.set_exception(error)
    except BaseException:  # such as a second Ctrl-C, which is meant for the game
        outcome.set_exception(Closed("the program was interrupted"))
        raise
    else:
        outcome.set_result(result)
