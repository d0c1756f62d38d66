"""An Action with restartable=False is never run twice for one entry."""

import threading

import attrs
import pytest

import sapwood as sw
from sapwood.saves import OutcomeUnknown, pack, unpack
from sapwood.xml import Registry, loads

from .support import carried_over, catalog_of, compiled


async def charge(log):
    """No save can continue this."""
    lock = threading.Lock()
    log.append("charge")
    await sw.sleep(2)
    return lock.locked()


async def transfer(log):
    log.append("charge")
    await sw.sleep(2)


def is_unknown(log):
    return isinstance(sw.current_agent().last_failure, OutcomeUnknown)


@attrs.frozen
class Locked(sw.Node):
    """No save can continue this either."""

    child: sw.Node

    async def run(self, ctx):
        with threading.Lock():
            return await ctx.run(self.child)


CHARGE, TRANSFER = sw.Action(charge, restartable=False), sw.Action(transfer, restartable=False)
ASK = sw.Sequence(sw.Condition(is_unknown), sw.Action(lambda log: log.append("unknown")))


def play(old, new=None, *, saves=(1,), more=()):
    stage = compiled()
    agent = stage.spawn(old, [])
    catalog = catalog_of(old, *more)
    for seconds in saves:
        stage.run(seconds)
        into = catalog_of(new or old, *more)
        stage, report = carried_over(stage, catalog, into, state=agent, strict=False)
        agent, catalog = report.state, into
    stage.run(30)
    stage.world.close()
    return agent.subject


def from_file(body):
    registry = Registry()
    registry.node(CHARGE, name="Charge")
    return loads(f'<root BTCPP_format="4"><BehaviorTree ID="Main">{body}</BehaviorTree></root>', registry)


ONCE = {
    "a Retry": sw.Retry(CHARGE, 3),
    "an endless Retry that waits": sw.Retry(sw.Sequence(sw.Wait(0.5), CHARGE), delay=1),
    "two of them": sw.Retry(sw.Retry(CHARGE, 2), 2),
    "a Repeater that stops at a success": sw.Repeater(CHARGE, 3, stop_on_success=True),
    "an endless one": sw.Repeater(CHARGE, stop_on_success=True),
    "a Retry above a branch": sw.Retry(sw.Parallel(CHARGE, sw.Wait(5)), 3),
    "a Retry in a file, with turns": from_file(
        '<Parallel><RetryUntilSuccessful num_attempts="3"><Charge/></RetryUntilSuccessful></Parallel>'
    ),
    "a node above restarts": Locked(TRANSFER),
    "above a branch": sw.Retry(Locked(sw.Parallel(sw.Wait(5), TRANSFER)), 3),
    "above an attached tree": Locked(sw.Dynamic(lambda log: TRANSFER)),
    "above an agent that it runs": Locked(sw.Action(lambda log: sw.Agent(TRANSFER, log).run())),
}


@pytest.mark.parametrize("name", ONCE)
@pytest.mark.parametrize("saves", [(1,), (1, 0)])
def test_the_call_is_not_made_again_and_the_tree_can_tell(name, saves):
    assert play(sw.Selector(ONCE[name], ASK), saves=saves, more=[TRANSFER]) == ["charge", "unknown"]


def test_nor_is_one_that_has_ended():
    assert play(Locked(sw.Sequence(TRANSFER, sw.Wait(5))), saves=[3]) == ["charge"]


@pytest.mark.parametrize(
    "tree", [sw.Sequence(sw.Wait(2), TRANSFER), sw.Parallel(sw.Sequence(sw.Wait(2), TRANSFER))]
)
def test_a_node_restarts_if_the_call_lies_ahead(tree):
    assert play(Locked(tree)) == ["charge"]


EDITS = {
    "a Parallel loses a child": (sw.Parallel(TRANSFER, sw.Wait(5)), sw.Parallel(TRANSFER), 1),
    "the node after it is gone": (sw.Sequence(TRANSFER, sw.Wait(5)), sw.Sequence(TRANSFER), 3),
    "it has a new parent": (sw.Sequence(TRANSFER), sw.Sequence(sw.Parallel(TRANSFER, sw.Wait(1))), 1),
}


@pytest.mark.parametrize("name", EDITS)
def test_nor_after_an_edit(name):
    old, new, at = EDITS[name]
    assert play(sw.Selector(old, ASK), sw.Selector(new, ASK), saves=[at]) == ["charge", "unknown"]


def test_a_retry_stays_given_up_through_another_save_and_so_does_the_reason():
    tree = sw.Selector(sw.Retry(sw.Selector(CHARGE, sw.Inverter(sw.Wait(5))), 3), ASK)
    assert play(tree, saves=(1, 2)) == ["charge", "unknown"]


def test_the_next_entry_is_retried_and_a_refusal_is_not_an_unknown_outcome():
    assert play(sw.Repeater(sw.Selector(sw.Retry(CHARGE, 2), ASK), 2)) == [
        "charge",
        "unknown",
        "charge",
        "charge",
    ]


def test_a_packed_agent_that_gives_up_its_slot_does_not_repeat_the_call():
    catalog = catalog_of(tree := sw.Reserve(TRANSFER, sw.Slots(1)))
    with sw.Scheduler(seed=1) as west, sw.Scheduler(seed=2) as east:
        holding, waiting = west.spawn(tree, []), west.spawn(tree, [])
        west.step(1)
        moved = [unpack(east, pack(each, catalog), catalog) for each in (waiting, holding)]
        east.step(9)
    assert [(each.subject, bool(each.status)) for each in moved] == [(["charge"], True), (["charge"], False)]
