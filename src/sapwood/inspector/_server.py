"""The inspector's HTTP side.

The page asks for each update, and the server keeps no queue for it. So a slow viewer only gets fewer.
"""

from __future__ import annotations

import functools
import json
import logging
import socket
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any, cast

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from ._control import Control
from ._gate import Gate
from ._inspection import Inspection
from ._question import BadQuestion, Question

logger = logging.getLogger("sapwood.inspector")

_LONGEST_BODY = 16_384
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


async def serve(inspection: Inspection, control: Control, token: str, listener: socket.socket) -> None:
    routes = [
        *(
            _asset(file.name, file.read_bytes())
            for file in (resources.files(__package__) / "static").iterdir()
        ),
        *(_call(name, getattr(inspection, name)) for name in inspection.QUESTIONS),
        _call("control", control.control),
    ]
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], middleware=[Middleware(Gate, token=token)])
    config = Config()
    config.errorlog = logger
    # Not hypercorn.trio.serve(), which swallows Ctrl-C, lets one connection's error end the program,
    # and on leaving waits for ever for a viewer that has stopped reading.
    speak_http = functools.partial(
        TCPServer, ASGIWrapper(cast(Any, app)), config, WorkerContext(None), ConnectionState({})
    )
    listeners = [trio.SocketListener(trio.socket.from_stdlib_socket(listener))]
    await trio.serve_listeners(functools.partial(_converse, speak_http), listeners)


async def _converse(speak_http: Callable[[Any], Awaitable[None]], stream: trio.SocketStream) -> None:
    async def hang_up_at_the_end() -> None:
        async with stream:
            await trio.sleep_forever()

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(hang_up_at_the_end)
            await speak_http(stream)
            nursery.cancel_scope.cancel()
    except* Exception:
        logger.exception("a connection to the inspector failed")


def _asset(name: str, content: bytes) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))

    return Route("/" if name == "index.html" else f"/{name}", endpoint)


def _call(name: str, answer: Callable[[Question], object]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            result = answer(Question(await _body_of(request)))
            result = await result if isinstance(result, Awaitable) else result
        except BadQuestion as error:
            raise HTTPException(400, str(error)) from None
        return Response(json.dumps(result, separators=(",", ":")), media_type="application/json")

    return Route(f"/api/{name}", endpoint, methods=["POST"])


async def _body_of(request: Request) -> bytes:
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LONGEST_BODY:
                raise HTTPException(413, f"a request may have at most {_LONGEST_BODY} bytes")
    except ClientDisconnect:
        raise BadQuestion("the request was cut off") from None
    return body
