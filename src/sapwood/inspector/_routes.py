"""The inspector's URLs.

The page asks for each update, and the server keeps no queue for it. So a slow viewer only gets fewer.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import logging
from collections.abc import Awaitable, Callable
from importlib import resources

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from .._agents.scheduler import Scheduler
from ..observe._values import error_text
from ._control import Control
from ._gate import Gate
from ._handover import PATIENCE_TO_CONTROL, PATIENCE_TO_READ, Closed, hand_over
from ._inspection import Inspection
from ._question import BadQuestion, Question
from ._stalls import hold_up

logger = logging.getLogger("sapwood.inspector")

_LONGEST_BODY = 16_384
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def make_app(world: Scheduler, inspection: Inspection, control: Control, token: str) -> Starlette:
    async def read(name: str, question: Question) -> object:
        return await hand_over(world, lambda: getattr(inspection, name)(question), PATIENCE_TO_READ)

    async def act(question: Question) -> object:
        result = await hand_over(world, lambda: control.control(question), PATIENCE_TO_CONTROL)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(1):  # a big step of a big world is better watched than awaited
                while await hand_over(world, control.is_in_step, PATIENCE_TO_READ):  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
        return result

    routes = [
        *(
            _asset(file.name, file.read_bytes())
            for file in (resources.files(__package__) / "static").iterdir()
        ),
        *(_call(name, functools.partial(read, name)) for name in inspection.QUESTIONS),
        _call("control", act),
        _call("hold-up", lambda _: hold_up(world)),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)], middleware=[Middleware(Gate, token=token)])


def _asset(name: str, content: bytes) -> Route:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))

    return Route("/" if name == "index.html" else f"/{name}", endpoint)


def _call(name: str, answer: Callable[[Question], Awaitable[object]]) -> Route:
    async def endpoint(request: Request) -> Response:
        body = await _body_of(request)
        try:
            text = json.dumps(await answer(Question(body)), separators=(",", ":"))
        except BadQuestion as error:
            raise HTTPException(400, str(error)) from None
        except Closed as error:
            raise HTTPException(503, str(error)) from None
        except Exception as error:  # such as when a game's own thread changes what is being read
            logger.exception("the inspector could not answer %r", name)
            raise HTTPException(500, error_text(error)) from None
        return Response(text, media_type="application/json")

    return Route(f"/api/{name}", endpoint, methods=["POST"])


async def _body_of(request: Request) -> bytes:
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LONGEST_BODY:
                raise HTTPException(413, f"a request may have at most {_LONGEST_BODY} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "the request was cut off") from None
    return body
