"""Trees as values, the refusal of wrong ones, and the contract for users' own nodes."""

import copy
import math
import pickle

import attrs
import pytest

from sapwood import (
    Action,
    Agent,
    Condition,
    Cooldown,
    Guard,
    Inverter,
    Node,
    Parallel,
    Position,
    Probability,
    Race,
    Repeater,
    Retry,
    Selector,
    Sequence,
    Service,
    State,
    StateMachine,
    Status,
    Timeout,
    Transition,
    Wait,
    WaitForSignal,
)  # fmt: skip
from sapwood.testing import Stage, scripted
from tests.hosts import everywhere, is_a

LEAF = Wait(1)


async def attack(_):
    pass


def generator(_):
    yield


@pytest.mark.parametrize(
    ("build", "kind", "text"),
    [
        (lambda: Sequence(LEAF, attack), TypeError, r"child 2 of Sequence.*Action\(attack\)"),
        (lambda: Inverter(attack), TypeError, r"Action\(attack\)"),
        (lambda: Agent(attack), TypeError, r"Action\(attack\)"),
        (lambda: Selector([LEAF, LEAF]), TypeError, "star"),
        (lambda: Sequence(Sequence), TypeError, r"Sequence\(...\)"),
        (lambda: Action(attack(None)), TypeError, "write attack, not"),
        (lambda: Action(generator), TypeError, "async def"),
        (lambda: Action(attack, fail_on=KeyboardInterrupt), TypeError, "subclasses of Exception"),
        (lambda: Condition(True), TypeError, "must be a function"),
        (lambda: Parallel(LEAF, min_success=2), ValueError, "lower it"),
        (lambda: Parallel(LEAF, min_failure=0), ValueError, "at least 1"),
        (lambda: Probability((-1, LEAF), (2, LEAF)), ValueError, "weight 1 .* zero or more"),
        (lambda: Probability((math.nan, LEAF)), ValueError, "zero or more"),
        (lambda: Probability((0, LEAF), (0, LEAF)), ValueError, "above zero"),
        (lambda: Probability((math.inf, LEAF)), ValueError, "finite"),
        (lambda: Probability(), ValueError, "at least one child"),
        (lambda: Probability((LEAF, 1)), TypeError, r"\(weight, child\)"),
        (lambda: Wait(-1), ValueError, "zero or more"),
        (lambda: Wait("1"), TypeError, "must be a number"),
        (lambda: Timeout(LEAF, math.nan), ValueError, "zero or more"),
        (lambda: Cooldown(5, LEAF), TypeError, "the child comes before any number"),
        (lambda: Repeater(LEAF, -2), ValueError, "for ever"),
        (lambda: Retry(LEAF, 1.5), TypeError, "whole number"),
        (lambda: Guard(LEAF, when=attack), TypeError, "plain `def`"),
        (lambda: Guard(LEAF, when=is_a, every=0), ValueError, "above zero"),
        (lambda: Guard(LEAF, when=is_a, watch=3), TypeError, "watch= takes"),
        (lambda: Race(), ValueError, "at least one"),
        (lambda: Service(LEAF, is_a, every=1, jitter=2), ValueError, "jitter"),
        (lambda: WaitForSignal(["a", "b"]), TypeError, "Race"),
        (lambda: Sequence(name=1), TypeError, "string"),
        (lambda: StateMachine(), ValueError, "at least one state"),
        (lambda: StateMachine(LEAF), TypeError, "tree="),
        (lambda: StateMachine(State("a"), State("a")), ValueError, "rename"),
        (lambda: StateMachine(State("idle", Transition("idel", after=1))), ValueError, "did you mean 'idle'"),
        (lambda: State("a", LEAF), TypeError, "tree="),
        (lambda: State("a", Transition("a", on=Status.FAILURE)), ValueError, "needs tree="),
        (lambda: Transition("a"), ValueError, "no cause"),
    ],
)
def test_a_wrong_tree_is_refused_with_the_fix(build, kind, text):
    with pytest.raises(kind, match=text):
        build()


def test_a_tree_that_unfolds_without_bounds_is_refused():
    tree = LEAF
    with pytest.raises(ValueError, match="1,000,000"):
        for _ in range(40):
            tree = Sequence(tree, tree)


def sample():
    hunt = Sequence(Condition(is_a), Timeout(Action(attack), 2.5), name="hunt\x1b[2J")
    return Repeater(Selector(hunt, Probability((3, LEAF), (1, LEAF))))


def test_a_tree_prints():
    assert str(sample()).splitlines() == [
        "Repeater",
        "└── Selector",
        "    ├── Sequence hunt\\x1b[2J",
        "    │   ├── Condition is_a",
        "    │   └── Timeout(2.5)",
        "    │       └── Action attack",
        "    └── Probability(3 : 1)",
        "        ├── Wait(1)",
        "        └── Wait(1)",
    ]


def test_a_tree_is_a_frozen_value_also_after_it_has_run():
    tree = sample()
    ids = [position.id for position in Position.of(tree)]
    assert ids[-3:] == ["0.0.1", "0.0.1.0", "0.0.1.1"]
    assert tree == sample() == copy.deepcopy(tree) == pickle.loads(pickle.dumps(tree))
    assert hash(tree) == hash(sample())
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        tree.times = 3


@attrs.frozen
class TakeTurns(Node):
    children: tuple

    async def run(self, ctx):
        turns = ctx.state(list)
        turns.append(None)
        return await ctx.run(self.children[(len(turns) - 1) % len(self.children)])


@everywhere
async def test_state_is_kept_for_each_agent_at_each_position(stage):
    turns = TakeTurns((scripted("A"), scripted("B")))
    tree = Repeater(Sequence(turns, turns), 2)
    agents = [stage.spawn(tree), stage.spawn(tree)]
    await stage.play(0)
    assert {stage.log_of(agent) for agent in agents} == {"+A@0 =A@0 +A@0 =A@0 +B@0 =B@0 +B@0 =B@0"}


@attrs.frozen
class Staggered(Node):
    first: Node
    second: Node

    async def run(self, ctx):
        async with ctx.group() as group:
            background = group.start(self.first)
            status = await ctx.run(self.second)
            background.interrupt()
            await group.wait()
            assert (background.done, background.status) == (True, None)
        return status


@everywhere
async def test_a_users_node_runs_children_side_by_side(stage):
    agent = stage.spawn(Staggered(scripted("A", 9, cleanup=1), scripted("B", 1)))
    await stage.play(2)
    assert (stage.log, agent.status) == ("+B@0 +A@0 =B@1 xA@2", Status.SUCCESS)


@pytest.mark.parametrize("trace", [False, True])
def test_faults_in_a_users_node_are_explained(trace):
    @attrs.frozen
    class NoRun(Node):
        pass

    @attrs.frozen
    class NoResult(Node):
        async def run(self, ctx):
            pass

    @attrs.frozen
    class Stranger(Node):
        async def run(self, ctx):
            return await ctx.run(LEAF)

    with pytest.raises(TypeError, match="async def run"):
        NoRun()
    for node, text in ((NoResult(), "must return Status"), (Stranger(), "not a child")):
        with Stage(trace=trace) as stage, pytest.raises((TypeError, ValueError), match=text):
            stage.spawn(node)
            stage.run()


def test_a_node_may_keep_a_table_of_children_that_repeat():
    @attrs.frozen
    class Switch(Node):
        cases: tuple
        table: dict = attrs.field(init=False, default=attrs.Factory(lambda s: dict(s.cases), takes_self=True))

        async def run(self, ctx):
            return await ctx.run(self.table[ctx.subject])

    with Stage() as stage:
        agent = stage.spawn(Switch((("a", LEAF), ("b", LEAF))), "b")
        stage.run()
    assert agent.status is Status.SUCCESS
