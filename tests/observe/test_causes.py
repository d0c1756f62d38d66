"""What an explanation says when several writes, guards or transitions have a part in one interrupt."""

import random

import attrs
import pytest

from sapwood import (
    Condition,
    Guard,
    Parallel,
    Priority,
    Scheduler,
    Selector,
    Sequence,
    Signal,
    State,
    StateMachine,
    Timeout,
    Transition,
    Utility,
    Wait,
    watched,
)
from sapwood._trees.position import lineage
from sapwood.observe import History
from sapwood.testing import scripted
from sapwood.xml import blackboard, loads
from tests.sizes import quick_and_long

FIELDS = [f"f{number}" for number in range(60)]
Board = attrs.make_class("Board", {name: watched(0) for name in ["a", "b", "c", *FIELDS]}, eq=False)


def guard(field, child=None):
    child = child or Wait(999, name=f"do {field}")
    return Guard(child, when=lambda board: getattr(board, field), watch=field, name=field)


def way(field):
    return Transition(field, when=lambda board: getattr(board, field), watch=field)


def walk(cleanup=0):
    return scripted("walk", 999, cleanup=cleanup)


def card(tree, *batches, board=None):
    """The lines that explain the end of "walk". The first batch of writes is at 1 s, the next at 2 s."""
    history, board = History(), board or Board()
    with Scheduler() as world:
        world.spawn(tree, board).observe(history)
        for batch in batches:
            world.step(1)
            for target, value in batch:
                target.fire(value) if isinstance(target, Signal) else setattr(board, target, value)
        world.step(20)
        steps = history.why("walk")._steps(lambda position: position.node.label)
    return [f"{word} {text}" for word, text in steps]


def test_the_guard_with_priority_is_the_cause_though_another_was_checked_first():
    assert card(Priority(guard("a"), guard("b"), walk()), [("b", 1), ("a", 2)]) == [
        "trigger Board.a = 2",
        "cause condition became true at a",
        "before condition became true at b, after Board.b = 1",
        "ended walk at 1 s",
        "began do a at 1 s",
    ]


def test_a_guard_that_turned_during_the_cleanup_is_the_cause():
    assert card(Priority(guard("a"), guard("b"), walk(3)), [("b", 1)], [("a", 2)]) == [
        "trigger Board.a = 2",
        "cause condition became true at a",
        "before condition became true at b, after Board.b = 1",
        "ended walk at 4 s",
        "began do a at 4 s",
    ]


def test_further_writes_during_the_cleanup_do_not_replace_the_one_that_interrupted():
    lines = card(Priority(guard("a"), walk(3)), [("a", 1)], [("a", 2)])
    assert lines[:2] == ["trigger Board.a = 1", "cause condition became true at a"]


def test_a_guard_that_has_turned_back_is_not_credited_with_what_began():
    assert card(Priority(guard("a"), walk(3)), [("a", 1)], [("a", 0)])[-2:] == [
        "then a was no longer ready, after Board.a = 0",
        "began walk at 4 s",
    ]


def test_a_guard_that_polls_is_the_cause_and_borrows_no_write():
    polling = Guard(Wait(9, name="do a"), when=lambda board: board.a, every=50, name="a")
    lines = card(Priority(polling, guard("b"), walk()), [("b", 1), ("a", 2)])
    assert lines[0] == "cause condition was true at a"


def test_a_guard_whose_branch_fails_at_once_gives_way_to_the_next():
    tree = Priority(guard("a", Condition(lambda _: False)), guard("b"), walk())
    for batch in [("a", 1), ("b", 2)], [("b", 2), ("a", 1)]:
        lines = card(tree, batch)
        assert lines[:2] == ["trigger Board.b = 2", "cause condition became true at b"]
        assert lines[-2:] == ["failed a at 1 s", "began do b at 1 s"]


def test_an_outer_guard_overtakes_inner_ones_in_one_explanation():
    inner = Parallel(Priority(guard("b"), walk()), Priority(guard("c"), scripted("hum", 99, cleanup=2)))
    assert card(Priority(guard("a"), inner), [("c", 1)], [("b", 1), ("a", 2)]) == [
        "trigger Board.a = 2",
        "cause condition became true at a",
        "before condition became true at b, after Board.b = 1",
        "ended walk at 2 s",
        "ended hum at 3 s",
        "began do a at 3 s",
    ]


def test_a_machine_names_the_write_that_led_to_the_state_that_runs():
    states = State("calm", tree=walk()), State("a"), State("b")
    assert card(StateMachine(*states, way("a"), way("b"), name="body"), [("b", 1), ("a", 2)]) == [
        "trigger Board.a = 2",
        "cause condition was true, to a at body",
        "before condition was true, to b at body, after Board.b = 1",
        "ended walk at 1 s",
        "began a at 1 s",
    ]


def test_a_transition_of_the_state_between_is_paired_with_its_write():
    tree = StateMachine(State("calm", way("a"), way("b"), tree=walk()), State("b", way("a")), State("a"))
    assert card(tree, [("b", 1), ("a", 2)])[0] == "trigger Board.a = 2"


@pytest.mark.parametrize("count", [1, 12, 500])
def test_a_machine_names_only_the_event_that_it_took(count):
    horn, drum = Signal("horn"), Signal("drum")
    states = State("calm", Transition("up", on=horn), tree=walk()), State("up")
    tree = StateMachine(*states, State("other", Transition("up", on=drum)), name="body")
    batch = [(drum, 0), *((horn, number + 1) for number in range(count)), (drum, 9)]
    assert card(tree, batch)[:2] == ["trigger horn = 1", "cause condition became true at body"]


def test_two_events_that_are_taken_in_turn_keep_their_own_payloads():
    horn = Signal("horn")
    states = State("calm", Transition("up", on=horn), tree=walk()), State("up", Transition("off", on=horn))
    assert card(StateMachine(*states, State("off"), name="body"), [(horn, 1), (horn, 2)])[:3] == [
        "trigger horn = 2",
        "cause on an event, to off at body",
        "before on an event, to up at body, after horn = 1",
    ]


@pytest.mark.parametrize(("after", "text"), [(1.5, "after 1.5 s"), (lambda _: 1.5, "after its time")])
def test_a_timed_transition_says_so(after, text):
    states = State("down", Transition("standing", after=after), tree=walk()), State("standing")
    assert card(StateMachine(*states, name="body"))[0] == f"cause {text}, to standing at body"


def test_a_utility_lists_the_writes_that_came_before_it_chose():
    options = [
        (lambda board: board.a, Wait(99)),
        (lambda board: board.b, Wait(99, name="do b")),
        (1, walk(3)),
    ]
    lines = card(Utility(*options, watch=("a", "b")), [("a", 2)], [("b", 3)])
    assert (lines[0], *lines[-2:]) == ("trigger Board.a = 2", "then Board.b = 3", "began do b at 4 s")


@pytest.mark.parametrize("count", [12, 1000])
def test_writes_that_are_left_out_are_counted(count):
    tree = Priority(Guard(Wait(9), when=lambda board: board.f0, watch=FIELDS[:12]), walk())
    lines = card(tree, [(FIELDS[number % 12], number + 1) for number in range(count)])
    assert lines[7:9] == [f"or Board.f{(count - 1) % 12} = {count}", f"or {count - 8} more, left out here"]


def test_each_parallel_branch_that_began_is_named():
    both = Parallel(Sequence(scripted("look"), scripted("run", 5)), scripted("shout"))
    lines = card(Priority(guard("a", both), walk()), [("a", 1)])
    assert lines[-2:] == ["began run at 1 s", "began shout at 1 s"]


def test_what_fails_at_once_has_not_begun():
    assert card(Selector(Timeout(walk(), 1), guard("a")))[-2:] == ["ended walk at 1 s", "failed a at 1 s"]
    both = Parallel(scripted("run", 5), guard("b"), min_success=1)
    assert card(Priority(guard("a", both), walk()), [("a", 1)])[-2:] == [
        "ended walk at 1 s",
        "began run at 1 s",
    ]


def test_what_follows_a_parallel_much_later_is_not_put_down_to_one_of_its_branches():
    tree = Sequence(Parallel(Timeout(walk(), 1), Wait(5), min_success=1), Wait(1))
    assert card(tree)[-1] == "ended walk at 1 s"


def random_tree(dice, fields, depth, slow):
    """Each guard and each state is named after a field of its own, which leads into it."""
    if depth == 0:
        return scripted("leaf", 9999, cleanup=slow)
    names = [fields.pop() for _ in range(dice.randint(1, 3))]
    rest = random_tree(dice, fields, depth - 1, slow)
    trees = {name: random_tree(dice, fields, dice.randrange(depth), slow) for name in names}
    if dice.random() < 0.6:
        return Priority(*(guard(name, tree) for name, tree in trees.items()), rest)
    states = [State(name, tree=tree) for name, tree in trees.items()]
    return StateMachine(State("rest", tree=rest), *states, *map(way, names))


def check_random_tree(seed):
    """The record is the test's own writes, and the places of a twin that nobody observes. Gives a count."""
    dice, history, checked = random.Random(seed), History(), 0
    unused, slow = FIELDS.copy(), seed % 2
    tree = random_tree(dice, unused, 3, slow)
    fields = FIELDS[len(unused) :]
    with Scheduler() as world:
        agent, twin = world.spawn(tree, Board()), world.spawn(tree, Board())
        agent.observe(history)
        world.step(1)
        for turn in range(1, 25):
            old, known = lineage(twin.where()[0].position), len(history.interrupts())
            chosen = dice.sample(fields, min(len(fields), dice.randint(2, 6)))
            writes = {name: 0 if getattr(twin.subject, name) else turn for name in chosen}
            times = {}
            for name, value in writes.items():
                times[name] = world.now
                setattr(agent.subject, name, value)
                setattr(twin.subject, name, value)
                if slow and dice.random() < 0.3:
                    world.step(0.1)  # so the next write may fall into a cleanup
            world.step(5)
            new = lineage(twin.where()[0].position)
            if new == old:
                continue
            (why,) = history.interrupts()[known:]
            if why.began[0].position in old:  # a machine has left its state and come back
                continue
            assert (why.ended[0].position, why.began[-1].position) == (old[-1], new[-1])
            left, entered = next(pair for pair in zip(old, new, strict=False) if pair[0] is not pair[1])
            field, signal = entered.node.label, why.cause.signal
            named = signal and (signal.name.removeprefix("Board."), why.cause.payload)
            if isinstance(entered.node, State):
                assert why.cause.position is entered.parent
                # A state holds the machine while its own field is set, so an older write may have waited.
                had_waited = not writes.get(field) or times[field] < times.get(left.node.label, 0)
                assert named == (field, turn) or (had_waited and named in (None, (left.node.label, 0)))
            elif entered.id < left.id:
                assert (why.cause.position, named) == (entered, (field, turn))
            elif why.cause.position is not entered:
                assert (why.cause.position, named) == (left, (left.node.label, 0))
            checked += 1
    return checked


@quick_and_long("seeds", 30, 500)
def test_on_random_trees_the_write_that_is_named_leads_to_the_branch_that_began(seeds):
    assert sum(map(check_random_tree, range(seeds))) > 10 * seeds


def test_a_reactive_node_is_not_said_to_have_checked_what_an_earlier_tick_of_that_instant_did():
    branches = "".join(
        f'<ReactiveSequence><ScriptCondition code="{key}"/><Sleep msec="9000"/></ReactiveSequence>'
        for key in "ab"
    )
    body = f'<ReactiveFallback>{branches}<Sleep msec="9000"/></ReactiveFallback>'
    with Scheduler() as world:
        agent = world.spawn(loads(f'<root BTCPP_format="4"><BehaviorTree>{body}</BehaviorTree></root>'))
        agent.observe(history := History())
        blackboard(agent).update(a=False, b=False)
        world.step(1)  # whose last frame has a tick
        blackboard(agent).update(b=True, a=True)
        world.step(1)
        checked = [line.rpartition(" > ")[2] for line in str(history.why()).splitlines() if "checked" in line]
    assert checked == ["ScriptCondition(code=a): success"]
