"""Utility, Dynamic, and what Retry, Cooldown, ResumingSequence and StateMachine do for jobs."""

import dataclasses
import gc
import math
import weakref

import pytest

import sapwood as sw
from sapwood.testing import Stage, scripted
from tests.hosts import Npc, everywhere, is_a, is_b


@dataclasses.dataclass(eq=False)
class Villager:
    hunger: float = sw.watched(0.0)
    target: object = None


def hunger(villager):
    return villager.hunger


@everywhere
async def test_the_highest_score_runs_and_a_failure_falls_to_the_next(stage):
    no = {"seconds": 1, "result": False}
    scores = {"a": 1, "b": 3, "c": 0, "d": 3, "e": -1}
    agent = stage.spawn(sw.Utility(*((score, scripted(name, **no)) for name, score in scores.items())))
    await stage.play(9)
    assert (stage.log, agent.status) == ("+b@0 -b@1 +d@1 -d@2 +a@2 -a@3", sw.Status.FAILURE)


@everywhere
async def test_a_child_takes_over_only_with_a_lead_above_the_stickiness(stage):
    tree = sw.Utility((hunger, scripted("eat", 9)), (1, scripted("work", 9)), stickiness=0.5, watch="hunger")
    villager = stage.spawn(tree, Villager()).subject
    for time, value in enumerate([1.5, 1.6, 0.5, 0.4], 1):
        stage.write(time, villager, hunger=value)
    await stage.play(5)
    assert stage.log == "+work@0 xwork@2 +eat@2 xeat@4 +work@4"


@everywhere
async def test_a_failed_child_comes_back_after_its_score_has_been_zero(stage):
    tree = sw.Utility((hunger, scripted("eat", 1, False)), (1, scripted("work", 9)), watch="hunger")
    villager = stage.spawn(tree, Villager(2)).subject
    for time, value in [(2, 3), (3, 0), (4, 2)]:
        stage.write(time, villager, hunger=value)
    await stage.play(4.5)
    assert stage.log == "+eat@0 -eat@1 +work@1 xwork@4 +eat@4"


def test_children_that_switch_each_other_on_for_ever_get_an_error(quick_livelocks):
    def flip(name):
        return sw.Sequence(sw.Action(lambda npc: setattr(npc, "a", not npc.a), name=name), sw.Wait(9))

    with sw.Scheduler() as world, pytest.raises(sw.LivelockError):
        world.spawn(sw.Utility((is_a, flip("off")), (0.5, flip("on")), watch="a"), Npc())
        world.step(1)


@everywhere
async def test_a_dynamic_tree_keeps_its_state_and_its_guards(stage):
    jobs = {True: sw.Guard(sw.Cooldown(scripted("cast", 2), 3), when=is_a, watch="a"), False: None}
    tree = sw.Repeater(sw.Selector(sw.Dynamic(lambda npc: jobs[npc.b]), scripted("idle", 1)))
    npc = stage.spawn(tree, Npc(a=True, b=True)).subject
    stage.write(16.5, npc, a=False)
    await stage.play(17)
    casts = [entry for entry in stage.log.split() if "cast" in entry]
    assert " ".join(casts) == "+cast@0 =cast@2 +cast@5 =cast@7 +cast@10 =cast@12 +cast@15 xcast@16.5"


def test_paths_and_error_notes_go_on_into_a_dynamic_tree():
    job = sw.Sequence(sw.Wait(1), sw.Action(lambda _: 1 / 0, name="oops"), name="job")
    with Stage() as stage:
        agent = stage.spawn(sw.Dynamic(lambda _: job, name="work"))
        stage.run(0.5)
        assert agent.where()[0].position.path == "work > job > Wait(1)"
        with pytest.raises(ZeroDivisionError) as caught:
            stage.run(1)
    assert "work > job > oops" in caught.value.__notes__[0]


@pytest.mark.usefixtures("cheap_collections")
@pytest.mark.parametrize("leads_back", [False, True])
def test_trees_that_are_made_for_one_job_are_let_go(leads_back):
    alive = weakref.WeakSet()

    class Job:
        def __init__(self):
            alive.add(self)

        def finish(self, _):
            pass

    def next_job(_):
        tree = sw.ResumingSequence(sw.Wait(1), sw.Action((job := Job()).finish))
        job.tree = tree if leads_back else None
        return tree

    with sw.Scheduler() as world:
        world.spawn(sw.Repeater(sw.Dynamic(next_job)))
        world.step(2500)
        for _ in range(2):
            gc.collect()
            world.step(1)
        gc.collect()
        assert len(alive) < (1010 if leads_back else 10)


def test_a_tree_that_attaches_itself_for_ever_gets_an_error():
    tree = sw.Dynamic(lambda _: tree)
    with sw.Scheduler() as world, pytest.raises(ValueError, match="put a Repeater round"):
        world.spawn(tree)
        world.step(1)


@everywhere
async def test_retry_backs_off_and_does_not_wait_after_its_last_attempt(stage):
    retry = sw.Retry(scripted("call", result=False), 5, delay=1, backoff=2, max_delay=5)
    stage.spawn(sw.Selector(retry, scripted("give_up")))
    await stage.play(20)
    assert [entry.time for entry in stage.entries if entry.kind is sw.EventKind.START] == [0, 1, 3, 7, 12, 12]


def test_jitter_spreads_the_retries_of_a_crowd():
    with Stage() as stage:
        for _ in range(50):
            stage.spawn(sw.Retry(scripted("call", result=False), 2, delay=2, jitter=1))
        stage.run()
    times = {entry.time for entry in stage.entries} - {0}
    assert len(times) > 40 and 1 <= min(times) < 1.5 and 2.5 < max(times) <= 3


@everywhere
async def test_the_next_leaf_reads_why_an_action_failed(stage):
    def read(npc):
        npc.notes.append(repr(sw.current_agent().last_failure))

    def fetch(npc):
        return {1: True}[len(npc.notes)]

    tree = sw.Repeater(sw.Sequence(sw.ForceSuccess(sw.Action(fetch, fail_on=KeyError)), sw.Action(read)), 2)
    npc = stage.spawn(tree, Npc()).subject
    await stage.play(1)
    assert npc.notes == ["KeyError(0)", "None"]


@everywhere
async def test_an_action_that_is_interrupted_leaves_no_earlier_failure_behind(stage):
    stumble = sw.Action(lambda _: {}[0], fail_on=KeyError)
    agent = stage.spawn(
        sw.Selector(stumble, sw.Timeout(sw.Action(lambda _: sw.sleep(9), fail_on=OSError), 1))
    )
    await stage.play(2)
    assert (agent.done, agent.last_failure) == (True, None)


@everywhere
async def test_a_guard_takes_over_when_a_shared_cooldown_ends_or_is_cleared(stage):
    def spell(name):
        return sw.Cooldown(scripted(name, 1), 5, key="mana")

    idle = sw.Sequence(spell("frost"), scripted("idle", 99))
    tree = sw.Repeater(sw.Priority(sw.Guard(spell("fire"), when=is_a, watch="a"), idle, scripted("rest", 99)))
    agent = stage.spawn(tree, Npc())
    stage.write(2, agent.subject, a=True)
    stage.at(8, lambda: agent.clear_cooldown("mana"))
    await stage.play(8.5)
    assert stage.log == "+frost@0 =frost@1 +idle@1 xidle@6 +fire@6 =fire@7 +rest@7 xrest@8 +fire@8"


@pytest.mark.parametrize(("new_target", "again"), [([], "+walk@4"), (None, "+take@4")])
def test_a_resuming_sequence_starts_afresh_for_another_job(new_target, again):
    job = sw.ResumingSequence(scripted("walk", 2), scripted("take", 9), job=lambda villager: villager.target)
    with Stage() as stage:
        villager = stage.spawn(sw.Repeater(sw.Timeout(job, 4)), Villager(target=[])).subject
        if new_target is not None:
            stage.at(3, lambda: setattr(villager, "target", new_target))
        stage.run(4.5)
        assert stage.log.endswith(f"xtake@4 {again}")


@pytest.mark.parametrize(("field", "written", "state"), [(None, "", "two"), ("state", "three", "three")])
def test_a_machine_resumes_in_the_state_that_is_named_or_was_interrupted(field, written, state):
    machine = sw.StateMachine(
        sw.State("one", sw.Transition("two", after=1)),
        *(sw.State(name, tree=scripted(name, 99)) for name in ("two", "three")),
        field=field,
        resume=True,
    )
    away = sw.Action(lambda npc: setattr(npc, "state", written))
    with Stage() as stage:
        stage.spawn(sw.Repeater(sw.Selector(sw.Timeout(machine, 3), away)), Npc())
        stage.run(3.5)
        assert stage.log.endswith(f"+{state}@3")


@everywhere
async def test_a_transition_gets_each_payload_between_exit_and_enter(stage):
    def hook(word):
        return lambda npc, *payload: npc.notes.append((word, *payload))

    hit = sw.Transition("up", on=lambda npc: npc.hit, receive=hook("receive"))
    npc = stage.spawn(sw.StateMachine(sw.State("up", hit, enter=hook("in"), exit=hook("out"))), Npc()).subject
    stage.at(1, lambda: [npc.hit.fire(5), npc.hit.fire(7)])
    await stage.play(2)
    assert npc.notes == [("in",), ("out",), ("receive", 5), ("in",), ("out",), ("receive", 7), ("in",)]


@everywhere
async def test_sleep_until_is_not_put_off_by_a_pause_but_the_clock_is(stage):
    async def wake(npc):
        for time in (5, 1, 7):
            await sw.sleep_until(time)
            npc.notes.append((sw.now(), sw.current_agent().clock))

    agent = stage.spawn(sw.Action(wake), Npc())
    for time, method in [(1, agent.pause), (3, agent.resume), (6, agent.pause), (9, agent.resume)]:
        stage.at(time, method)
    await stage.play(10)
    assert agent.subject.notes == [(5, 3), (5.001, 3.001), (9, 4)]


LEAF = scripted("leaf", 1)


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (lambda: sw.Utility(LEAF), r"a pair \(score, child\)"),
        (lambda: sw.Utility((LEAF, 1)), r"a pair \(score, child\)"),
        (lambda: sw.Utility(("high", LEAF)), "a number or a function"),
        (lambda: sw.Utility((1, is_b)), r"Action\(is_b\)"),
        (lambda: sw.Utility((lambda _: None, LEAF)), "give 0 for a child"),
        (lambda: sw.Utility((lambda _: math.nan, LEAF)), "must give a number"),
        (lambda: sw.Dynamic(lambda _: is_b), r"Action\(is_b\)"),
        (lambda: sw.Retry(LEAF, backoff=2), "as delay=0.5"),
        (lambda: sw.Retry(LEAF, delay=1, backoff=0.5), "1 or more"),
        (lambda: sw.Cooldown(LEAF, 1, key=[]), "hashable"),
        (lambda: sw.Cooldown(LEAF, 1, key=is_b), "a fixed, hashable value"),
        (lambda: type("Bag", (), {"coins": sw.watched([])})().coins, r"watched\(factory=list\)"),
        (lambda: sw.changed(Villager(), "inbox"), r"current_agent\(\).inbox"),
        (lambda: sw.Transition("x", after=1, receive=print), "give it on="),
        (lambda: sw.Action(lambda _: sw.sleep_until("noon")), r"such as now\(\)"),
        (lambda: sw.Reserve(LEAF, 3), r"Slots\(3\)"),
        (lambda: sw.Reserve(LEAF, lambda _: None), "test that in a Condition"),
        (lambda: sw.Receive(sw.Signal(), receive=print), r"Mailbox\(\)"),
        (lambda: sw.WaitForSignal(sw.Mailbox()), "use Receive"),
        (lambda: sw.Slots(1).__enter__(), "async with"),
        (lambda: sw.Slots(0), "number of Slots"),
    ],
)
def test_wrong_use_gets_an_error_that_shows_the_fix(make, fix):
    with sw.Scheduler() as world, pytest.raises((TypeError, ValueError), match=fix):
        world.spawn(make())
        world.step(1)
