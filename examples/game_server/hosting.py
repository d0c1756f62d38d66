"""Serves an ASGI app on loopback with hypercorn, so that a bad client can harm its own connection alone.

With `hypercorn.trio.serve` (0.18), an error in one connection ends the server, a client that stops reading
holds a send for ever, and one that floods a finished app is never closed. So we accept the connections.
"""

import contextlib
import functools
import logging
from collections.abc import AsyncIterator
from typing import Any

import attrs
import hypercorn
import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from starlette.types import ASGIApp, Receive, Scope, Send

SEND_TIMEOUT = 5.0
_TIME_TO_SAY_GOODBYE = 1.0

logger = logging.getLogger("game.http")


@attrs.frozen
class _ImpatientStream:
    _stream: trio.SocketStream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def send_all(self, data: bytes) -> None:
        with trio.move_on_after(SEND_TIMEOUT):
            return await self._stream.send_all(data)
        await trio.aclose_forcefully(self._stream)
        raise trio.BrokenResourceError("the client has stopped reading")


@contextlib.asynccontextmanager
async def serve(app: ASGIApp, port: int) -> AsyncIterator[str]:
    """Gives the app's URL."""
    config = hypercorn.Config.from_mapping(websocket_max_message_size=1024, errorlog=logger)
    handler = functools.partial(_serve_connection, app, config, WorkerContext(None))
    async with trio.open_nursery() as nursery:
        (listener,) = await nursery.start(functools.partial(trio.serve_tcp, handler, port, host="127.0.0.1"))
        yield f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
        nursery.cancel_scope.cancel()


async def _serve_connection(
    app: ASGIApp, config: hypercorn.Config, context: WorkerContext, stream: trio.SocketStream
) -> None:
    async def run_app(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        finally:
            if scope["type"] == "websocket":
                connection.relative_deadline = _TIME_TO_SAY_GOODBYE

    try:
        with trio.CancelScope() as connection:
            await TCPServer(ASGIWrapper(run_app), config, context, {}, _ImpatientStream(stream))
    except* Exception as group:
        logger.warning("dropped a connection that hypercorn could not serve: %r", group.exceptions)
