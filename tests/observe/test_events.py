"""The stream of events and `where()`, as a user of them sees them."""

import logging

from hypothesis import given
from hypothesis import strategies as st

from sapwood import (
    Action,
    Ensure,
    EventKind,
    Guard,
    Inverter,
    Parallel,
    Priority,
    Probability,
    Race,
    Repeater,
    Selector,
    Sequence,
    Signal,
    Timeout,
    Wait,
    next_frame,
)
from sapwood.observe import History, Profile
from sapwood.testing import Stage, scripted
from tests.hosts import LIVE_HOSTS, Npc, everywhere, is_a, on
from tests.observe.support import story
from tests.sizes import examples


def branches(below):
    children = st.lists(below, min_size=1, max_size=3)
    return st.one_of(
        st.builds(
            lambda kind, nodes: kind(*nodes),
            st.sampled_from([Sequence, Selector, Parallel, Race, Priority]),
            children,
        ),
        st.builds(Inverter, below),
        st.builds(Timeout, below, st.integers(1, 3)),
        st.builds(Ensure, below, leaves),
        st.builds(lambda node: Guard(node, when=is_a, watch="a"), below),
        st.builds(lambda one, other: Probability((1, one), (2, other)), below, below),
    )


leaves = st.builds(
    scripted, st.sampled_from("ABCD"), st.integers(0, 3), st.booleans(), cleanup=st.sampled_from([0, 0, 1])
)
trees = st.recursive(leaves, branches, max_leaves=7)


def play(tree, observers, since):
    """Two agents on one subject, of which the first is observed from `since` on."""
    with Stage(trace=False) as stage:
        npc, tree = Npc(), Repeater(Sequence(tree, Wait(0.5)))
        agent = stage.spawn(tree, npc)
        stage.spawn(tree, npc)
        for time in (1, 2, 4, 7):
            stage.at(time, lambda: setattr(npc, "a", not npc.a))
        places = []
        for time in range(10):
            if time == since:
                for observer in observers:
                    agent.observe(observer)
            stage.run(1)
            places.append([(each.position.id, each.waiting_for, each.until) for each in agent.where()])
    return stage.entries, places


@examples(120)
@given(trees, st.integers(0, 5))
def test_observing_changes_neither_the_order_nor_where_an_agent_is(tree, since):
    history = History(10_000)
    assert play(tree, [history, Profile()], since) == play(tree, [], None)

    running = set()
    for event in history.events():
        assert (event.position in running) is (event.kind is not EventKind.START)
        running ^= {event.position}
    assert not running
    explained = [event for explanation in history.interrupts() for event in explanation.ended]
    assert sorted(map(id, explained)) == sorted(id(event) for event in history.events() if event.cause)


@everywhere
async def test_tracing_a_running_agent_begins_with_its_next_pass(stage):
    tree = Repeater(Sequence(scripted("A", 1), scripted("B", 1)))
    agent, _ = stage.spawn(tree), stage.spawn(tree)
    events = []
    await stage.play(0.5)
    agent.observe(events.append)
    await stage.play(2.5)
    agent.unobserve(events.append)
    await stage.play(5)
    assert story(events).endswith("start:Sequence@2 start:A@2 success:A@3 start:B@3")
    assert {event.agent for event in events} == {agent}


@everywhere
async def test_an_untraced_agent_tells_each_path_and_what_it_waits_for(stage):
    bell = Signal("bell")

    async def listen(_):
        await bell.wait()

    async def steer(_):
        while True:
            await next_frame()

    agent = stage.spawn(Sequence(Wait(1), Parallel(Inverter(Wait(4)), Action(listen), Action(steer))))
    await stage.play(2)
    assert list(map(str, agent.where())) == [
        "Sequence > Parallel > Inverter > Wait(4): waiting for a timer until 5 s",
        "Sequence > Parallel > listen: waiting for signal bell",
        "Sequence > Parallel > steer: waiting for the next frame",
    ]
    agent.cancel()
    await stage.play(1)
    assert agent.where() == ()


@on("stepped", *LIVE_HOSTS)
async def test_an_error_is_an_event_of_every_node_that_it_leaves(stage):
    history, error = History(), KeyError("lost")
    stage.world._world.on_error = lambda agent, error: None
    stage.spawn(Sequence(scripted("A", 1, error))).observe(history)
    await stage.play(2)
    assert story(history.events()[2:]) == "error:A@1 error:Sequence@1"
    assert history.events()[-1].error is error


def test_a_broken_observer_is_detached_and_the_agent_goes_on(caplog):
    with Stage() as stage, caplog.at_level(logging.ERROR, "sapwood"):
        stage.spawn(Sequence(scripted("A", 1), scripted("B", 1))).observe(lambda event: 1 / 0)
        stage.run()
    assert stage.log == "+A@0 =A@1 +B@1 =B@2"
    assert len(caplog.records) == 1
