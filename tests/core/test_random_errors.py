"""Whatever some agents raise, and however they spin, each is accounted for and the others do not notice."""

import asyncio

import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st

import sapwood as sw
from tests.core.awkward_errors import MAKERS, within
from tests.core.meddlers import Meddler, meddling_trees, writing
from tests.core.recipes import CLOCK, SECONDS, all_trees, build, classic_trees, fields, node, writes
from tests.hosts import HOSTS, Npc, run_on
from tests.sizes import examples

STEP = ("leaf", 0, [True], 0, None)

pytestmark = pytest.mark.usefixtures("quick_livelocks")
more_examples = examples(200)

hosts = st.sampled_from(HOSTS)
kinds = st.sampled_from(list(MAKERS))
raising = node("raise", kinds | st.lists(kinds, min_size=1, max_size=2).map(tuple), st.booleans())
deeds = st.integers(0, 2).flatmap(lambda draw: raising if draw == 0 else writing)
troubled_trees = st.lists(meddling_trees(deeds, deeds), min_size=1, max_size=2)
timed_writes = st.lists(st.tuples(st.integers(0, SECONDS - 1), writes), max_size=4)


class Troublemaker(Meddler):
    def __init__(self, stage):
        super().__init__(stage)
        self.raised = []
        self._shared = {}

    def do(self, deed, npc):
        match deed:
            case "raise", kind, shared:
                error = self._shared.setdefault(kind, make_error(kind)) if shared else make_error(kind)
                self.raised.append(error)
                raise error
        super().do(deed, npc)


def make_error(kind):
    if isinstance(kind, tuple):
        return BaseExceptionGroup("awkward", [MAKERS[each]() for each in kind])
    return MAKERS[kind]()


def is_cancellation(error):
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_cancellation, error.exceptions))
    return isinstance(error, trio.Cancelled | asyncio.CancelledError)


def spawn_livelock(stage, time):
    """Two agents that wake each other for ever."""
    ping, pong = sw.Signal(), sw.Signal()

    def echo(heard, answer):
        return sw.Repeater(sw.Sequence(sw.Action(lambda _: answer.fire()), sw.WaitForSignal(heard)))

    return [stage.spawn(echo(ping, pong), delay=time), stage.spawn(echo(pong, ping), delay=time)]


@more_examples
@given(hosts, troubled_trees, st.lists(st.tuples(fields, raising), max_size=1))
def test_every_agent_ends_with_a_status_an_error_or_a_cancel_that_was_asked_for(host, recipes, subscriptions):
    async def play(stage):
        npc, troublemaker = Npc(a=True), Troublemaker(stage)
        troublemaker.subscribe(npc, subscriptions)
        agents = [stage.spawn(troublemaker.make(recipe), npc) for recipe in recipes]
        await stage.play(SECONDS)
        assert stage.world.now == SECONDS
        for agent in agents:
            assert not agent.done or (agent.status is None) != (agent.error is None)
            agent.cancel()
        await stage.play(60)
        assert stage.world.agents == ()
        return agents, troublemaker.raised

    reports = []
    agents, raised = run_on(host, play, on_error=lambda *report: reports.append(report), **CLOCK)

    crashed = [agent for agent in agents if agent.error is not None]
    assert sorted(agent.number for agent, _ in reports) == [agent.number for agent in crashed]
    for agent, error in reports:
        if isinstance(agent.error, Exception):
            assert error is agent.error
        else:
            assert type(error) is RuntimeError and error.__cause__ is agent.error
        assert origins(within(agent.error)) & origins(raised) or is_livelock(agent.error)
    # A cancellation may be taken for that of an interrupt which is under way.
    assert crashed or all(map(is_cancellation, raised))


def origins(errors):
    return {id(each) for error in errors for each in (error, *getattr(error, "exceptions", ()))}


def is_livelock(error):
    return any(isinstance(each, sw.LivelockError) for each in within(error))


def bystanders_history(host, recipe, timed_writes, make_trouble=None):
    async def play(stage):
        npc = Npc(a=True)
        bystander = stage.spawn(sw.Repeater(build(recipe)), npc)
        for time, (field, value) in timed_writes:
            stage.write(time, npc, **{field: value})
        if make_trouble is not None:
            make_trouble(stage, npc)
        await stage.play(SECONDS)
        return stage.log_of(bystander), type(bystander.error), npc.notes[:]

    return run_on(host, play, on_error=lambda agent, error: None, **CLOCK)


@given(hosts, all_trees, timed_writes, troubled_trees)
def test_crashes_of_others_leave_a_bystanders_history_alone(host, recipe, timed_writes, others):
    def make_trouble(stage, npc):
        troublemaker, their_npc = Troublemaker(stage), Npc(a=True)
        for other in others:
            stage.spawn(sw.Repeater(troublemaker.make(other)), their_npc)

    alone = bystanders_history("stepped", recipe, timed_writes)
    assert bystanders_history(host, recipe, timed_writes, make_trouble) == alone


@given(hosts, classic_trees, timed_writes, fields, raising)
def test_a_subscriber_that_raises_leaves_a_bystanders_history_alone(host, recipe, timed_writes, field, deed):
    def make_trouble(stage, npc):
        Troublemaker(stage).subscribe(npc, [(field, deed)])

    listening = ("Sequence", [("signal", field), STEP, recipe])
    alone = bystanders_history("stepped", listening, timed_writes)
    assert bystanders_history(host, listening, timed_writes, make_trouble) == alone


@examples(20)
@given(hosts, all_trees, timed_writes, st.integers(0, SECONDS))
def test_a_livelock_ends_only_its_culprits(host, recipe, timed_writes, time):
    culprits = []

    def make_trouble(stage, npc):
        culprits.extend(spawn_livelock(stage, time))

    alone = bystanders_history("stepped", recipe, timed_writes)
    assert bystanders_history(host, recipe, timed_writes, make_trouble) == alone
    assert [type(culprit.error) for culprit in culprits] == [sw.LivelockError] * 2
