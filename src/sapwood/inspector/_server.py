"""The inspector's HTTP side.

The page asks for each update, and the server keeps no queue for it. So a slow viewer only gets fewer.
"""

from __future__ import annotations

import json
import logging
import socket
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any, cast

import hypercorn.trio
import trio
from hypercorn.config import Config, Sockets
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from ._gate import Gate
from ._inspection import Inspection
from ._question import BadQuestion, Question

_LONGEST_BODY = 16_384
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class _Config(Config):
    """Serves on a socket that is bound already, and logs only what goes wrong."""

    graceful_timeout = 0

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self.errorlog = logging.getLogger("sapwood.inspector")

    def create_sockets(self) -> Sockets:
        return Sockets([], [self._listener], [])


async def serve(
    inspection: Inspection,
    token: str,
    listener: socket.socket,
    task_status: trio.TaskStatus[list[str]] = trio.TASK_STATUS_IGNORED,
) -> None:
    routes = [
        *(
            _asset(file.name, file.read_bytes())
            for file in (resources.files(__package__) / "static").iterdir()
        ),
        _call("update", inspection.update),
        _call("tree", inspection.tree),
        _call("search", inspection.search),
        _call("control", inspection.control),
        _call("leave", inspection.leave),
    ]
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], middleware=[Middleware(Gate, token=token)])
    await hypercorn.trio.serve(cast(Any, app), _Config(listener), task_status=task_status)
    raise KeyboardInterrupt  # hypercorn returns only when it has swallowed one


def _asset(name: str, content: bytes) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))

    return Route("/" if name == "index.html" else f"/{name}", endpoint)


def _call(name: str, answer: Callable[[Question], Awaitable[object]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            result = await answer(Question(await _body_of(request)))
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
