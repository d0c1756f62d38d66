"""Every interrupt of a leaf's I/O lands, at its time: the history is that of a leaf that sleeps instead."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sapwood as sw
from sapwood.testing import scripted
from tests.core.host_io import io_kinds, wait_on_io
from tests.core.recipes import SECONDS, Builder, fields, looks, node
from tests.hosts import LIVE_HOSTS, Npc, run_on

TICK = 2**-20  # exact as a float, and fine enough to give each completion an instant of its own

limits = node("about", st.integers(1, 3))
durations = st.sampled_from([math.inf, math.inf, 0, 1, 2])
io_leaves = node("io", io_kinds, durations, st.none() | st.tuples(io_kinds, durations, limits))


def interrupters(child):
    guard = node("Guard", child, fields, looks)
    return st.one_of(
        node("Timeout", child, limits),
        node("TryFor", child, limits),
        guard,
        node("Unless", child, fields, looks),
        node("Priority", st.tuples(guard, child).map(list)),
        node("Race", st.tuples(child, node("Wait", limits)).map(list)),
        node("FirstOf", node("Wait", limits), child),
        node("Machine", child, child),
        node("Timeout", node("Ensure", child, child, limits), limits),
    )


def branches(child):
    return st.one_of(
        interrupters(child),
        st.tuples(st.sampled_from(["Sequence", "Selector", "Race"]), st.lists(child, min_size=2, max_size=2)),
        node("Repeater", child, st.none(), st.just(False), st.just(False)),
        node("Delegate", child),
    )


io_trees = interrupters(st.recursive(io_leaves, branches, max_leaves=4))
flips = st.lists(st.sampled_from(["a", "b", None]), min_size=SECONDS, max_size=SECONDS)


class IoBuilder(Builder):
    def __init__(self, host):
        super().__init__()
        self.host = host
        self.offsets = random.Random(0)

    def untied(self, part):
        """The order of deadlines that fall at one instant is promised only for waits on sapwood."""
        match part:
            case "about", seconds:
                return seconds + self.offsets.randrange(1, 2**14) * TICK
        return part

    def make(self, recipe):
        recipe = tuple(map(self.untied, recipe))
        match recipe:
            case "io", kind, seconds, cleanup:
                return self.io_leaf(kind, seconds, cleanup and tuple(map(self.untied, cleanup)))
            case "Wait", seconds:
                return sw.Wait(seconds)
        return super().make(recipe)

    def io_leaf(self, kind, seconds, cleanup):
        name = self.next_name()
        jitter = random.Random(name)

        async def wait(kind, seconds):
            await wait_on_io(self.host, kind, seconds + jitter.randrange(2**17, 2**19) * TICK)
            await sw.sleep(TICK)  # completed I/O may give its result; the interrupt then lands here

        async def work(npc):
            try:
                await wait(kind, seconds)
            except BaseException:
                if cleanup is not None:
                    cleanup_kind, cleanup_seconds, grace = cleanup
                    with sw.shield(grace):
                        await wait(cleanup_kind, cleanup_seconds)
                raise

        return scripted(name, effect=work)


@pytest.mark.parametrize("host", LIVE_HOSTS)
@given(io_trees, flips, st.booleans())
def test_io_is_interrupted_just_as_a_sleep_is(host, recipe, flips, traced):
    async def play(stage):
        npc = Npc(a=True)
        agent = stage.spawn(sw.Repeater(IoBuilder(stage.host).make(recipe)), npc)
        if traced:
            agent.observe(lambda event: None)
        for time, field in enumerate(flips):
            if field is not None:
                stage.at(time + 0.0625, lambda field=field: setattr(npc, field, not getattr(npc, field)))
        await stage.play(SECONDS + 0.03125)
        agent.cancel()
        await stage.play(60)
        assert agent.done
        # The event loop decides in which order the branches of one instant hear of their interrupts.
        return [str(entry) for entry in sorted(stage.entries, key=lambda entry: (entry.time, entry.leaf))]

    clock = {"resolution": TICK, "frame": 1}
    assert run_on(host, play, **clock) == run_on("stepped", play, **clock)
