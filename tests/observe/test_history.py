import gc
import weakref

import pytest

from sapwood import (
    Action,
    Condition,
    Ensure,
    Guard,
    Parallel,
    Priority,
    Race,
    Repeater,
    Selector,
    Sequence,
    Signal,
    State,
    StateMachine,
    Timeout,
    Transition,
    Wait,
)
from sapwood.observe import History
from sapwood.testing import Stage, scripted
from tests.hosts import Npc, everywhere, is_a
from tests.observe.support import AWKWARD, flee_or_patrol, set_a, story


def history_of(tree, *, a=False, limit=100):
    """Play 20 s, in which `a` flips at 3 s."""
    history, npc = History(limit), Npc(a=a)
    with Stage() as stage:
        agent = stage.spawn(tree, npc)
        agent.observe(history)
        stage.world.spawn(set_a(not a), npc, name="wolf", delay=3)
        stage.run(20)
        agent.unobserve(history)
    return history


@everywhere
async def test_case_18_why_did_the_patrol_end(stage):
    npc, history = Npc(), History(100)
    stage.spawn(flee_or_patrol(), npc, name="guard").observe(history)
    stage.world.spawn(set_a(True), npc, name="wolf", delay=3)
    await stage.play(20)
    assert stage.log == "+Patrol@0 xPatrol@3 +Flee@3 =Flee@5"
    assert str(history.why("Patrol")).splitlines() == [
        "guard: Patrol was interrupted at 3 s",
        "  trigger Npc.a = True, from wolf",
        "  cause   condition became true at Priority > danger",
        "  ended   Priority > Patrol at 3 s",
        "  began   Priority > danger > Flee at 3 s",
    ]
    assert history.why("Flee") is None


def test_a_node_is_named_by_label_by_itself_or_by_position():
    tree = flee_or_patrol(cleanup=2)
    history = history_of(tree)
    why = history.why()
    assert why == history.why(tree.children[1]) == history.why(why.ended[0].position)
    assert (why.time, story(why.began)) == (5, "start:danger@5 start:Flee@5")


def test_cleanup_is_not_taken_for_the_new_branch():
    drive = Ensure(scripted("Drive", 10), scripted("LightsOff", 1))
    (why,) = history_of(Priority(flee_or_patrol().children[0], drive)).interrupts()
    assert story(why.ended) == "interrupt:Drive@3 interrupt:Ensure@4"
    assert story(why.began) == "start:danger@4 start:Flee@4"


def test_parallel_branches_end_in_one_interrupt():
    both = Parallel(scripted("Walk", 10), scripted("Hum", 10, cleanup=1))
    (why,) = history_of(Priority(flee_or_patrol().children[0], both)).interrupts()
    assert story(why.ended) == "interrupt:Walk@3 interrupt:Hum@4 interrupt:Parallel@4"


def test_a_busy_neighbour_is_not_taken_for_the_new_branch():
    tree = Parallel(
        Selector(Timeout(scripted("Walk", 9, cleanup=2), 1), scripted("Sit", 1)), Repeater(Wait(1))
    )
    assert story(history_of(tree).why("Walk").began) == "start:Sit@3"


def test_the_branch_that_began_is_the_one_that_held():
    tree = Selector(
        Guard(scripted("Walk", 10), when=is_a, watch="a"),
        Condition(is_a),
        Sequence(scripted("Sigh"), scripted("Sit", 1), scripted("Sleep", 1)),
    )
    why = history_of(tree, a=True).why("Walk")
    assert why.cause.reason == "condition became false"
    assert story(why.began) == "start:Sequence@3 start:Sit@3"


@pytest.mark.parametrize(
    ("tree", "reason"),
    [
        (Timeout(scripted("Walk", 10), 2), "timeout"),
        (Race(Wait(2), scripted("Walk", 10)), "decided"),
    ],
)
def test_each_pass_has_an_interrupt_of_its_own(tree, reason):
    interrupts = history_of(Repeater(tree, 3)).interrupts()
    assert [(why.time, why.cause.reason) for why in interrupts] == [(2, reason), (4, reason), (6, reason)]
    assert interrupts[-1].began == ()


def test_the_new_branch_is_found_when_tracing_began_midway():
    flee = Guard(Repeater(scripted("Flee", 2)), when=is_a, watch="a")
    tree = Parallel(Priority(flee, Repeater(scripted("Patrol", 2, cleanup=1))), Repeater(Wait(0.5)))
    history, npc = History(), Npc()
    with Stage(trace=False) as stage:
        agent = stage.spawn(tree, npc)
        stage.at(1, lambda: agent.observe(history))
        stage.at(3, lambda: setattr(npc, "a", True))
        stage.run(9)
    assert story(history.why("Patrol").began[-1:]) == "start:Flee@4"


def test_a_transition_is_explained():
    machine = StateMachine(
        State("calm", Transition("afraid", when=is_a, watch="a"), tree=scripted("Graze", 50)),
        State("afraid", tree=scripted("Run", 50)),
    )
    why = history_of(machine).why("calm")
    assert (why.cause.sender, story(why.began)) == ("wolf", "start:afraid@3 start:Run@3")


def test_a_swap_and_a_cancel_are_explained():
    history = History()
    with Stage() as stage:
        agent = stage.spawn(scripted("Old", 10))
        agent.observe(history)
        stage.at(1, lambda: agent.swap(scripted("New", 10)))
        stage.at(2, agent.cancel)
        stage.run()
    assert [(why.cause.reason, story(why.began)) for why in history.interrupts()] == [
        ("swapped", "start:New@1"),
        ("cancelled", ""),
    ]


def test_a_payload_is_told_as_it_was_and_stays_text():
    alarm, payload, history = Signal(AWKWARD), [1], History()
    with Stage() as stage:
        npc = Npc(a=True)
        stage.spawn(Guard(scripted(AWKWARD, 9), when=is_a, watch=alarm), npc, name=AWKWARD).observe(history)
        stage.at(1, lambda: (setattr(npc, "a", False), alarm.fire(payload)))
        stage.run()
    payload.append(2)
    lines = str(history.why()).split("\n")
    assert " = [1]," in lines[1]
    assert len(lines) == 4 and all(line.isprintable() for line in lines)


def test_an_interrupt_outlasts_its_events_and_both_are_bounded():
    history = history_of(Sequence(flee_or_patrol(), Repeater(Wait(0.1))), limit=5)
    assert len(history.events()) == 5 and history.events()[0].time > 19
    assert history.why("Patrol").time == 3
    assert len(history_of(Repeater(Timeout(Wait(1), 0.1)), limit=5).interrupts()) == 5


def test_a_history_of_a_world_keeps_agents_apart_and_lets_finished_ones_go():
    history = History(finished=3)
    with Stage() as stage:
        stage.world.observe(history)
        resident = stage.spawn(Wait(1000))
        visitors = []
        for _ in range(100):
            visitors.append(weakref.ref(stage.spawn(Action(lambda _: None))))
            stage.run(1)
        gc.collect()
        assert sum(visitor() is not None for visitor in visitors) < 12
        assert all(len(history.events(visitor())) == 2 for visitor in visitors[-3:])
        assert story(history.events(resident)) == "start:Wait(1000)@0"
        with pytest.raises(ValueError, match="say which"):
            history.why()
        with pytest.raises(TypeError, match=r"why\(agent=\.\.\.\)"):
            history.why(resident)


def test_bad_input():
    assert History().events() == ()
    with pytest.raises(ValueError, match="at least 1"):
        History(0)
    with pytest.raises(TypeError, match="must be an Agent"):
        History().events("goblin")
