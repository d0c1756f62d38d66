"""Starts and stops the inspector's server."""

from __future__ import annotations

import contextlib
import secrets
import socket
import sys
from collections.abc import AsyncIterator

import trio

from .._agents.scheduler import Scheduler, world_of
from .._checks import brief, check_count
from ._control import Control
from ._inspection import Inspection

_LOOPBACK = "127.0.0.1"


@contextlib.asynccontextmanager
async def open_inspector(world: Scheduler, *, port: int = 0, quiet: bool = False) -> AsyncIterator[str]:
    """Serve the inspector on the loopback interface while the block lasts, and give its URL.

    The URL holds the token, and is printed to stderr unless `quiet`. Port 0 means any free port.
    """
    _check(world, port)
    try:
        from ._server import serve
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'the inspector needs the extra "web", and {error.name} is missing: pip install "sapwood[web]"',
            name=error.name,
        ) from None
    token = secrets.token_urlsafe(18)
    listener = _listen(port)
    url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/"
    try:
        with (
            listener,
            contextlib.closing(Inspection(world)) as inspection,
            contextlib.closing(Control(world)) as control,
        ):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(serve, inspection, control, token, listener, name="sapwood inspector")
                if not quiet:
                    print(f"sapwood inspector: {url}", file=sys.stderr, flush=True)
                yield url
                nursery.cancel_scope.cancel()
        return
    except BaseExceptionGroup as group:
        failure = group.exceptions[0] if len(group.exceptions) == 1 else group
    # Adding an inspector must not change which `except` catches the block's error.
    context = failure.__context__
    try:
        raise failure
    finally:
        failure.__context__ = context


def _check(world: Scheduler, port: int) -> None:
    if not isinstance(world, Scheduler):
        raise TypeError(
            f"open_inspector() takes the Scheduler that open_scheduler() gave; got {brief(world)}"
        )
    if check_count(port, "port=") > 65535:
        raise ValueError(f"port= must be at most 65535; got {port}")
    if not trio.lowlevel.in_trio_task():
        raise RuntimeError("the inspector runs on trio: open it in a trio task")
    if not world_of(world).has_tasks:
        raise ValueError(
            "the inspector cannot control a Scheduler that step() drives: use `async with open_scheduler()`"
        )


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        fix = "choose another port, or 0 for any free one"
        raise OSError(error.errno, f"the inspector cannot listen on port {port}; {fix}") from error
