"""What events do not show: work between steps, guards that nothing watches, misspellings."""

import attrs
import pytest

from sapwood import (
    Cooldown,
    Dynamic,
    Guard,
    Node,
    Parallel,
    Priority,
    Scheduler,
    Selector,
    Sequence,
    Service,
    Timeout,
    Wait,
)
from sapwood.observe import History, Profile, explain
from tests.hosts import Npc, everywhere, is_a
from tests.observe.test_profile import Processor, by_label

ALARM = Guard(Wait(1), when=is_a, watch="a", name="alarm")
PATROL = Wait(10, name="patrol")


@attrs.frozen
class Reminder(Node):
    child: Node
    fn: object

    async def run(self, ctx):
        with ctx.scope() as scope:
            scope.call_after(1, self.fn)
            return await ctx.run(self.child)


@everywhere
async def test_a_profile_gives_each_callback_to_its_own_node(stage):
    cpu = Processor()

    def work(seconds):
        return lambda *_: setattr(cpu, "time", cpu.time + seconds)

    inner = Parallel(
        Reminder(Wait(2, name="nap"), work(100), name="remind"), Wait(9.5, name="rest"), name="both"
    )
    stage.spawn(Service(inner, work(1), every=1, name="look")).observe(profile := Profile(clock=cpu))
    await stage.play(20)
    assert by_label(profile, lambda record: (record.own_cpu, record.cpu)) == {
        "look": (10, 110),
        "both": (0, 100),
        "remind": (100, 100),
        "nap": (0, 0),
        "rest": (0, 0),
    }


def guard_lines(tree, a=True):
    with Scheduler() as world:
        agent = world.spawn(tree, npc := Npc())
        world.step(1)
        npc.a = a
        world.step(1)
        return [line.removeprefix("  guard   ") for line in explain(agent).splitlines() if "alarm" in line]


@pytest.mark.parametrize(
    ("tree", "why"),
    [
        (Priority(Cooldown(ALARM, 5), PATROL), "its own children; put the Cooldown beneath the guard"),
        (Priority(Timeout(Sequence(ALARM, Wait(1)), 5), PATROL), "it is beneath Timeout(5)"),
        (Priority(Priority(ALARM, name="reflexes"), Sequence(PATROL)), "it is beneath reflexes"),
        (Selector(ALARM, PATROL), "a Selector does not look back"),
    ],
)
def test_explain_says_why_a_true_guard_cannot_take_over(tree, why):
    (line,) = guard_lines(tree)
    assert line.startswith("alarm: true, but it cannot take over") and why in line
    assert guard_lines(tree, a=False) == []


def test_explain_passes_over_a_guard_whose_turn_has_not_come():
    assert guard_lines(Priority(PATROL, Cooldown(ALARM, 5))) == []


@pytest.mark.parametrize("whom", ["world", "agents"])
@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize(
    ("label", "ending"),
    [
        ("patorl", "did you mean 'patrol'?"),
        ("Wait", "did you mean 'Wait(99)' or 'Wait(1)'?"),
        ("zzz", "so far"),
    ],
)
def test_a_label_that_no_node_has_is_warned_of_once(caplog, whom, running, label, ending):
    with Scheduler() as world:
        agents = [world.spawn(Wait(99)), *(world.spawn(Priority(ALARM, PATROL), Npc()) for _ in range(3))]
        if running:
            world.step(1)
        for each in [world] if whom == "world" else agents:
            each.observe([].append, nodes=["alarm", label])
        world.step(1)
    (message,) = caplog.messages
    assert repr(label) in message and message.endswith(ending)


def test_a_label_is_not_suspected_while_its_tree_may_yet_be_spawned_or_attached(caplog):
    with Scheduler() as world:
        world.observe([].append, nodes=["patrol", "haul"])
        world.spawn(Dynamic(lambda _: None))
        world.spawn(PATROL)
        world.step(1)
    assert not caplog.messages


def test_why_warns_of_a_misspelt_label(caplog):
    with Scheduler() as world:
        world.spawn(Priority(ALARM, PATROL), Npc()).observe(history := History())
        world.step(1)
        assert history.why("patrol") is history.why("patorl") is None
    (message,) = caplog.messages
    assert message.endswith("did you mean 'patrol'?")
