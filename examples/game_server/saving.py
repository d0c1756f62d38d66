"""Keeps the world in a file, so that the monsters go on after a restart or a crash."""

import logging
from pathlib import Path

import httpx
import trio

from sapwood import Scheduler
from sapwood.saves import Catalog, SaveError, restore, save_async

from . import monsters, players, realm, shop
from .realm import Monster, Realm
from .shop import Shop

logger = logging.getLogger("game.saves")


def make_catalog(prices: httpx.AsyncClient) -> Catalog:
    """A save holds every agent, also those of connections. The client is named in it, and not copied."""
    trees = {"monster": monsters.MONSTER, "player": players.PLAYER, "dialogue": shop.DIALOGUE}
    return Catalog(trees, modules=[monsters, players, realm, shop], shared={"prices": prices})


class SaveFile:
    def __init__(self, path: Path, world: Scheduler, prices: httpx.AsyncClient) -> None:
        self._path, self._world, self._catalog = path, world, make_catalog(prices)

    def load(self) -> tuple[Realm, Shop] | None:
        """None if there is no file. A bad one raises, or the next save would put a new world in its place."""
        try:
            report = restore(self._world, self._path, self._catalog)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise SaveError(f"cannot read {self._path}: {error.strerror}") from error
        match report.state:
            case Realm() as saved_realm, Shop() as saved_shop:
                _dismiss_players(saved_realm)
                return saved_realm, saved_shop
        raise SaveError(f"cannot restore {self._path}: it is not a save of this game")

    async def write(self, state: tuple[Realm, Shop], *, final: bool = False) -> None:
        try:
            await save_async(self._world, self._path, self._catalog, state=state, final=final)
        except OSError as error:
            raise SaveError(f"cannot write {self._path}: {error.strerror}") from error

    async def write_every(self, seconds: float, state: tuple[Realm, Shop]) -> None:
        while True:
            await trio.sleep(seconds)
            try:
                await self.write(state)
            except SaveError as error:
                logger.error("%s (the last save is kept, and the game goes on)", error)


def _dismiss_players(restored: Realm) -> None:
    """Their sockets are gone. This comes before any agent's step, so no dialogue asks or sells again."""
    for player in restored.players.values():
        player.gone = True  # a monster that is after this player gives up
    restored.players.clear()
    for agent in restored.world.agents:
        if not isinstance(agent.subject, Monster):
            agent.cancel()  # a dialogue's Ensure clears the counter
