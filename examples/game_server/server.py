"""Puts the parts together: one scheduler, the price service and the game's web server, in one trio run."""

import contextlib
import itertools
import logging
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import attrs
import httpx
import trio
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp
from starlette.websockets import WebSocket

from sapwood import Agent, open_scheduler

from .connection import Connection
from .hosting import serve
from .monsters import populate
from .prices import price_service
from .realm import Player, Realm
from .saving import SaveFile
from .shop import Shop

logger = logging.getLogger("game")


@attrs.frozen
class Game:
    url: str
    realm: Realm
    shop: Shop
    resumed: bool  # from a save

    @property
    def socket_url(self) -> str:
        return self.url.replace("http", "ws", 1) + "/play"


def log_crash(agent: Agent[Any], error: Exception) -> None:
    logger.error("%s crashed", agent.name, exc_info=error)


@contextlib.asynccontextmanager
async def open_game(
    *,
    port: int = 0,
    monsters: int = 5000,
    seed: int | None = None,
    patience: float = 15.0,
    price_timeout: float = 2.0,
    idle_timeout: float = 120.0,
    prices: ASGIApp = price_service,
    on_error: Callable[[Agent[Any], Exception], None] = log_crash,
    save: Path | None = None,
    save_every: float = 60.0,
) -> AsyncIterator[Game]:
    """Serves the game on loopback while the block lasts. With `save`, it goes on from that file."""
    async with (
        open_scheduler(seed=seed, on_error=on_error) as world,
        serve(prices, 0) as prices_url,
        # The dialogue has its own Timeout, and a proxy from the environment has no place on loopback.
        httpx.AsyncClient(base_url=prices_url, timeout=None, trust_env=False) as client,
    ):
        file = SaveFile(save, world, client) if save else None
        if saved := file and file.load():
            realm, shop = saved
            shop.patience, shop.price_timeout = patience, price_timeout
        else:
            realm, shop = Realm(world, monsters), Shop(client, patience, price_timeout)
            populate(realm, monsters)
        async with serve(_make_app(realm, shop, idle_timeout), port) as url, trio.open_nursery() as nursery:
            if file:
                if not saved:
                    await file.write((realm, shop))  # so that a bad path is found now
                nursery.start_soon(file.write_every, save_every, (realm, shop))
            yield Game(url, realm, shop, resumed=bool(saved))
            nursery.cancel_scope.cancel()
        # The players have left, so nothing is bought after this save. An error skips it, and keeps the last.
        if file:
            await file.write((realm, shop), final=True)


def _make_app(realm: Realm, shop: Shop, idle_timeout: float) -> Starlette:
    numbers = itertools.count(1)

    async def play(socket: WebSocket) -> None:
        await socket.accept()
        player = Player(realm, next(numbers), realm.starting_place())
        await Connection(socket, player, shop, idle_timeout).play()

    async def statistics(_: Request) -> JSONResponse:
        return JSONResponse({**attrs.asdict(realm.world.statistics()), "players": len(realm.players)})

    page = StaticFiles(directory=Path(__file__).with_name("page"), html=True)
    return Starlette(
        routes=[WebSocketRoute("/play", play), Route("/statistics", statistics), Mount("/", page)]
    )
