import gc
import json
import weakref
from collections import defaultdict
from pathlib import Path

import pytest

from sapwood import Parallel, Repeater, Scheduler, Sequence, Wait
from sapwood.observe import ChromeTrace
from sapwood.testing import Stage, scripted
from tests.hosts import Npc, everywhere
from tests.observe.support import AWKWARD, flee_or_patrol


def read(path):
    """The slices of each (agent, track), with the rules of the format checked on the way."""
    names, stacks, tracks, latest = {}, defaultdict(list), defaultdict(list), defaultdict(int)
    for record in json.loads(path.read_text())["traceEvents"]:
        process, thread = record["pid"], record["tid"]
        if record["ph"] == "M":
            names[record["name"], thread] = record["args"]["name"]
            continue
        assert record["ts"] >= latest[thread]
        latest[thread] = record["ts"]
        if record["ph"] == "B":
            stacks[thread].append(record)
        elif record["ph"] == "E":
            start = stacks[thread].pop()
            track = tracks[names["process_name", process], names["thread_name", thread]]
            track.append((start["name"], start["ts"] / 1e6, record["ts"] / 1e6, *record["args"].values()))
    assert not any(stacks.values())
    return tracks


@everywhere
async def test_parallel_branches_have_tracks_of_their_own(stage, tmp_path):
    tree = Repeater(Parallel(scripted("Walk", 2), Sequence(scripted("Hum", 1))))
    with ChromeTrace(tmp_path / "t.json") as trace:
        stage.spawn(tree, name="bard").observe(trace)
        await stage.play(2.5)
    assert read(tmp_path / "t.json") == {
        ("bard", "tree"): [
            ("Parallel", 0, 2, "success"),
            ("Parallel", 2, 2.5, "unfinished"),
            ("Repeater", 0, 2.5, "unfinished"),
        ],
        ("bard", "Walk (0.0.0)"): [("Walk", 0, 2, "success"), ("Walk", 2, 2.5, "unfinished")],
        ("bard", "Sequence (0.0.1)"): [
            ("Hum", 0, 1, "success"),
            ("Sequence", 0, 1, "success"),
            ("Hum", 2, 2.5, "unfinished"),
            ("Sequence", 2, 2.5, "unfinished"),
        ],
    }


def test_an_ending_carries_its_cause_or_its_error(tmp_path):
    with ChromeTrace(tmp_path / "t.json") as trace, Scheduler(on_error=lambda *_: None) as world:
        world.observe(trace)
        world.spawn(flee_or_patrol(), npc := Npc(), name="guard")
        world.spawn(scripted(AWKWARD, 1, KeyError("map")), name=AWKWARD)
        world.step(3)
        npc.a = True
        world.step(9)
    tracks = read(tmp_path / "t.json")
    cause = ("condition became true", "Priority > danger", "Npc.a = True")
    assert tracks["guard", "tree"][0] == ("Patrol", 0, 3, "interrupt", *cause)
    assert tracks[AWKWARD, "tree"] == [(AWKWARD, 0, 1, "error", "KeyError('map')")]


def test_no_string_ends_in_a_backslash_which_perfetto_cannot_read(tmp_path):
    name = "C:\\maps\\"
    with ChromeTrace(tmp_path / "t.json") as trace, Scheduler() as world:
        world.spawn(Wait(1, name=name), name=name).observe(trace)
        world.step(1)
    assert read(tmp_path / "t.json") == {(name, "tree"): [(name, 0, 1, "success")]}
    assert '\\"' not in (tmp_path / "t.json").read_text()


def test_it_streams_and_keeps_few_finished_agents(tmp_path):
    path, tree, agents = tmp_path / "t.json", Wait(1), []
    with Scheduler() as world, ChromeTrace(path) as trace:
        world.observe(trace)
        for _ in range(500):
            agents.append(weakref.ref(world.spawn(tree)))
            world.step(1)
        gc.collect()
        assert path.stat().st_size > 50_000
        assert sum(agent() is not None for agent in agents) < 100
    assert len(read(path)) == 500


def test_a_closed_trace_lets_agents_go_on_untraced(tmp_path, caplog):
    with Stage(trace=False) as stage:
        with ChromeTrace(tmp_path / "t.json") as trace:
            stage.world.observe(trace)
        trace.close()
        agent = stage.spawn(Repeater(Wait(1)))
        stage.run(3)
        assert not agent._state.observers
    assert not read(tmp_path / "t.json") and not caplog.records


def test_an_ending_that_was_missed_does_not_confuse_the_next(tmp_path):
    with Scheduler() as world, ChromeTrace(tmp_path / "t.json") as trace:
        agent = world.spawn(Sequence(Wait(1), Wait(2)), name="a")
        agent.observe(trace)
        world.step(0.5)
        agent.unobserve(trace)
        world.step(1)
        agent.observe(trace)
        world.step(5)
    slices = read(tmp_path / "t.json")["a", "tree"]
    assert slices == [
        ("Wait(1)", 0, 1.5, "unfinished"),
        ("Wait(2)", 1.5, 3, "success"),
        ("Sequence", 0, 3, "success"),
    ]
    assert (tmp_path / "t.json").read_text().count("before the trace did") == 1


def test_a_bad_path_fails_at_once(tmp_path):
    with pytest.raises(FileNotFoundError):
        ChromeTrace(tmp_path / "missing" / "t.json")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_full_disk_is_raised_on_closing_and_disturbs_no_agent(caplog):
    with Stage() as stage, pytest.raises(OSError, match="No space"), ChromeTrace("/dev/full") as trace:
        agent = stage.spawn(Repeater(Wait(1), 500))
        agent.observe(trace)
        stage.run()
    assert agent.status and not caplog.records
