import functools
import math
from collections import Counter
from types import SimpleNamespace

import numpy
import pytest

from sapwood import (
    Action,
    Condition,
    Cooldown,
    Ensure,
    ForceFailure,
    ForceSuccess,
    Guard,
    Inverter,
    Parallel,
    Priority,
    Probability,
    Race,
    RandomSelector,
    Repeater,
    ResumingSequence,
    Retry,
    Selector,
    Sequence,
    Service,
    State,
    StateMachine,
    Status,
    Timeout,
    Uninterruptible,
    Wait,
    WaitForSignal,
    WaitUntil,
    now,
    sleep,
)  # fmt: skip
from sapwood.testing import scripted
from tests.hosts import Npc, everywhere, is_a, is_b, on, run_on

compiled_and_walked = on("stepped", "traced")
YES, NO = Sequence(), Selector()


def ok(name, seconds=0):
    return scripted(name, seconds)


def bad(name, seconds=0):
    return scripted(name, seconds, False)


def raising(error):
    def leaf(_):
        raise error

    return leaf


@pytest.mark.parametrize(
    ("tree", "succeeds", "log"),
    [
        (YES, True, ""),
        (NO, False, ""),
        (Parallel(), True, ""),
        (Priority(), False, ""),
        (Sequence(ok("A", 1), bad("B"), ok("C")), False, "+A@0 =A@1 +B@1 -B@1"),
        (Selector(bad("A", 1), ok("B"), ok("C")), True, "+A@0 -A@1 +B@1 =B@1"),
        (Inverter(YES), False, ""),
        (ForceSuccess(NO), True, ""),
        (ForceFailure(YES), False, ""),
        (Repeater(bad("A", 1), 2), True, "+A@0 -A@1 +A@1 -A@2"),
        (Repeater(bad("A"), 0), True, ""),
        (Repeater(scripted("A", 1, [True, False]), -1, stop_on_failure=True), False, "+A@0 =A@1 +A@1 -A@2"),
        (Repeater(scripted("A", 0, [False, True]), stop_on_success=True), True, "+A@0 -A@0 +A@0.05 =A@0.05"),
        (Retry(bad("A"), 2), False, "+A@0 -A@0 +A@0 -A@0"),
        (Timeout(ok("A", 2), 2), True, "+A@0 =A@2"),
        (Timeout(Sequence(ok("A", 2), ok("B", 1)), 2), False, "+A@0 =A@2 +B@2 xB@2"),
        (Timeout(ok("A", 2), math.inf), True, "+A@0 =A@2"),
        (Timeout(Uninterruptible(Sequence(ok("A", 2), ok("B", 1))), 1), False, "+A@0 =A@2 +B@2 =B@3"),
        (Timeout(Sequence(Uninterruptible(ok("A", 2)), ok("B")), 1), False, "+A@0 =A@2"),
        (Timeout(Ensure(ok("A", 9), ok("B", 9), grace=2), 1), False, "+A@0 xA@1 +B@1 xB@3"),
        (Ensure(ok("A"), bad("B", 3), grace=2), True, "+A@0 =A@0 +B@0 -B@3"),
        (Parallel(bad("A", 1), ok("B", 1), min_success=1, min_failure=1), True, "+A@0 +B@0 -A@1 =B@1"),
        (Parallel(bad("A", 1), ok("B", 2), min_success=1, min_failure=1), False, "+A@0 +B@0 -A@1 xB@1"),
        (Parallel(bad("A", 1), ok("B", 2), min_success=1), True, "+A@0 +B@0 -A@1 =B@2"),
        (Parallel(bad("A"), ok("B", 2)), False, "+A@0 -A@0 +B@0 xB@0"),
        (Race(ok("A", 2), bad("B", 1)), False, "+A@0 +B@0 -B@1 xA@1"),
        (Race(ok("A", 1), bad("B", 1)), True, "+A@0 +B@0 =A@1 -B@1"),
        (Repeater(ResumingSequence(ok("A"), bad("B")), 2), True, "+A@0 =A@0 +B@0 -B@0 +A@0 =A@0 +B@0 -B@0"),
        (Repeater(Cooldown(scripted("A", 0, [False, True]), 1), 3), True, "+A@0 -A@0 +A@0 =A@0"),
        (Action(lambda _: numpy.bool_(False)), False, ""),
        (Action(lambda _: Status.FAILURE), False, ""),
        (Action(functools.partial(lambda seconds, _: sleep(seconds), 1)), True, ""),
        (Action(raising(KeyError()), precondition=lambda _: []), False, ""),
        (Action(lambda _: None, precondition=lambda _: sleep(1)), False, ""),
        (Action(raising(TimeoutError()), fail_on=OSError), False, ""),
        (Condition(lambda _: "text"), True, ""),
        (Condition(lambda _: None), False, ""),
    ],
    ids=lambda value: getattr(value, "label", None),
)
@everywhere
async def test_results(stage, tree, succeeds, log):
    agent = stage.spawn(tree)
    await stage.play(9)
    assert agent.status is Status(succeeds)
    assert stage.log == log


async def forgets_to_await(_):
    return sleep(1)


@pytest.mark.parametrize(
    ("tree", "kind", "text"),
    [
        (Action(lambda _: 0), TypeError, "use a Condition"),
        (Action(forgets_to_await), TypeError, "await it"),
        (Condition(forgets_to_await), TypeError, "gave an awaitable"),
        (Action(raising(KeyError("bug")), fail_on=OSError), KeyError, "bug"),
        (Wait(lambda _: -1), ValueError, "Wait's `seconds` must be zero or more"),
        (Timeout(YES, lambda _: math.nan), ValueError, "zero or more"),
        (Action(lambda _: sleep(math.nan)), ValueError, "zero or more"),
        (Action(lambda _: sleep("1")), TypeError, "must be a number"),
        (Probability((lambda _: 0, YES)), ValueError, "above zero"),
        (StateMachine(State("idle"), field="mood"), TypeError, "mood: str = sapwood.watched"),
        (Guard(YES, when=lambda _: sleep(1)), TypeError, "gave an awaitable"),
        (Guard(Wait(1), when=id, watch="notes"), TypeError, r"notes: ... = sapwood.watched\(\)"),
        (Guard(Wait(1), when=id, watch="stat"), TypeError, "did you mean 'state'"),
        (Guard(Wait(1), when=id, watch=lambda npc: npc.a), TypeError, "must give Signals"),
    ],
)
@pytest.mark.parametrize("host", ["stepped", "traced"])
def test_faults_that_show_only_at_run_time(host, tree, kind, text):
    async def test(stage):
        stage.spawn(tree, Npc())
        await stage.play(1)

    with pytest.raises(kind, match=text):
        run_on(host, test)


@compiled_and_walked
async def test_probability_follows_its_weights(stage):
    def note(letter):
        return Action(lambda npc: npc.notes.append(letter))

    npc = Npc()
    options = (0, note("x")), (3, note("a")), (lambda npc: 0, note("y")), (1, note("b")), (0, note("z"))
    stage.spawn(Repeater(Probability(*options), 4000), npc)
    await stage.play(0)
    assert Counter(npc.notes) == {"a": pytest.approx(3000, abs=100), "b": pytest.approx(1000, abs=100)}


@compiled_and_walked
async def test_a_random_selector_falls_through_in_every_order(stage):
    agents = [stage.spawn(RandomSelector(bad("A"), bad("B"), bad("C"))) for _ in range(60)]
    await stage.play(0)
    assert len({stage.log_of(agent) for agent in agents}) == 6
    assert {agent.status for agent in agents} == {Status.FAILURE}


@everywhere
async def test_a_service_beats_only_while_its_branch_is_active(stage):
    steady, jittery = [], []
    stage.spawn(Service(Wait(2.5), lambda times: times.append(now()), every=1), steady)
    stage.spawn(Service(Wait(50), lambda times: times.append(now()), every=1, jitter=0.25), jittery)
    await stage.play(60)
    gaps = {round(b - a, 3) for a, b in zip(jittery, jittery[1:], strict=False)}  # noqa: RUF007
    assert steady == [0, 1, 2]
    assert len(gaps) > 20 and 0.75 <= min(gaps) < 1 < max(gaps) <= 1.251


@everywhere
async def test_a_guard_holds_on_its_second_condition(stage):
    npc = Npc(a=True, b=True)
    stage.spawn(Guard(ok("A", 9), when=is_a, hold=is_b, watch=["a", "b"]), npc)
    stage.write(1, npc, a=False)
    stage.write(2, npc, b=False)
    await stage.play(3)
    assert stage.log == "+A@0 xA@2"


@everywhere
async def test_a_guard_is_checked_before_its_branch_resumes(stage):
    subject = SimpleNamespace(a=True)
    stage.spawn(Guard(Parallel(ok("A", 2)), when=is_a, every=60), subject)
    stage.write(1, subject, a=False)
    await stage.play(3)
    assert stage.log == "+A@0 xA@2"


@everywhere
async def test_priority_takes_over_only_when_a_guard_turns_true(stage):
    npc = Npc(a=True)
    stage.spawn(Priority(Guard(bad("Try", 1), when=is_a), ok("Idle", 9)), npc)
    stage.write(3, npc, a=False)
    stage.write(4, npc, a=True)
    await stage.play(6)
    assert stage.log == "+Try@0 -Try@1 +Idle@1 xIdle@4 +Try@4 -Try@5 +Idle@5"


@everywhere
async def test_priority_picks_the_leftmost_guard_and_ignores_those_to_the_right(stage):
    guards = [Guard(ok(f.upper(), 5), when=test, watch=f) for f, test in (("a", is_a), ("b", is_b))]
    npc = Npc()
    stage.spawn(Priority(*guards, ok("Idle", 9)), npc)
    stage.write(1, npc, b=True, a=True)
    stage.write(2, npc, b=False)
    stage.write(3, npc, b=True)
    stage.write(4, npc, a=False)
    await stage.play(4)
    assert stage.log == "+Idle@0 xIdle@1 +A@1 xA@4 +B@4"


@everywhere
async def test_branches_that_switch_each_other_on_cannot_freeze_the_world(stage):
    def switch(value):
        return ForceFailure(Action(lambda npc: setattr(npc, "a", value)))

    stage.spawn(Priority(Guard(switch(False), when=is_a, watch="a"), switch(True)), Npc())
    stage.spawn(ok("Other", 1))
    await stage.play(1)
    assert stage.log == "+Other@0 =Other@1"


@everywhere
async def test_waiting_for_a_condition_and_for_a_signal(stage):
    npc = Npc()
    hit = WaitForSignal(lambda npc: npc.hit, receive=lambda npc, payload: npc.notes.append(payload))
    until = WaitUntil(is_a, watch="a")
    stage.spawn(Sequence(until, until, ok("Seen"), hit, ok("Hit")), npc)
    stage.at(1, lambda: npc.hit.fire("too early"))
    stage.write(2, npc, a=True)
    stage.at(3, lambda: npc.hit.fire(7))
    await stage.play(3)
    assert (stage.log, npc.notes) == ("+Seen@2 =Seen@2 +Hit@3 =Hit@3", [7])


@pytest.mark.parametrize(
    "wrap",
    [
        Sequence,
        Inverter,
        Parallel,
        lambda child: Selector(NO, child),
        lambda child: Repeater(child, 1),
        lambda child: Probability((0, NO), (0, NO), (1, child)),
        lambda child: Timeout(child, 5),
        lambda child: Ensure(child, YES),
        lambda child: Priority(child),
        lambda child: Retry(child, 1),
    ],
)
@on("stepped", "traced", "hand-off")
async def test_a_tree_at_the_depth_limit_runs(stage, wrap):
    tree = ok("A", 1)
    for _ in range(255):
        tree = wrap(tree)
    agent = stage.spawn(tree)
    await stage.play(1)
    assert (stage.log, agent.done) == ("+A@0 =A@1", True)
    with pytest.raises(ValueError, match="the limit is 256"):
        wrap(tree)


@pytest.mark.parametrize("kind", [Sequence, Parallel, lambda *leaves: Probability(*[(1, x) for x in leaves])])
@compiled_and_walked
async def test_a_tree_10000_wide_runs(stage, kind):
    notes = []
    tree = kind(*[Action(lambda notes: notes.append(1))] * 10_000)
    agent = stage.spawn(tree, notes)
    await stage.play(0)
    assert (agent.status, len(notes)) == (Status.SUCCESS, 1 if isinstance(tree, Probability) else 10_000)


@on("stepped")
async def test_a_takeover_is_traced_once_tracing_is_on(stage):
    npc, started = Npc(), []
    agent = stage.spawn(Priority(Guard(ok("Flee", 1), when=is_a, watch="a"), ok("Patrol", 9)), npc)
    await stage.play(1)
    agent.observe(lambda event: started.append(event.position.id))
    npc.a = True
    await stage.play(0)
    assert started == ["0", "0.1", "0.1", "0.0", "0.0.0"]
