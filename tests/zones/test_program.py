"""The program's side: errors, wrong use, servers, scripts, and the end of workers."""

import asyncio
import contextlib
import io
import json
import os
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

import pytest
import trio
from click.testing import CliRunner

import sapwood as sw
from sapwood._cli import main
from sapwood.saves import Catalog, SaveError, restore
from sapwood.zones import ZoneError, Zones, current_zone, post, travel

from . import trade
from .processes import is_gone, running


class Awkward(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def divide(_):
    return 1 / 0


def raise_awkward(_):
    raise Awkward(1, 2)


def raise_local(_):
    raise type("Local", (Awkward,), {})(1, 2)


async def hold_a_lock(_):
    lock = threading.Lock()
    await sw.sleep(9)
    return lock.locked()


TREES = {
    "divide": sw.Sequence(sw.Wait(0.25), sw.Action(divide)),
    "awkward": sw.Action(raise_awkward),
    "inexact": sw.Action(hold_a_lock),
    "exit": sw.Sequence(sw.Wait(0.25), sw.Action(lambda _: os._exit(3))),
    "echo": sw.Repeater(sw.Receive(receive=lambda _, message: current_zone().outbox.put(message))),
    "homesick": sw.Ensure(sw.Wait(99), sw.Action(lambda _: travel("east"))),
    "hurried": sw.Ensure(sw.Wait(0.01), sw.Action(lambda _: travel("east"))),
    "farewell": sw.Ensure(sw.Wait(99), sw.Action(lambda _: current_zone().outbox.put("farewell"))),
}


def catalog():
    return Catalog(TREES, modules=[__name__])


def nothing(zone):
    pass


def spawn(zone, tree):
    return zone.world.spawn(TREES[tree], name=tree).id


def empty(**options):
    return Zones(["west", "east"], nothing, catalog, **options)


def test_a_leafs_error_arrives_with_its_traceback_and_the_zones_go_on(engine):
    with empty(**engine) as zones:
        zones.call("east", spawn, "divide")
        with pytest.raises(ZeroDivisionError) as caught:
            zones.step(1)
        assert zones.now == 0.3
        assert caught.value.__notes__ == ["in agent 'divide' at Sequence > divide (0.1)", "in zone 'east'"]
        assert "return 1 / 0" in str(caught.value.__cause__)
        with pytest.raises(ZeroDivisionError):
            zones.map(divide)
        zones.call("west", spawn, "awkward")
        with pytest.raises(Awkward, match="1 and 2"):
            zones.step(1)
        with pytest.raises(RuntimeError, match="Local: 1 and 2"):
            zones.map(raise_local)
        zones.call("west", spawn, "farewell")
        zones.step(1)
    assert zones.outbox.take_all() == ["farewell"]


LOGS = []


def write_log(zone, path):
    LOGS.append(path.open("w"))
    LOGS[-1].write(zone.name)


def test_a_workers_file_is_written_out_when_the_zones_close(two_workers, tmp_path):
    with empty(**two_workers) as zones:
        zones.call("east", write_log, tmp_path / "log")
    assert (tmp_path / "log").read_text() == "east"


def test_an_error_is_not_given_again_after_a_loss(two_workers):
    errors = []
    with empty(checkpoint=9, on_error=lambda *both: errors.append(both), **two_workers) as zones:
        zones.call("east", spawn, "divide")
        zones.step(1)
        os.kill(zones.statistics()["east"].pid, signal.SIGKILL)
        zones.step(1)
    assert [(name, type(error)) for name, error in errors] == [("east", ZeroDivisionError)]


def test_a_leaf_that_always_kills_its_worker_ends_the_zones():
    with empty(workers=1, checkpoint=9) as zones, pytest.raises(ZoneError, match=r"code is 3; .* 4 times"):
        zones.call("east", spawn, "exit")
        zones.step(1)


def test_a_checkpoint_must_be_exact_but_a_save_need_not():
    with empty(checkpoint=1) as zones:
        zones.call("east", spawn, "inexact")
        with pytest.raises(SaveError, match="lock cannot be saved"):
            zones.step(2)
        assert [restart.agent for restart in zones.save(io.BytesIO()).restarts] == ["inexact in east"]


def take_stock(zone, stock):
    stock["ore"] -= 1
    zone.state = stock


def state_of(zone):
    return zone.state


def test_zones_do_not_share_what_their_setup_holds(engine):
    with Zones(["a", "b", "c"], partial(take_stock, stock={"ore": 9}), catalog, **engine) as zones:
        assert [*zones.map(state_of).values()] == [{"ore": 8}] * 3


BELL = sw.Signal("bell")


def hear(_):
    current_zone().state += 1


def listen_and_observe(zone):
    zone.state = 0
    BELL.subscribe(hear)
    zone.world.observe(repr)


def ring(zone):
    BELL.fire()
    return zone.state


def test_a_zone_that_moves_keeps_its_subscribers_and_warns_of_its_observers(caplog):
    with Zones(["west", "east"], listen_and_observe, catalog, workers=2) as zones:
        zones.move("west", 1)
        assert zones.map(ring) == {"west": 1, "east": 1}
    assert "observers are not saved" in caplog.text


def test_cleanup_that_travels_does_not_keep_the_zones_from_closing():
    with empty() as zones:
        for tree in ("homesick", "hurried"):
            zones.call("west", spawn, tree)
        zones.step(0.05)
    assert zones.outbox.take_all() == []


def test_a_zone_that_steps_itself_ends_the_zones():
    with empty() as zones, pytest.raises(RuntimeError, match=r"use zones.step\(\)"):
        zones.call("west", lambda zone: zone.world.step(1))


def test_an_error_of_the_setup_names_the_zone(engine):
    with pytest.raises(ZeroDivisionError) as caught:
        Zones(["west", "east"], divide, catalog, **engine)
    assert caught.value.__notes__ == ["in zone 'west'"]


@pytest.mark.parametrize("library", ["trio", "asyncio"])
def test_a_server_goes_on_while_the_zones_run(engine, library):
    async def talk(zones):
        for word in ("one", "two"):
            zones.post(echo, word)
            assert await zones.outbox.get() == word

    async def under_trio():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(zones.run)
            await talk(zones)
            nursery.cancel_scope.cancel()

    async def under_asyncio():
        task = asyncio.create_task(zones.run())
        await talk(zones)
        task.cancel()

    with empty(**engine) as zones:
        echo = zones.call("east", spawn, "echo")
        trio.run(under_trio) if library == "trio" else asyncio.run(under_asyncio())
        assert zones.now >= 0.3


def test_run_keeps_to_the_clock_and_does_its_work_in_a_thread():
    threads = set()

    async def serve():
        with empty() as zones:
            zones.call("west", lambda zone: zone.world.observe(lambda _: threads.add(threading.get_ident())))
            zones.call("west", spawn, "farewell")
            began = trio.current_time()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(zones.run)
                while (reached := zones.now) < 0.4:
                    assert reached <= trio.current_time() - began
                    await trio.sleep(0.01)
                assert reached <= trio.current_time() - began
                nursery.cancel_scope.cancel()

    trio.run(serve)
    assert threads and threading.get_ident() not in threads


@pytest.mark.parametrize(
    ("use", "fix"),
    [
        (lambda _: Zones("west", nothing, catalog), r'such as \["west", "east"\]'),
        (lambda _: Zones({"west"}, nothing, catalog), "in a list"),
        (lambda _: Zones(["a", "a"], nothing, catalog), "rename one"),
        (lambda _: Zones(["a"], nothing, catalog()), "a top-level function that gives it"),
        (lambda _: Zones(["a"], lambda zone: None, catalog, workers=1), "at the top of a module"),
        (lambda _: Zones(["a"], nothing, catalog, engine="dask"), '"processes" or "ray"'),
        (lambda _: Zones(["a"], nothing, catalog, engine="ray"), "workers=2"),
        (lambda _: current_zone(), "runs in a zone"),
        (lambda _: post("1/1", "hello"), r"zones.post\(\)"),
        (lambda zones: zones.call("eastt", nothing), "did you mean 'east'"),
        (lambda zones: zones.call("west", lambda zone: zone.world.agents), "send an agent's `id`"),
        (lambda zones: zones.call("west", lambda zone: travel("east").send(None)), "for a leaf"),
        (lambda zones: zones.call("west", lambda zone: post(zone.world.agents[0], 1)), r"post\(agent.id"),
        (lambda zones: zones.post("bob", "hello"), "not the `id` of an agent"),
        (lambda zones: zones.call("west", lambda zone: zone.outbox.put([threading.Lock()])), "nor pickled"),
        (lambda zones: zones.move("west", 1), "from 0 to 0"),
    ],
)
def test_wrong_use_gets_an_error_that_shows_the_fix(use, fix):
    with empty() as zones, pytest.raises((TypeError, ValueError, RuntimeError), match=fix):
        zones.call("west", spawn, "echo")
        use(zones)


def test_without_ray_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ImportError, match=r"\.\[ray\]"):
        empty(workers=2, engine="ray")


def test_a_save_of_zones_is_told_from_others_and_shown_by_the_command(tmp_path):
    with Zones(trade.TOWNS, trade.populate, trade.catalog, seed=1) as zones:
        zones.save(path := tmp_path / "zones.sav")
    with pytest.raises(SaveError, match=r"Zones.restore\(\)"):
        restore(sw.Scheduler(), path, trade.catalog())
    with pytest.raises(SaveError, match="cut short"):
        Zones.restore(io.BytesIO(path.read_bytes()[:-1]), trade.catalog)
    with pytest.raises(SaveError, match=r"list it in modules=|no tree"):
        Zones.restore(path, catalog)
    summary = json.loads(CliRunner().invoke(main, ["saves", str(path), "--json"]).stdout)
    assert {name: zone["agents"] for name, zone in summary["zones"].items()} == dict.fromkeys(trade.TOWNS, 9)
    assert "zone          south" in CliRunner().invoke(main, ["saves", str(path)]).stdout


SCRIPT = """\
import dataclasses, os, pathlib, sys
from sapwood import Action, sleep
from sapwood.saves import Catalog
from sapwood.zones import Zones, current_zone, travel

@dataclasses.dataclass
class Rider:
    laps: int = 0

async def ride(rider):
    count = lambda: rider.laps + 1
    while True:
        await travel("east" if current_zone().name == "west" else "west")
        rider.laps = count()

RIDE = Action(ride)

def setup(zone):
    zone.world.spawn(RIDE, Rider())

def catalog():
    return Catalog({"ride": RIDE}, modules=[__name__])

def riders(zone):
    return [agent.subject for agent in zone.world.agents]

def spin(zone, sign):
    sign.touch()
    while True:
        pass

def main(*then):
    if address := os.environ.get("CLUSTER"):
        import ray
        ray.init(address=address, logging_level="ERROR", log_to_driver=False)
    engine = "ray" if address else "processes"
    with Zones(["west", "east"], setup, catalog, workers=2, engine=engine) as zones:
        zones.step(1)
        zones.save("riders.sav")
        print(*[each.pid for each in zones.statistics().values()], flush=True)
        if then:
            zones.call("west", spin, pathlib.Path("spinning").absolute())
    with Zones.restore("riders.sav", catalog) as zones:
        zones.step(1)
        print(zones.map(riders))

"""


@pytest.fixture
def start(two_workers, request, tmp_path):
    """Starts the script, on each engine that has workers."""
    address = request.getfixturevalue("cluster").address if two_workers.get("engine") == "ray" else ""

    def start(ending, *arguments):
        (tmp_path / "game.py").write_text(SCRIPT + ending)
        return programs.enter_context(running(tmp_path, "game.py", *arguments, CLUSTER=address))

    with contextlib.ExitStack() as programs:
        yield start


GUARDED = "if __name__ == '__main__':\n    main(*sys.argv[1:])\n"


def test_a_game_that_is_one_script(start):
    out, err = start(GUARDED).communicate()
    assert (out.splitlines()[1:], err) == (["{'west': [Rider(laps=19)], 'east': [Rider(laps=19)]}"], "")


def test_a_script_without_its_guard_is_told_so(start):
    assert "beneath `if __name__" in start("main()\n").communicate()[1].splitlines()[-1]


@pytest.mark.skipif(not Path("/proc").exists(), reason="looks for processes in /proc")
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_no_worker_outlives_its_program(start, tmp_path, ending):
    program = start(GUARDED, "spin")
    pids = [*map(int, program.stdout.readline().split())]
    while not (tmp_path / "spinning").exists():
        assert program.poll() is None, program.stderr.read()
        time.sleep(0.05)
    os.killpg(program.pid, signal.SIGINT) if ending == "Ctrl-C" else program.kill()
    err = program.communicate()[1]
    assert len(pids) == 2 and all(map(is_gone, pids))
    assert err.count("Traceback") == (ending == "Ctrl-C")
