"""`sapwood demo --zones`."""

import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from functools import partial

import pytest

from sapwood._demo import in_zone, screens
from sapwood._demo.arena import FULL_HEALTH, Pack
from sapwood._demo.cluster import check_address
from sapwood._demo.crossing import ROVER
from sapwood._demo.strip import Rover
from sapwood._demo.zoned_match import ZonedMatch
from sapwood._demo.zoned_play import ZonedDemo
from sapwood.zones import Zones
from tests.sizes import ONE_CLUSTER

from .test_command import COMMAND, demo, terminal
from .test_saving import KEPT_SAVE, MODES, history_in, summary_of

MATCH = ("--zones", 4, "--agents", 400)


@pytest.fixture(scope="module")
def unbroken():
    return summary_of("--fast", *MATCH, "--seconds", 20)


def zones_of(agents, count):
    populate = partial(in_zone.populate, agents, 1, count)
    return Zones([str(number) for number in range(count)], populate, in_zone.make_catalog, seed=1)


def test_monsters_cross_and_fight_on_the_other_side(unbroken):
    assert 0 < unbroken["deeds"]["blows_abroad"] < unbroken["deeds"]["blows"]
    assert unbroken["deeds"]["crossings"] > 20
    assert (unbroken["agents"], sum(unbroken["doing"].values()), unbroken["restarts"]) == (400, 400, 0)


def test_a_lone_zone_has_no_abroad():
    deeds = summary_of("--fast", "--zones", 1, "--agents", 400)["deeds"]
    assert deeds["blows"] > deeds["blows_abroad"] == deeds["crossings"] == 0


@pytest.mark.parametrize("workers", [1, 3])
def test_any_number_of_workers_plays_one_history(unbroken, workers):
    summary = summary_of("--fast", *MATCH, "--seconds", 20, "--workers", workers)
    assert history_in(summary) == history_in(unbroken)
    assert {zone["worker"] for zone in summary["zones"]} == set(range(workers))


def test_the_checksum_depends_on_the_seed(unbroken):
    assert summary_of("--fast", *MATCH, "--seconds", 20, "--seed", 2)["checksum"] != unbroken["checksum"]


@pytest.mark.long
@ONE_CLUSTER
def test_ray_plays_the_same_history(unbroken):
    if importlib.util.find_spec("ray") is None:
        pytest.skip("needs the extra `ray`")
    from benchmarks.ray_cluster import loopback_cluster

    with loopback_cluster() as cluster:
        options = [*map(str, MATCH), "--seconds", "20", "--workers", "2", "--ray", cluster.address]
        # Ray's actors are no child processes, so this shows that the zones did not fall back on those.
        script = "import multiprocessing.process as p; del p.BaseProcess.start; " + COMMAND[2]
        output = subprocess.check_output([sys.executable, "-c", script, "demo", "--fast", "--json", *options])
    assert history_in(json.loads(output)) == history_in(unbroken)


def roll_call(zone):
    """The names, after a check that this zone's grids and packs hold just those who are here."""
    strip, rovers = zone.state, [agent.subject for agent in zone.world.agents]
    filed = {rover for grid in strip.living for rover in grid._cell_of}
    assert {rover for rover in rovers if rover.hp > 0} <= filed <= set(rovers)
    assert all(rover.arena is strip and rover.pack is strip.packs[rover.pack.den] for rover in filed)
    return [rover.name for rover in rovers]


def test_each_monster_is_always_in_one_zone():
    with zones_of(203, 5) as zones:
        at_first = zones.map(roll_call)
        assert sorted(map(len, at_first.values())) == [40, 40, 40, 40, 43]
        everyone = Counter({name: 1 for names in at_first.values() for name in names})
        for _ in range(150):
            zones.step(0.17)
            assert Counter(name for names in zones.map(roll_call).values() for name in names) == everyone
        assert zones.map(roll_call) != at_first


def test_one_that_is_hunted_as_it_crosses_gets_away_unharmed():
    def set_scene(zone):
        for agent in zone.world.agents:
            agent.cancel()
        strip, place = zone.state, complex(zone.state.east + 1, 10)
        common = {"arena": strip, "is_archer": True, "home": 0}
        runner = Rover(name="runner", pack=Pack(0, place + 30), origin=place, hp=77, **common)
        hunter = Rover(name="hunter", pack=Pack(1, place - 30), origin=place - 5, target=runner, **common)
        for rover in (hunter, runner):  # so the arrow is on the string before the runner sets out
            zone.world.spawn(ROVER, rover, name=rover.name)

    def health(zone):
        return {agent.name: agent.subject.hp for agent in zone.world.agents}

    with zones_of(1, 2) as zones:
        zones.call("1", lambda zone: [agent.cancel() for agent in zone.world.agents] and None)
        zones.call("0", set_scene)
        zones.step(1.7)
        assert zones.map(health) == {"0": {"hunter": FULL_HEALTH}, "1": {"runner": 77}}
        assert zones.call("0", in_zone.deeds)["shots"] == 0


@pytest.mark.long
def test_a_chain_of_saves_on_any_workers_follows_the_unbroken_match(unbroken, tmp_path):
    file = tmp_path / "match.sav"
    summary_of("--fast", *MATCH, "--seconds", 7.13, "--workers", 2, "--save", file)
    again = ("--zones", 4, "--resume", file, "--save", file)
    summary_of(*again, "--seconds", 0.62)  # in real time, and up to an exchange
    summary = summary_of(*again, "--fast", "--seconds", 12.25, "--workers", 1)
    assert history_in(summary) == history_in(unbroken)
    assert (summary["resumed_at"], summary["seed"], summary["wakeups"]) == (7.75, 1, unbroken["wakeups"])


def test_a_save_is_resumed_with_its_own_zones(tmp_path):
    summary_of("--fast", "--zones", 3, "--agents", 20, "--seconds", 1, "--save", file := tmp_path / "3.sav")
    for arguments, complaint in [
        ((file,), "was saved with --zones"),
        ((file, "--zones", 2), "was saved with --zones 3"),
        ((KEPT_SAVE, "--zones", 2), "was not saved with --zones"),
        ((tmp_path / "missing.sav", "--zones", 2), "No such file"),
    ]:
        result = demo("--fast", "--resume", *arguments)
        assert result.exit_code == 1
        assert complaint in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("mode", MODES)
def test_ctrl_c_ends_with_a_summary_and_a_save(tmp_path, mode):
    file, match = tmp_path / "match.sav", ["--zones", "2", "--agents", "50"]
    command = [*COMMAND, *match, "--workers", "2", "--seconds", "1e6", "--json", "--save", file, *MODES[mode]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            assert "wake-ups/s" in process.stderr.readline()
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does, so the workers get it too
            output, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in errors
    resumed = summary_of("--fast", "--zones", 2, "--resume", file, "--seconds", 1)
    seconds = json.loads(output)["seconds"] + 1
    assert history_in(resumed) == history_in(summary_of("--fast", *match, "--seconds", seconds))


@pytest.fixture
def without_ray(monkeypatch):
    """So that a check that fails to refuse an address cannot start a cluster."""
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--zones 0", "--zones"),
        ("--workers 2", "--workers needs --zones"),
        ("--ray auto", "--ray needs --zones"),
        ("--zones 2 --workers 3", "each worker needs a zone"),
        ("--zones 2 --inspect", "--inspect follows one world"),
        ("--zones 2 --trace trace.json", "--trace follows one world"),
        ("--zones 2 --ray auto", "--workers above 0"),
        ("--zones 2 --workers 1 --ray local", "starts no cluster"),
        ("--zones 2 --workers 1 --ray local://", "starts no cluster"),
        ("--zones 2 --workers 1 --ray=", "starts no cluster"),
    ],
)
def test_options_that_do_not_go_together_are_refused(without_ray, arguments, complaint):
    result = demo(*arguments.split())
    assert result.exit_code == 2
    assert complaint in result.stderr


def test_auto_is_refused_if_the_environment_makes_it_local(without_ray, monkeypatch):
    check_address("auto")
    monkeypatch.setenv("RAY_ADDRESS", "local")
    with pytest.raises(ValueError, match="'local' from RAY_ADDRESS"):
        check_address("auto")


def test_ray_without_its_extra_says_what_to_install(without_ray):
    result = demo("--zones", 2, "--workers", 2, "--ray", "auto")
    assert result.exit_code == 1
    assert "sapwood[ray]" in result.stderr


def test_a_pipe_gets_the_crossings_in_a_plain_summary():
    output = demo("--fast", "--zones", 7, "--agents", 1).output  # most zones are empty
    assert "1 agent in 7 zones played 15 s" in output
    assert "crossings" in output and "blows abroad" in output


def test_a_terminal_gets_the_borders_and_each_zone_s_load():
    console = terminal()
    ZonedDemo(agents=300, seconds=0.25, seed=1, zones=3, console=console).play(fast=False)
    shown = console.file.getvalue()
    assert "\x1b[97m│1" in shown and "\x1b[97m│2" in shown
    assert re.findall(r"(\d) \x1b\[0mw0 +\d+ +\d+%", shown) == ["0", "1", "2"]


@pytest.mark.parametrize("count", [1, 40])
def test_the_view_fits_any_terminal(count):
    with zones_of(200, count) as zones:
        match = ZonedMatch(zones, 10, 0, is_resumed=False)
        zones.step(3)
        for size in [(1, 1), (20, 3), (50, 5), (50, 9), (49, 30), (80, 21), (300, 90)]:
            console = terminal(*size)
            with screens.live_view(match, console, "") as update, console.capture() as capture:
                update()
            assert capture.get().count("\n") == size[1] - 1
