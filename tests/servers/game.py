"""Plays the example game as a websocket client does."""

import json
import logging

import pytest
import trio
from websockets.trio.client import connect

from .support import PATIENCE


@pytest.fixture(autouse=True)
def no_errors_are_logged(caplog):
    yield
    assert [
        record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR
    ] == []


def join(game):
    return connect(game.socket_url, proxy=None, max_queue=None)


async def send(socket, **order):
    await socket.send(json.dumps(order))


async def view_where(socket, condition):
    with trio.fail_after(PATIENCE):
        while not condition(view := json.loads(await socket.recv())):
            pass
    return view


async def hears(socket, words):
    return await view_where(socket, lambda view: words in view["speech"])


async def choose(socket, choice):
    view = await view_where(socket, lambda view: choice in view["choices"])
    await send(socket, answer=choice, question=view["question"])
    return view


async def ask_for(socket, ware):
    await send(socket, talk=True)
    await choose(socket, ware)


async def player_of(game, socket):
    """The newest player, once the client has its first view."""
    await socket.recv()
    return game.realm.players[max(game.realm.players)]
