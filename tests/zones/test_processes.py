"""Workers as processes: signals, pauses, output, and programs that start or end in unusual ways."""

import os
import signal
import sys
import textwrap
import time

import pytest

from .processes import is_gone, running

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="signals process groups, and looks in /proc")

GAME = """\
import atexit, multiprocessing, os, pathlib, signal, sys, threading, time
from sapwood import Action, Timeout, Wait, sleep
from sapwood.saves import Catalog
from sapwood.zones import Zones, current_zone, travel

async def ride(laps):
    while True:
        await travel("east" if current_zone().name == "west" else "west")
        laps[0] += 1

RIDE, FILES = Timeout(Action(ride), 99), []

async def signal_the_group(number):
    await sleep(0.55)
    assert os.getpgrp() == os.getsid(0)
    os.killpg(0, number)
    time.sleep(0.1)

ALARM = Action(signal_the_group)

def spawn_alarm(zone, number):
    zone.world.spawn(ALARM, int(number))

def setup(zone):
    if zone.name == "west":
        zone.world.spawn(RIDE, [0])

def catalog():
    return Catalog({"ride": RIDE, "alarm": ALARM}, modules=[__name__])

def laps(zone):
    return sum(agent.subject[0] for agent in zone.world.agents)

def write(zone, path):
    print("printed")
    FILES.append(open(path, "w"))
    FILES[-1].write("written")

def wait_for(zone, name):
    print(os.getpid(), flush=True)
    while not os.path.exists(name):
        time.sleep(0.01)

def hold_the_interpreter(zone):
    print(os.getpid(), flush=True)
    sum(range(10**15))

def begin(workers=1, **options):
    return Zones(["west", "east"], setup, catalog, workers=workers, **options)

def play(zones):
    zones.step(1)
    print(sum(zones.map(laps).values()), "laps", flush=True)

def play_and_close(**options):
    with begin(**options) as zones:
        play(zones)

if __name__ == "__main__":
"""


def start(folder, main, **environment):
    (folder / "game.py").write_text(GAME + textwrap.indent(textwrap.dedent(main), "    "))
    return running(folder, "./game.py", PYTHONUNBUFFERED="", **environment)


def output_of(folder, main, **environment):
    with start(folder, main, **environment) as program:
        return program.communicate(timeout=60)


def test_signals_to_the_whole_group_leave_the_workers_to_the_program(tmp_path):
    main = """
        numbers = [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2]
        for number in numbers:
            signal.signal(number, lambda *_: None)

        def signal_all():
            assert os.getpgrp() == os.getpid()
            for number in numbers:
                os.killpg(0, number)

        def while_it_starts():
            while not multiprocessing.active_children():
                time.sleep(0.01)
            signal_all()

        threading.Thread(target=while_it_starts).start()
        with begin() as zones:
            signal_all()
            play(zones)
            zones.save("game.sav")
        with Zones.restore("game.sav", catalog) as zones:
            play(zones)
    """
    assert output_of(tmp_path, main) == ("9 laps\n19 laps\n", "")


@pytest.mark.parametrize(
    ("workers", "number", "handler"),
    [
        (1, "SIGTERM", "lambda *_: sys.exit()"),
        (0, "SIGTERM", 'lambda *_: (zones.save("game.sav"), zones.close(), sys.exit())'),
        pytest.param(1, "SIGINT", "signal.default_int_handler", marks=pytest.mark.long),
    ],
)
def test_a_handler_that_raises_or_saves_waits_for_the_end_of_the_exchange(tmp_path, workers, number, handler):
    main = f"""
        signal.signal(signal.{number}, {handler})
        with begin({workers}) as zones:
            zones.call("west", spawn_alarm, signal.{number})
            try:
                zones.step(5)
            except (SystemExit, KeyboardInterrupt):
                if not os.path.exists("game.sav"):
                    zones.save("game.sav")
        with Zones.restore("game.sav", catalog) as zones:
            print(zones.now)
            play(zones)
    """
    assert output_of(tmp_path, main) == ("0.6\n15 laps\n", "")


def test_a_worker_that_holds_the_interpreter_ends_with_a_program_that_sigterm_kills(tmp_path):
    with start(tmp_path, 'begin().call("west", hold_the_interpreter)') as program:
        pid = int(program.stdout.readline())
        os.killpg(program.pid, signal.SIGTERM)
        if not is_gone(pid):
            os.killpg(program.pid, signal.SIGKILL)
            pytest.fail("the worker has outlived the program")


@pytest.mark.long
def test_a_pause_of_the_whole_group_is_no_loss(tmp_path):
    main = """
        with begin(timeout=3) as zones:
            zones.call("west", wait_for, "sign")
            play(zones)
    """
    with start(tmp_path, main) as program:
        program.stdout.readline()
        os.killpg(program.pid, signal.SIGSTOP)
        time.sleep(3.2)
        os.killpg(program.pid, signal.SIGCONT)
        time.sleep(0.1)
        (tmp_path / "sign").touch()
        assert program.communicate() == ("9 laps\n", "")


@pytest.mark.parametrize("ending", ["zones.close()", pytest.param("pass", marks=pytest.mark.long)])
def test_what_a_worker_prints_and_writes_is_not_lost(tmp_path, ending):
    main = f"""
        zones = begin()
        zones.call("west", write, "log.txt")
        print("afterwards", flush=True)
        {ending}
    """
    assert output_of(tmp_path, main) == ("printed\nafterwards\n", "")
    assert (tmp_path / "log.txt").read_text() == "written"


def test_a_daemon_process_may_have_workers(tmp_path):
    main = """
        server = multiprocessing.get_context("fork").Process(target=play_and_close, daemon=True)
        server.start()
        server.join()
    """
    assert output_of(tmp_path, main) == ("9 laps\n", "")


def test_a_game_thread_outlives_the_main_one(tmp_path):
    main = """
        import trio

        async def under_trio():
            play_and_close(workers=0)

        def game():
            threading.main_thread().join()
            play_and_close()
            trio.run(under_trio)

        threading.Thread(target=game).start()
    """
    assert output_of(tmp_path, main) == ("9 laps\n9 laps\n", "")


def test_the_zones_are_there_for_a_handler_of_atexit(tmp_path):
    main = """
        atexit.register(lambda: (play(zones), zones.save("game.sav"), zones.close()))
        starter = threading.Thread(target=lambda: globals().update(zones=begin()))
        starter.start()
        starter.join()
    """
    assert output_of(tmp_path, main) == ("9 laps\n", "")
