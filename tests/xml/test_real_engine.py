"""Random trees give the same results, leaf order and timing as BehaviorTree.CPP itself."""

import pytest

from sapwood import Action, Condition, Inverter, Parallel, Repeater, Retry, Scheduler, Sequence, Wait
from sapwood.xml import blackboard, dumps, loads
from tests.sizes import quick_and_long

from .random_trees import ENTRIES, GUARDS, LOOPS, SEQUENTIAL, TICKING, Plot, TreeMaker, arithmetic, leaves
from .support import board, document

engine = pytest.importorskip(
    "behaviortreepy",
    reason="behaviortreepy, the real engine, is not installed; it has no wheel for some platforms",
)

FRAMES = 30


def on_the_engine(text, plot, entries=ENTRIES):
    """One tick a frame, and more whenever a node asks for them. None if the tree asks for ever."""
    factory, status = engine.BehaviorTreeFactory(), engine.NodeStatus
    frame, endings = 0, {}

    def result(succeeds):
        return status.SUCCESS if succeeds else status.FAILURE

    def start(node):
        succeeds, frames = plot.start(node.name(), frame)
        endings[node.uid()] = (frame + frames, result(succeeds))
        return status.RUNNING

    def go_on(node):
        end, outcome = endings[node.uid()]
        return outcome if frame >= end else status.RUNNING

    def halt(node):
        if frame < endings[node.uid()][0]:  # else its coroutine would have returned already
            plot.halt(node.name(), frame)

    for name in Plot.ACTIONS:
        factory.register_simple_action(name, lambda node: result(plot.start(node.name(), frame)[0]))
    for name in Plot.CONDITIONS:
        factory.register_simple_condition(name, lambda node: result(plot.holds(node.name(), frame)))
    for name in Plot.SLOW:
        factory.register_simple_stateful_action(name, start, go_on, halt)
    tree = factory.create_tree_from_text(text)
    ticks = 0
    while (outcome := tree.tick_exactly_once()) == status.RUNNING:
        if tree.sleep(0):
            ticks += 1
            if ticks == 500:
                return None
        elif frame == FRAMES:
            break
        else:
            frame += 1
    return outcome.name, list(plot.log), {key: tree.root_blackboard().get_int(key) for key in entries}


def on_sapwood(text, plot, traced=False):
    with Scheduler(frame=1) as world:
        agent = world.spawn(loads(text, leaves()), plot)
        if traced:
            agent.observe(lambda event: None)
        world.step(FRAMES)
        return (
            "RUNNING" if agent.status is None else agent.status.name,
            list(plot.log),
            dict(blackboard(agent)),
        )


@quick_and_long("trees", 50, 400)
@pytest.mark.parametrize(
    ("kinds", "feedback"),
    [(SEQUENTIAL, True), (SEQUENTIAL + TICKING * 2, False), (SEQUENTIAL + TICKING + GUARDS * 12, False)],
    ids=["sequential", "ticking", "guards"],
)
def test_random_trees_play_as_on_the_engine(kinds, feedback, trees):
    for seed in range(trees):
        text = TreeMaker(seed, kinds, feedback=feedback).file()
        expected = on_the_engine(text, Plot(seed))
        assert on_sapwood(text, Plot(seed), traced=seed % 2) == expected, f"seed {seed}: {text}"


@quick_and_long("trees", 50, 300)
def test_loops_keep_the_order_of_the_engine_without_its_pauses(trees):
    compared = 0
    for seed in range(trees):
        text = TreeMaker(seed, SEQUENTIAL + LOOPS * 3, feedback=True).file()
        expected = on_the_engine(text, Plot(seed, timed=False))
        if expected[0] != "RUNNING":
            compared += 1
            assert on_sapwood(text, Plot(seed, timed=False)) == expected, f"seed {seed}: {text}"
    assert compared > trees / 2


def test_the_engine_reads_what_is_written():
    act, ask = Action(lambda plot: None, name="Act0"), Condition(lambda plot: None, name="Is0")
    tree = Sequence(Repeater(act, 2), Parallel(Retry(Inverter(ask), 1), Wait(0), min_success=1), name="é & <")
    status, log, _ = on_the_engine(dumps(tree), Plot(0, timed=False), entries=())
    assert (status, log) == ("SUCCESS", ["Act0", "Act0", "Is0"])


def test_random_scripts_give_the_values_of_the_engine():
    for seed in range(300):
        body = f'<Script code="n := 3; r := 0.25; out := 0.0; out = {arithmetic(seed)}"/>'
        tree = engine.BehaviorTreeFactory().create_tree_from_text(document(body))
        tree.tick_once()
        assert board(body)["out"] == pytest.approx(tree.root_blackboard().get_double("out")), body
