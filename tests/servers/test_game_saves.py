"""The game server goes on from its save."""

import contextlib
import json
import shutil
import signal
import time

import httpx
import pytest
import trio
from websockets.sync.client import connect

from examples.game_server.realm import Monster
from examples.game_server.saving import make_catalog
from examples.game_server.server import open_game
from sapwood import Scheduler
from sapwood.saves import restore

from .game import ask_for, choose, hears, join, player_of
from .support import PATIENCE, python_process, read_until, read_url, until
from .test_game_server import place_monster


@pytest.fixture
def file(tmp_path):
    return tmp_path / "game.sav"


def start(file, *options):
    return python_process("-m", "examples.game_server", "--port", 0, "--save", file, *options)


@contextlib.contextmanager
def opened(file):
    with httpx.Client() as prices, Scheduler() as world:
        yield restore(world, file, make_catalog(prices)).state[0]


def monsters_at(realm, seconds):
    realm.world.advance(seconds - realm.world.now)
    monsters = [agent.subject for agent in realm.world.agents if isinstance(agent.subject, Monster)]
    return [(monster.number, monster.doing, monster.place_at(seconds)) for monster in monsters]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def statistics(url):
    return httpx.get(f"{url}/statistics", trust_env=False, timeout=PATIENCE).json()


def saved_agents(file):
    with opened(file) as realm:
        return len(realm.world.agents)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=lambda stop: stop.name)
@pytest.mark.long
def test_monsters_go_on_where_they_were(file, stop):
    killed = stop == signal.SIGKILL
    with start(file, "--monsters", 100, "--save-every", 0.05 if killed else 3600) as server:
        url = read_url(server)
        with connect(url.replace("http", "ws") + "/play", proxy=None, max_queue=None) as socket:
            wait_for(lambda: statistics(url)["now"] > 1)
            socket.send('{"talk": true}')
            while not json.loads(socket.recv(PATIENCE))["choices"]:
                pass
            wait_for(lambda: not killed or saved_agents(file) == 102)
            server.send_signal(stop)
            output = server.communicate(timeout=PATIENCE)[0]
    assert server.returncode == (-stop if killed else 0) and "Traceback" not in output
    first = shutil.copy(file, file.with_name("first.sav"))
    with opened(first) as realm:
        stopped_at = realm.world.now
    assert stopped_at > 1

    with start(file, "--monsters", 7) as server:
        assert read_until(server, r"[\d,]+ monsters are waiting at \S+").startswith("100 ")
        server.send_signal(signal.SIGTERM)
        assert "0 agents left, 0 crashed" in server.communicate(timeout=PATIENCE)[0]
    with opened(first) as unbroken, opened(file) as resumed:
        assert resumed.world.now > stopped_at
        assert len(resumed.world.agents) == 100 and not resumed.players
        assert monsters_at(resumed, 200) == monsters_at(unbroken, 200)


def test_a_damaged_save_is_reported_and_kept(file):
    file.write_bytes(b"\x89SAPWOOD")
    with start(file) as server:
        output = server.communicate(timeout=PATIENCE)[0]
    assert server.returncode == 1 and "cut short" in output and output.count("\n") == 1
    assert file.read_bytes() == b"\x89SAPWOOD"


def test_a_path_that_cannot_be_written_is_found_at_the_start(file):
    with start(file / "missing", "--monsters", 0) as server:
        output = server.communicate(timeout=PATIENCE)[0]
    assert server.returncode == 1 and output.startswith("Error: cannot write") and output.count("\n") == 1


async def next_save(file):
    """A copy of one that began after this call: what a `kill -9` would leave."""
    for _ in range(2):
        file.unlink()
        await until(file.exists)
    return shutil.copy(file, file.with_name("copy.sav"))


async def test_a_monster_gives_up_a_player_of_the_last_process(file):
    async with open_game(monsters=0, save=file, save_every=0.01) as game, join(game) as socket:
        player = await player_of(game, socket)
        player.place, player.health = 500j, 10_000
        monster = place_monster(game, 510j)
        await until(lambda: monster.target is player)
        copy = await next_save(file)
    async with open_game(save=copy) as game:
        monster = next(a.subject for a in game.realm.world.agents if isinstance(a.subject, Monster))
        await until(lambda: monster.target is None and monster.doing == "stroll")
        assert len(game.realm.world.agents) == 1


async def test_a_purchase_in_mid_call_is_logged_and_dropped_and_the_shop_works_on(file, caplog):
    asked = trio.Event()

    async def silent_service(scope, receive, send):
        asked.set()
        while (await receive())["type"] != "http.disconnect":
            pass

    options = {"prices": silent_service, "price_timeout": 3600, "save_every": 0.01}
    async with open_game(monsters=0, save=file, **options) as game, join(game) as socket:
        await ask_for(socket, "sword")
        await asked.wait()
        copy = await next_save(file)
    async with open_game(save=copy) as game:
        assert "look_up_price: it waits on I/O" in caplog.text
        await until(lambda: not game.realm.world.agents)
        assert (game.shop.sold, game.shop.promised["sword"]) == (0, 0)
        async with join(game) as socket:
            await ask_for(socket, "sword")
            await choose(socket, "yes")
            await hears(socket, "A pleasure")
    async with open_game(save=copy) as game:
        assert game.shop.sold == 1


async def test_a_failed_save_is_logged_and_the_next_is_made(tmp_path, caplog):
    folder = tmp_path / "saves"
    folder.mkdir()
    async with open_game(monsters=3, save=folder / "game.sav", save_every=0.01):
        folder.rename(tmp_path / "away")
        await until(lambda: "cannot write" in caplog.text)
        folder.mkdir()
        await until((folder / "game.sav").exists)
