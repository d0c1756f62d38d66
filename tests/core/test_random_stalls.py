"""A clock that stalls, and a world that catches up with it."""

import math

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sapwood as sw
from tests.core.host_io import io_kinds, wait_on_io
from tests.core.recipes import (
    CLOCK,
    SECONDS,
    TryFor,
    all_trees,
    arrange,
    build,
    delegate,
    happenings,
    only_livelocks,
    seconds,
)
from tests.hosts import LIVE_HOSTS, Npc, run_on

TICK = 0.125

stalls = st.lists(
    st.tuples(st.integers(0, SECONDS - 1), st.sampled_from([0.5, 1, 2.25, 4, 9])), min_size=1, max_size=3
)


def arrange_stalls(stage, stalls):
    """Gives a list that gets the length of each stall as it happens."""
    past = []

    def stall(length):
        stage.stall(length)
        past.append(length)

    for time, length in stalls:
        stage.at(time, lambda length=length: stall(length))
    return past


@pytest.mark.parametrize("host", LIVE_HOSTS)
@given(all_trees, all_trees, happenings, stalls)
def test_a_stall_changes_no_history_in_game_time(host, recipe, other_recipe, happenings, stalls):
    async def play(stage, stalls):
        npc = Npc(a=True)
        agent = stage.spawn(sw.Repeater(build(recipe)), npc)
        stage.spawn(build(other_recipe, "N"), npc)
        arrange(stage, agent, happenings, other_recipe)
        arrange_stalls(stage, stalls)
        await stage.play(SECONDS)
        return (
            [str(entry) for entry in stage.entries if entry.time <= SECONDS],
            [time for time in npc.notes if time <= SECONDS],
        )

    options = {"on_error": only_livelocks, **CLOCK}
    smooth = run_on("stepped", lambda stage: play(stage, []), **options)
    assert run_on(host, lambda stage: play(stage, stalls), **options) == smooth


def after(child, limit):
    return sw.StateMachine(
        sw.State("busy", sw.Transition("over", after=limit), tree=child),
        sw.State("over", result=sw.Status.FAILURE),
    )


DEADLINES = {
    "Timeout": sw.Timeout,
    "own scope": TryFor,
    "Wait on the left": lambda child, limit: sw.Race(sw.Wait(limit), child),
    "Wait on the right": lambda child, limit: sw.Race(child, sw.Wait(limit)),
    "after": after,
    "grace": lambda child, limit: sw.Timeout(sw.Ensure(sw.Wait(60), child, grace=limit), 0),
}
CARRIERS = {"same fiber": lambda child: child, "branch": sw.Parallel, "inner agent": delegate}


@attrs.frozen
class Layer:
    """A deadline, under which some game time passes before the next layer starts."""

    deadline: str
    limit: int
    delay: int
    carrier: str


layers = st.builds(
    Layer, st.sampled_from(list(DEADLINES)), st.integers(1, 5), seconds, st.sampled_from(list(CARRIERS))
)


def under_deadlines(tree, layers, ends):
    """Each deadline that can reach `tree` notes its game time in `ends` as it starts. Innermost first."""
    shielded = False
    for layer in layers:

        def note(npc, layer=layer, shielded=shielded):
            ends[id(layer)] = math.inf if shielded else sw.now() + layer.limit

        delay = [sw.Wait(layer.delay)] if layer.delay else []
        body = sw.Sequence(sw.Action(note), *delay, CARRIERS[layer.carrier](tree))
        tree = DEADLINES[layer.deadline](body, layer.limit)
        shielded = shielded or layer.deadline == "grace"
    return tree


@pytest.mark.parametrize("host", LIVE_HOSTS)
@given(st.lists(layers, min_size=1, max_size=3), io_kinds, st.integers(0, 2), stalls, st.booleans())
def test_a_deadline_gives_io_the_time_that_it_had_left(host, layers, kind, answers, stalls, traced):
    async def play(stage):
        async def call(npc):
            for duration in [0.5] * answers + [math.inf]:
                left, began = min(ends.values()) - sw.now(), stage.clock()
                try:
                    await wait_on_io(host, kind, duration)
                except BaseException:
                    cuts.append((left, stage.clock() - began, sum(past_stalls)))
                    raise

        ends, cuts = {}, []
        past_stalls = arrange_stalls(stage, stalls)
        agent = stage.spawn(sw.Repeater(under_deadlines(sw.Action(call), layers, ends), 4))
        if traced:
            agent.observe(lambda event: None)
        await stage.play(200)
        assert agent.status is sw.Status.SUCCESS
        return cuts

    for left, given_time, stalled in run_on(host, play, resolution=TICK):
        assert left <= given_time <= left + stalled
