"""`sapwood demo --save` and `--resume`."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sapwood import Scheduler, Wait, open_scheduler
from sapwood._demo.match import CATALOG, Match
from sapwood._demo.play import Demo
from sapwood.saves import Catalog, restore, save

from .test_command import COMMAND, HISTORY, demo, history

# Made with `--agents 20 --seconds 6`. Never make it again: users keep their saves too.
KEPT_SAVE = Path(__file__).with_name("twenty_monsters.sav")
MODES = {"real time": [], "fast": ["--fast"]}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "match.sav"


def summary_of(*arguments):
    result = demo("--json", *arguments)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def history_in(summary):
    assert summary["restarts"] == 0
    return {key: summary[key] for key in HISTORY}


@pytest.mark.parametrize(
    ("agents", "seconds", "checksum"), [(1000, 12, "ee634defba5b55a3"), (300, 40, "5e740f40ea1e60d9")]
)
def test_a_checksum_is_the_same_in_every_release(agents, seconds, checksum):
    assert history("--fast", "--agents", agents, "--seconds", seconds)["checksum"] == checksum


def test_six_seconds_and_six_more_are_twelve_under_any_hash_seed(file):
    def play(hash_seed, *arguments):
        command = [*COMMAND, "--json", "--fast", "--seconds", "6", *arguments]
        return json.loads(subprocess.check_output(command, env={**os.environ, "PYTHONHASHSEED": hash_seed}))

    first = play("1", "--agents", "1000", "--seed", "7", "--save", file)
    second = play("2", "--resume", file)
    assert history_in(first) == history("--fast", "--agents", 1000, "--seed", 7, "--seconds", 6)
    assert history_in(second) == history("--fast", "--agents", 1000, "--seed", 7, "--seconds", 12)
    assert (second["agents"], second["seed"], second["resumed_at"]) == (1000, 7, 6)


@pytest.mark.long
def test_a_chain_of_saves_in_both_modes_follows_the_unbroken_match(file):
    summary_of("--agents", 500, "--seconds", 0.4, "--save", file)
    total = 0.4
    for mode, seconds in [
        *[("fast", 3.6), ("real time", 0.5), ("real time", 0.001)],
        *[("fast", 0.001), ("real time", 0.123), ("fast", 10)],
    ]:
        total += seconds
        summary = summary_of("--resume", file, "--save", file, "--seconds", seconds, *MODES[mode])
        assert history_in(summary) == history("--fast", "--agents", 500, "--seconds", round(total, 3))


@pytest.mark.parametrize("mode", MODES)
def test_monsters_that_are_due_at_the_last_instant_do_not_act(file, mode):
    """Every first leg that is as short as can be ends at 0.5 s, and these monsters sleep in the save."""
    unbroken = history("--fast", "--agents", 1000, "--seconds", 0.5)
    assert history("--fast", "--agents", 1000, "--seconds", 0.501)["doing"] != unbroken["doing"]
    summary_of("--fast", "--agents", 1000, "--seconds", 0.3, "--save", file)
    assert history_in(summary_of("--resume", file, "--seconds", 0.2, *MODES[mode])) == unbroken


def test_a_kept_save_is_resumed():
    summary = summary_of("--fast", "--resume", KEPT_SAVE, "--seconds", 6)
    assert (summary["checksum"], summary["restarts"]) == ("d9e5e1e8b8a24c02", 0)


def test_the_plain_summary_tells_which_part_was_played():
    output = demo("--fast", "--resume", KEPT_SAVE, "--seconds", 4).output
    assert "20 agents played 4 s" in output and "from 6 s to 10 s" in output and "restarts" in output
    assert "restarts" not in summary_of("--fast", "--agents", 1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("mode", MODES)
def test_ctrl_c_saves_the_monsters_and_not_the_referee(file, mode):
    command = [*COMMAND, "--agents", "200", "--seconds", "1e6", "--json", "--save", file, *MODES[mode]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "wake-ups/s" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            stopped_at = json.loads(process.communicate(timeout=60)[0])["seconds"]
        finally:
            process.kill()
    assert process.returncode == 130
    with Scheduler() as world:
        arena = restore(world, file, CATALOG).state
        assert [agent.subject for agent in world.agents] == arena.monsters
    resumed = summary_of("--fast", "--resume", file, "--seconds", 3)
    assert history_in(resumed) == history("--fast", "--agents", 200, "--seconds", round(stopped_at + 3, 3))


async def test_a_match_counts_its_time_from_its_own_start(autojump_clock):
    async with open_scheduler(seed=1) as world:
        autojump_clock.jump(0.003)
        match = Match(world, 20, 2)
        match.start()
        await match.referee.wait()
        match.stop()
        await world.settle()
        assert match.summary()["seconds"] == 2


@pytest.mark.parametrize("option", [("--agents", 10_000), ("--seed", 1)], ids=str)
def test_the_save_decides_the_monsters_and_the_seed(option):
    result = demo("--resume", KEPT_SAVE, *option)
    assert result.exit_code == 2
    assert f"leave out {option[0]}" in result.stderr


def test_a_trace_does_not_overwrite_the_save(file):
    file.write_bytes(KEPT_SAVE.read_bytes())
    assert demo("--resume", file, "--trace", file).exit_code == 2
    assert file.read_bytes() == KEPT_SAVE.read_bytes()


def save_another_game(file, agents):
    tree = Wait(1)
    with Scheduler() as world:
        for _ in range(agents):
            world.spawn(tree)
        save(world, file, Catalog({"waiter": tree}))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda file: None, "No such file"),
        (Path.mkdir, "match.sav"),
        (lambda file: file.write_bytes(KEPT_SAVE.read_bytes()[:-9]), "cut short"),
        (lambda file: file.write_text("a letter"), "not a sapwood save"),
        (lambda file: save_another_game(file, 1), "waiter"),
        (lambda file: save_another_game(file, 0), "not a save of the demo"),
    ],
    ids=["missing", "folder", "cut", "text", "another game", "an empty world"],
)
def test_a_bad_save_gets_one_line(file, mode, make, complaint):
    make(file)
    result = demo("--resume", file, *MODES[mode])
    assert result.exit_code == 1
    assert complaint in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("name", ["missing/match.sav", ".", "x" * 300], ids=["no folder", "folder", "long"])
def test_a_path_that_cannot_be_written_is_refused_before_the_match(tmp_path, monkeypatch, name):
    monkeypatch.setattr(Demo, "play_fast", lambda _: pytest.fail("the match was played"))
    result = demo("--fast", "--save", tmp_path / name)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: cannot write") and result.stderr.count("\n") == 1
    assert [*tmp_path.iterdir()] == []
