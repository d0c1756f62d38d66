"""Save a world in mid-behaviour, and carry on from the very await."""

from __future__ import annotations

import logging
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import IO, Any

from .._agents.agent import Agent, state_of
from .._agents.library import current_library
from .._agents.scheduler import Scheduler, world_of
from .._checks import brief
from .._objects import read_file, seal, unseal, write_file
from .._wiring import show_as
from . import _worlds
from ._catalog import Catalog
from ._departures import Departure
from ._report import OutcomeUnknown, Report, Restart, SaveError

__all__ = [
    "Catalog",
    "OutcomeUnknown",
    "Report",
    "Restart",
    "SaveError",
    "pack",
    "restore",
    "save",
    "save_async",
    "unpack",
]

_logger = logging.getLogger("sapwood")

_File = str | os.PathLike[str] | IO[bytes]

# For each world, the thread of its latest save. The next waits for it, so that no old save replaces a new.
_writers: weakref.WeakKeyDictionary[Scheduler, threading.Thread] = weakref.WeakKeyDictionary()


def save(
    world: Scheduler,
    file: _File,
    catalog: Catalog,
    *,
    state: Any = None,
    strict: bool = False,
    final: bool = False,
) -> Report:
    """Write the world, with the rest of the game in `state`, to a path (atomically) or a binary file.

    The world goes on undisturbed. With `final` it then ends, without Ensure's cleanups or exit hooks.
    With `strict`, a node that would have to restart is a SaveError.
    """
    with _worlds.without_collector():
        write, report = _snapshot(world, file, catalog, state, strict, final)
        if not final:
            write()
            return report

    def write_and_end() -> None:
        with _worlds.without_collector():
            write()
        _worlds.end_world(world_of(world))

    world_of(world).host.defer_ctrl_c(write_and_end)
    return report


async def save_async(
    world: Scheduler,
    file: _File,
    catalog: Catalog,
    *,
    state: Any = None,
    strict: bool = False,
    final: bool = False,
) -> Report:
    """`save` for a task of trio or asyncio. It lets the instant end, and writes the file in a thread."""
    _worlds.check_is_between_steps(_world(world), "save its world")
    library = current_library("save_async()")
    if world_of(world).has_tasks:
        await world.settle()
    write, report = _snapshot(world, file, catalog, state, strict, final)
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            outcome.set_result(write())
        except BaseException as error:
            outcome.set_exception(error)

    was_paused = world.paused
    if final:
        world.pause()  # or it would do here what it is going to do after the restore
    _writers[world] = thread = threading.Thread(target=work, name="sapwood save")
    thread.start()
    try:
        await library.in_thread(thread.join)
    finally:
        if final:
            thread.join()  # even if the caller is cancelled: a world that has been saved for good must end
            if outcome.exception() is None:
                world_of(world).host.defer_ctrl_c(partial(_worlds.end_world, world_of(world)))
            elif not was_paused:
                world.resume()
    outcome.result()
    return report


def _snapshot(
    world: Scheduler, file: _File, catalog: Catalog, state: Any, strict: bool, final: bool
) -> tuple[Callable[[], None], Report]:
    if final:
        _worlds.check_is_between_steps(_world(world), "save its world")
        world_of(world).host.check_may_close()
        world_of(world).run_calls()  # what other threads have handed in would be lost
    document, report = _worlds.write_world(_world(world), catalog, state, strict)
    earlier = _writers.get(world)

    def write() -> None:
        with _worlds.explained("save"):
            data = seal(document)
        if earlier is not None:
            earlier.join()
        write_file(file, data)

    return write, report


def restore(world: Scheduler, file: _File, catalog: Catalog, *, strict: bool = False) -> Report:
    """Fill a new scheduler from a save. It takes the saved time, seed, resolution, frame, speed and pause."""
    with _worlds.without_collector():
        with _worlds.explained(
            f"restore {os.fspath(file)}" if isinstance(file, str | os.PathLike) else "restore"
        ):
            document = unseal(read_file(file))
        read = partial(_worlds.read_world, _world(world), document, catalog, strict)
        return world_of(world).host.defer_ctrl_c(read)


def pack(agent: Agent[Any], catalog: Catalog, *, strict: bool = False) -> bytes:
    """Take an agent out of its world, where it is then cancelled. If this fails, it has not been touched."""
    if not isinstance(agent, Agent):
        raise TypeError(f"pack() takes an Agent; got {brief(agent)}")
    state = state_of(agent)
    if state.fiber is None or (state.ties and state.ties.moved):
        why = "has been packed already" if state.ties and state.ties.moved else "is not running"
        raise SaveError(f"cannot pack {state}: it {why}")
    if state.fiber.parent is not None:
        raise SaveError(f"cannot pack {state}: a leaf of {state.fiber.parent.process} runs it, so pack that")
    _worlds.check_is_between_steps(state.loop, "pack an agent")
    departure = Departure([state], catalog, f"pack {state}", strict=strict)
    for restart in departure.restarts:
        _logger.info("packed, but will restart: %s", restart)
    return state.loop.host.defer_ctrl_c(departure.carry_out, to_next_step=True)  # or the agent would be lost


def unpack(world: Scheduler, data: bytes, catalog: Catalog, *, strict: bool = False) -> Agent[Any]:
    """Put a packed agent into a running world. It keeps its name, its generator and its `id`."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"unpack() takes the bytes that pack() gave; got {brief(data)}")
    with _worlds.explained("unpack"):
        document = unseal(bytes(data))
    put_in = partial(_worlds.put_in, _world(world), document, catalog, strict)
    loader = world_of(world).host.defer_ctrl_c(put_in)
    for restart in loader.restarts:
        _logger.info("unpacked with a restart: %s", restart)
    for field in loader.decoder.lost_fields:
        _logger.info("unpacked without the field %s", field)
    return loader.agents[0].face  # type: ignore[no-any-return]


def _world(world: Scheduler) -> Any:
    if not isinstance(world, Scheduler):
        raise TypeError(f"the first argument must be a Scheduler; got {brief(world)}")
    return world_of(world)


show_as(__name__, __all__, globals())
