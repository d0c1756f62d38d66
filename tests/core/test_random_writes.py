"""No leaf takes a step after the cause of its interrupt, whoever wrote the field."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import sapwood as sw
from tests.core.meddlers import Meddler, meddling_trees, setting, subscriptions, writing
from tests.core.recipes import CLOCK, SECONDS, only_livelocks
from tests.hosts import HOSTS, Npc, run_on

pytestmark = pytest.mark.usefixtures("quick_livelocks")


def meddle(host, recipes, subscriptions, traced):
    async def play(stage):
        npc = Npc(a=True)
        meddlers = [Meddler(stage, prefix) for prefix in "LN"]
        meddlers[0].subscribe(npc, subscriptions)
        for meddler, recipe in zip(meddlers, recipes, strict=True):
            agent = stage.spawn(sw.Repeater(meddler.make(recipe)), npc)
            if traced:
                agent.observe(lambda event: None)
        await stage.play(SECONDS)
        assert stage.world.now == SECONDS
        return meddlers

    return run_on(host, play, on_error=only_livelocks, **CLOCK)


def pairs(trees):
    return st.tuples(trees, trees)


@pytest.mark.parametrize("host", [host for host in HOSTS if host != "traced"])
@given(pairs(meddling_trees(writing, st.none())), subscriptions, st.booleans())
def test_writes_of_leaves_hooks_and_subscribers_stop_a_leaf_in_time(host, recipes, subscriptions, traced):
    assert [each.late_steps for each in meddle(host, recipes, subscriptions, traced)] == [[], []]


WRITING_GUARD = (
    "guarded",
    ("b", False, "every", ("set", "a", False)),
    ("steps", None, [("sleep", None)], True),
)
INNER_CONDITION_WRITES_THE_OUTER_FIELD = (
    ("guarded", ("a", True, "watch", None), WRITING_GUARD),
    ("steps", ("set", "a", True), [("b", None)], True),
)


@example("stepped", INNER_CONDITION_WRITES_THE_OUTER_FIELD, [])
@given(st.sampled_from(HOSTS), pairs(meddling_trees(writing, st.none() | setting)), subscriptions)
def test_writes_of_conditions_stop_a_leaf_in_time(host, recipes, subscriptions):
    assert [each.late_steps for each in meddle(host, recipes, subscriptions, traced=False)] == [[], []]


WAIT_FOR_B = ("steps", None, [("b", None)], True)
FALLBACK_UNDER_A_POLLED_GUARD = (
    ("guarded", ("a", True, "every", None), ("Selector", [("Timeout", WAIT_FOR_B, 1), WAIT_FOR_B])),
    ("steps", None, [("sleep", ("set", "a", False))], True),
)


@example("stepped", FALLBACK_UNDER_A_POLLED_GUARD)
@given(st.sampled_from(HOSTS), pairs(meddling_trees(writing, st.none())))
def test_no_leaf_starts_after_another_agent_has_caused_its_interrupt(host, recipes):
    assert [each.late_starts for each in meddle(host, recipes, [], traced=False)] == [[], []]
