"""Serves HTTP in a thread of its own, so that it is the same beside trio, asyncio and a game's loop."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import os
import selectors
import socket
import threading
from concurrent.futures import Future
from typing import Any

from hypercorn import Config
from hypercorn.asyncio import serve
from hypercorn.config import Sockets

logger = logging.getLogger("sapwood.inspector")


class _Config(Config):
    """hypercorn makes the sockets of its `bind` inheritable, so the port would stay taken after an exec."""

    errorlog, graceful_timeout = logger, 0

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener

    def create_sockets(self) -> Sockets:
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener.setblocking(False)
        return Sockets(secure_sockets=[], insecure_sockets=[self._listener], quic_sockets=[])


class Server:
    """It takes the listener over."""

    def __init__(self, app: Any, listener: socket.socket) -> None:
        self._app = app
        self._listener = socket.socket(fileno=listener.detach())
        self._config = _Config(self._listener)
        self._selector = selectors.DefaultSelector()
        self._requests: set[asyncio.Task[Any]] = set()
        self._stop: Future[None] = Future()
        self._thread = threading.Thread(target=self._run, name="sapwood inspector", daemon=True)
        _serving.add(self)
        self._thread.start()

    def close(self) -> None:
        """This waits for no viewer, so an event loop may call it."""
        self._stop.set_result(None)
        self._thread.join()
        _serving.discard(self)

    def disown_sockets(self) -> None:
        """For a forked child, which would keep the port taken and the viewers waiting.

        Their objects close the descriptors some day, so those must not be free for other files meanwhile.
        """
        descriptors = {self._listener.fileno(), *(self._selector.get_map() or ())} - {-1}
        with open(os.devnull, "rb") as nothing:
            for descriptor in descriptors - {nothing.fileno()}:
                os.dup2(nothing.fileno(), descriptor, inheritable=False)
        self._stop = Future()  # so that `close` does not reach for the parent's event loop

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(self._selector)) as runner:
            runner.get_loop().set_exception_handler(_log_failure)
            runner.run(self._serve())

    async def _serve(self) -> None:
        loops_own = set(self._selector.get_map())
        stop = asyncio.wrap_future(self._stop)
        serving = asyncio.create_task(serve(self._respond, self._config, shutdown_trigger=lambda: stop))
        await asyncio.wait([serving, stop], return_when=asyncio.FIRST_COMPLETED)
        # hypercorn waits for a viewer that has stopped reading, and for answers that will not come now.
        while not serving.done():
            for key in self._selector.get_map().values():
                if key.fd not in loops_own:
                    _hang_up(key.fd)
            for request in self._requests:
                request.cancel()
            await asyncio.wait([serving], timeout=0.02)
        serving.result()

    async def _respond(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan" and (request := asyncio.current_task()):
            self._requests.add(request)
            request.add_done_callback(self._requests.discard)
        await self._app(scope, receive, send)


_serving: set[Server] = set()


def _disown_all() -> None:
    while _serving:
        _serving.pop().disown_sockets()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_disown_all)


def _hang_up(descriptor: int) -> None:
    with contextlib.suppress(OSError), socket.socket(fileno=socket.dup(descriptor)) as connection:
        connection.getpeername()  # which fails for the listener
        connection.shutdown(socket.SHUT_RDWR)


def _log_failure(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A viewer that breaks off, or speaks no HTTP, is nothing that the program could mend."""
    logger.debug("a connection failed: %s", context["message"], exc_info=context.get("exception"))
