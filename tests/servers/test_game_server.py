"""The game server, as real websocket clients see it."""

import json
import signal
import socket as sockets

import httpx
import pytest
import trio
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect as connect_sync
from websockets.trio.client import connect

from examples.game_server import hosting
from examples.game_server.monsters import MONSTER
from examples.game_server.realm import Monster
from examples.game_server.server import open_game

from .game import hears, join, no_errors_are_logged, send, view_where  # noqa: F401
from .support import python_process, read_url, until


def place_monster(game, place):
    monster = Monster(game.realm, 0, place)
    monster.set_path(place, place)
    game.realm.world.spawn(MONSTER, monster)
    return monster


async def test_new_players_start_on_different_spots():
    async with open_game(monsters=0, seed=1) as game, join(game), join(game), join(game) as socket:
        view = await view_where(socket, lambda view: len(view["players"]) == 2)
        assert len({tuple(view["you"]["at"]), *((x, y) for _, x, y in view["players"])}) == 3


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
    [
        *["{", b"\x00", "[]", "[" * 1000, "x" * 2000, '{"move": [NaN, 0]}', '{"move": [9, 0]}'],
        *['{"answer": [], "question": 0}', '{"answer": "yes"}', '{"answer": "yes", "question": null}'],
    ],
    ids=range(10),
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
                game.realm.players[1].notice = "blah" * 1_000_000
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
