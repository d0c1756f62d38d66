"""Loaded trees on every host, in crowds, and among nodes that were built in Python."""

import functools
import gc
import inspect
import sys
import weakref

import pytest

from sapwood import Ensure, Repeater, Scheduler, Timeout
from sapwood.xml import Registry, blackboard, loads
from tests.sizes import quick_and_long

from ..hosts import HOSTS, run_on
from .random_trees import LOOPS, SEQUENTIAL, TICKING, Plot, TreeMaker, leaves
from .support import Run, Subject, document, standard_registry
from .test_nodes import SLOW, A, B, wrap
from .test_reactive import LONG, OK

COUNT = '<Script code="n += 1"/>'


async def play_random_trees(trees, stage):
    agents = []
    for seed in range(trees):
        text = TreeMaker(seed, SEQUENTIAL + LOOPS + TICKING * 2, feedback=True).file()
        agents.append(stage.spawn(loads(text, leaves()), Plot(seed)))
    await stage.play(12)
    return [(agent.status, list(agent.subject.log), dict(blackboard(agent))) for agent in agents]


@functools.cache
def story_on(host, trees):
    return run_on(host, functools.partial(play_random_trees, trees), frame=1)


@quick_and_long("trees", 15, 100)
@pytest.mark.parametrize("host", HOSTS[1:])
def test_every_host_tells_the_same_story(host, trees):
    assert story_on(host, trees) == story_on("stepped", trees)


def test_a_crowd_that_takes_many_turns_is_no_livelock():
    counting = wrap('Repeat num_cycles="100"', COUNT)
    tree = loads(document(wrap("Parallel", counting, counting)))
    with Scheduler() as world:
        agents = [world.spawn(tree) for _ in range(150)]
        for agent in agents:
            blackboard(agent)["n"] = 0
        world.step(0)
        assert {blackboard(agent)["n"] for agent in agents} == {200}


def test_an_endless_loop_over_an_instant_parallel_lets_time_pass():
    with Scheduler(frame=0.1) as world:
        agent = world.spawn(Repeater(loads(document(wrap("Parallel", wrap("AsyncSequence", COUNT, COUNT))))))
        blackboard(agent)["n"] = 0
        world.step(0.2)
        assert blackboard(agent)["n"] == 6


def test_a_paused_agent_reacts_when_it_is_resumed():
    run = Run(wrap("ReactiveSequence", OK, LONG), ok=True).step(1)
    run.agent.pause()
    run.board["ok"] = False
    run.step(2).agent.resume()
    assert run.step().story == "FAILURE long@0 halt long@3"


@pytest.mark.parametrize("outer", [wrap('Timeout msec="500"', wrap("Parallel", "<Careful/>")), "<Limited/>"])
def test_a_loaded_tree_can_be_the_cleanup_of_a_halted_one(outer):
    registry = standard_registry()
    cleanup = loads(document(wrap("Parallel", wrap("AsyncSequence", A, SLOW, B))), registry)
    careful = registry.node(Ensure(loads(document(LONG), registry), cleanup), name="Careful")
    registry.node(Timeout(careful, 0.5), name="Limited")
    assert Run(outer, registry=registry).step().story == "FAILURE long@0 halt long@0.5 a@0.5 slow@0.5 b@1.5"


def test_an_agent_that_was_cancelled_mid_tick_is_freed():
    tree = loads(document(wrap("Parallel", wrap("ReactiveSequence", A, LONG), SLOW)), standard_registry())
    with Scheduler() as world:
        agent = weakref.ref(world.spawn(tree, Subject()))
        world.step(0.5)
        agent().cancel()
        world.step(0)
        gc.collect()
        assert agent() is None


def test_a_scheduler_that_is_dropped_mid_tick_goes_quietly(monkeypatch):
    complaints = []
    monkeypatch.setattr(sys, "unraisablehook", complaints.append)
    world = Scheduler(frame=1)
    for seed in range(100):
        text = TreeMaker(seed, SEQUENTIAL + TICKING * 2, feedback=True).file()
        world.spawn(loads(text, leaves()), Plot(seed))
    world.step(1)
    assert world.agents
    del world
    gc.collect()
    assert [complaint.exc_value for complaint in complaints] == []


def test_plain_nodes_of_a_file_are_compiled_as_those_of_python_are():
    registry, depths = Registry(), []
    registry.action(lambda: depths.append(len(inspect.stack(0))), name="Look")
    nested = wrap(
        'Repeat num_cycles="1"', wrap("Fallback", wrap("Sequence", wrap("ForceSuccess", "<Look/>")))
    )
    with Scheduler() as world:
        for body in ("<Look/>", nested):
            world.spawn(loads(document(body), registry))
        world.step(0)
    assert depths == [depths[0]] * 2
