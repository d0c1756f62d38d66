"""The game server, as real websocket clients see it."""

import gc
import json
import logging
import signal
import socket as sockets
import weakref

import httpx
import pytest
import trio
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect as connect_sync
from websockets.trio.client import connect

from examples.game_server import hosting
from examples.game_server.monsters import MONSTER
from examples.game_server.realm import Monster
from examples.game_server.server import open_game

from .support import python_process, read_url, send, until, view_where


@pytest.fixture(autouse=True)
def no_errors_are_logged(caplog):
    yield
    assert [
        record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR
    ] == []


def join(game):
    return connect(game.socket_url, proxy=None, max_queue=None)


async def ask_for(socket, ware):
    await send(socket, talk=True)
    await view_where(socket, lambda view: ware in view["choices"])
    await send(socket, answer=ware)


async def hears(socket, words):
    return await view_where(socket, lambda view: words in view["speech"])


def place_monster(game, place):
    monster = Monster(game.realm, 0, place)
    monster.set_path(place, place)
    game.realm.world.spawn(MONSTER, monster)
    return monster


def price_service(handler):
    return Starlette(routes=[Route("/prices/{ware}", handler)])


async def test_a_player_buys_at_the_price_of_the_service():
    async with open_game(monsters=0) as game, join(game) as socket:
        await ask_for(socket, "sword")
        await hears(socket, "25 gold")
        await send(socket, answer="potion")  # not one of the choices, so it is passed over
        await send(socket, answer="yes")
        assert (await hears(socket, "pleasure"))["you"]["gold"] == 5
        await ask_for(socket, "potion")
        await hears(socket, "10 gold")
        await send(socket, answer="yes")
        assert (await hears(socket, "too light"))["you"]["gold"] == 5


async def test_each_player_has_a_dialogue_and_sees_the_other():
    async with open_game(monsters=0) as game, join(game) as first, join(game) as second:
        await ask_for(first, "potion")
        await hears(first, "10 gold")
        await ask_for(second, "potion")
        assert (await hears(second, "11 gold"))["players"] == [[1, 0, 70]]
        await send(first, answer="no")
        await hears(first, "Another time")
        await send(second, answer="yes")
        assert (await hears(second, "pleasure"))["you"]["gold"] == 19


async def test_the_shopkeeper_does_not_wait_for_ever():
    async with open_game(monsters=0, patience=0.05) as game, join(game) as socket:
        await send(socket, talk=True)
        assert (await hears(socket, "made up your mind"))["choices"] == []


async def hang(_):
    await trio.sleep_forever()


async def refuse(_):
    return Response(status_code=503)


@pytest.mark.parametrize("handler", [hang, refuse])
async def test_a_broken_price_service_ends_the_dialogue_politely(handler):
    async with (
        open_game(monsters=0, prices=price_service(handler), price_timeout=0.2) as game,
        join(game) as socket,
    ):
        await ask_for(socket, "boots")
        await hears(socket, "cannot get a price")
        assert game.shop.promised.total() == 0


async def test_walking_off_ends_the_dialogue():
    async with open_game(monsters=0) as game, join(game) as socket:
        await ask_for(socket, "potion")
        await hears(socket, "Deal?")
        await send(socket, move=[0, 1])
        await view_where(socket, lambda view: not view["you"]["at_shop"] and not view["choices"])
        await until(lambda: game.shop.promised.total() == 0)


@pytest.mark.parametrize("moment", ["Deal?", "Let me see"])
async def test_a_player_who_drops_in_mid_sentence_leaves_nothing_behind(moment):
    options = {"prices": price_service(hang), "price_timeout": 600} if moment == "Let me see" else {}
    async with open_game(monsters=0, **options) as game:
        async with join(game) as socket:
            await ask_for(socket, "potion")
            await hears(socket, moment)
            player = weakref.ref(game.realm.players[1])
            assert (game.shop.promised.total(), len(game.realm.world.agents)) == (1, 2)
            await socket.stream.aclose()  # no goodbye
        await until(lambda: not game.realm.players)
        statistics = game.realm.world.statistics()
        assert (statistics.agents, statistics.bound_fibers, game.shop.promised.total()) == (0, 0, 0)
        await until(lambda: gc.collect() >= 0 and player() is None)


async def test_a_monster_notices_chases_strikes_and_gives_up_at_the_town():
    async with open_game(monsters=0, seed=1) as game, join(game) as socket:
        await until(lambda: game.realm.players)
        player = game.realm.players[1]
        player.place = 500j
        monster = place_monster(game, 150 + 500j)
        await view_where(socket, lambda view: [each[3] for each in view["monsters"]] == ["chase"])
        await view_where(socket, lambda view: view["you"]["health"] < 100)
        player.place = 200j
        await until(lambda: monster.target is None and monster.doing == "stroll")


async def test_a_slain_monster_pays_and_leaves_the_map():
    async with open_game(monsters=0, seed=1) as game, join(game) as socket:
        await until(lambda: game.realm.players)
        player = game.realm.players[1]
        player.place, player.damage = 500j, 20
        monster = place_monster(game, 510j)
        await until(lambda: monster.doing == "strike")
        await send(socket, swing=True)
        await view_where(socket, lambda view: view["you"]["gold"] == 35 and not view["monsters"])


@pytest.mark.parametrize(
    "message",
    ["{", b"\x00", "[]", "[" * 1000, '{"move": [NaN, 0]}', '{"move": [9, 0]}', '{"answer": []}', "x" * 2000],
    ids=range(8),
)
async def test_nonsense_closes_that_connection_alone(message):
    async with open_game(monsters=0) as game, join(game) as bystander, join(game) as socket:
        await socket.send(message)
        with pytest.raises(ConnectionClosed) as closed:
            await view_where(socket, lambda _: False)
        assert closed.value.rcvd.code == (1009 if len(message) > 1024 else 1008)
        await send(bystander, talk=True)
        await hears(bystander, "Welcome")


async def test_binary_after_a_message_that_is_too_long_ends_that_connection_alone():
    async with open_game(monsters=0) as game, join(game) as bystander, join(game) as socket:
        await socket.stream.send_all(
            Frame(Opcode.TEXT, b"x" * 2000).serialize(mask=True)
            + Frame(Opcode.BINARY, b"x").serialize(mask=True)
        )
        await until(lambda: list(game.realm.players) == [1])
        await send(bystander, talk=True)
        await hears(bystander, "Welcome")


async def test_a_client_that_stops_reading_is_dropped(monkeypatch):
    monkeypatch.setattr(hosting, "SEND_TIMEOUT", 0.1)
    options = {"proxy": None, "max_queue": 1, "compression": None, "max_size": None}
    async with open_game(monsters=0) as game:
        with trio.CancelScope() as visit:
            async with connect(game.socket_url, **options):
                await until(lambda: game.realm.players)
                game.realm.players[1].speech = "blah" * 1_000_000
                await until(lambda: not game.realm.players)
                visit.cancel()  # a client that does not read cannot say goodbye


async def test_a_silent_client_is_dropped():
    async with open_game(monsters=0, idle_timeout=0.1) as game, join(game) as socket:
        with pytest.raises(ConnectionClosed, match="silent for too long"):
            await view_where(socket, lambda _: False)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_one_command_serves_5000_monsters_and_stops_cleanly_in_mid_dialogue(stop):
    with python_process("-m", "examples.game_server", "--port", 0) as server:
        url = read_url(server)
        with connect_sync(url.replace("http", "ws") + "/play", proxy=None, max_queue=None) as socket:
            socket.send('{"talk": true}')
            while not (view := json.loads(socket.recv(60)))["choices"]:
                pass
            assert view["monsters"]
            statistics = httpx.get(f"{url}/statistics", trust_env=False, timeout=60).json()
            assert (statistics["agents"], statistics["players"]) == (5002, 1)
            server.send_signal(stop)
            output = server.communicate(timeout=60)[0]
    assert server.returncode == 0
    assert output.endswith("0 agents left, 0 crashed.\n") and "Traceback" not in output


def test_a_port_that_is_taken_gets_one_line():
    with sockets.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with python_process("-m", "examples.game_server", "--port", port, "--monsters", 0) as server:
            output = server.communicate(timeout=60)[0]
    assert output == f"Error: port {port} is not free: choose another with --port\n"
