"""Reactive nodes that are loaded as guards. test_real_engine.py holds them to the engine."""

import functools

import pytest

import sapwood as sw
from sapwood.observe import History, explain
from sapwood.testing import SavingStage
from sapwood.xml import Output, Registry, blackboard, loads
from sapwood.xml._running.guarded import Guarded
from tests.hosts import Npc, everywhere
from tests.saves.support import catalog_of

from .random_trees import GUARDS, SEQUENTIAL, TICKING, TreeMaker, leaves
from .support import document

registry = Registry()


@registry.action(name="Work")
async def work(npc) -> None:
    try:
        await sw.sleep(2)
    finally:
        npc.notes.append(sw.now())


@registry.action(name="Tell")
def tell(npc, out: Output[bool]) -> None:
    out.set(False)


@registry.condition(name="IsCalm")
def is_calm(npc) -> bool:
    return not npc.a


@registry.condition(name="Scribbles")
def scribbles(npc) -> bool:
    blackboard()["ink"] = sw.now()
    return True


registry.condition(lambda npc: True, name="Unannotated")


async def ask(npc) -> bool:
    await sw.sleep(0.01)
    return True


class Asker:
    async def __call__(self, npc) -> bool:
        return await ask(npc)


registry.condition(functools.wraps(ask)(lambda npc: ask(npc)), name="Wrapped")
registry.condition(functools.wraps(is_calm)(lambda npc: ask(npc)), name="MadeAsync")
registry.condition(Asker(), name="Asker")
registry.condition(functools.partial(is_calm), name="Partial")


@registry.condition(name="HasNews")
def has_news(npc) -> bool:
    news, npc.b = npc.b, False
    return news


OK = '<ScriptCondition code="ok"/>'


def reactive(*children, kind="ReactiveSequence"):
    return f"<{kind}>{''.join(children)}</{kind}>"


def loop(child):
    return f"<KeepRunningUntilFailure>{child}</KeepRunningUntilFailure>"


def guards_in(tree):
    return sum(isinstance(position.node, Guarded) for position in sw.Position.of(tree))


@pytest.mark.parametrize(
    ("body", "guards"),
    [
        (reactive(OK, "<Work/>"), 1),
        (reactive("<Inverter><IsCalm/></Inverter>", OK, "<Work/>", kind="ReactiveFallback"), 1),
        (reactive(OK, reactive("<IsCalm/>", "<Work/>")), 2),
        (reactive(OK, loop('<Sequence><Tell out="{other}"/><Work/></Sequence>')), 1),
        (reactive(OK, loop('<Sequence><Tell out="{ok}"/><Work/></Sequence>')), 0),
        (reactive(OK, loop('<Work _post="ok = false"/>')), 0),
        (reactive(OK, loop('<SetBlackboard output_key="ok" value="0"/>')), 0),
        (reactive("<IsCalm/>", loop("<Work/>")), 0),
        (reactive("<Unannotated/>", "<Work/>"), 0),
        (reactive("<Partial/>", "<Work/>"), 1),
        (reactive('<ScriptCondition code="ok := true"/>', "<Work/>"), 0),
        (reactive(OK, '<Work _skipIf="ok"/>'), 0),
        (reactive(OK, "<Work/>", "<Work/>"), 0),
        (f"<Parallel>{reactive(OK, '<Work/>')}</Parallel>", 0),
    ],
)
def test_which_nodes_are_guards(body, guards):
    assert guards_in(loads(document(body), registry)) == guards


@pytest.mark.long
def test_the_comparison_with_the_engine_meets_many_of_them():
    files = (
        TreeMaker(seed, SEQUENTIAL + TICKING + GUARDS * 12, feedback=False).file() for seed in range(400)
    )
    assert sum(guards_in(loads(text, leaves())) for text in files) > 80


@everywhere
async def test_a_write_halts_at_once_and_a_condition_in_python_within_a_frame(stage):
    tree = loads(document(reactive(OK, "<IsCalm/>", "<Work/>")), registry)
    first, second, third = agents = [stage.spawn(tree, Npc()) for _ in range(3)]
    for agent in agents:
        blackboard(agent)["ok"] = True
    stage.at(0.52, lambda: blackboard(first).update(ok=False))
    stage.write(0.52, second.subject, a=True)
    await stage.play(3)
    assert [(agent.subject.notes, bool(agent.status)) for agent in (first, second, third)] == [
        ([0.52], False),
        ([0.55], False),
        ([2], True),
    ]


def test_it_costs_no_wake_up_while_nothing_is_written_and_names_the_write():
    with sw.Scheduler() as world:
        agent = world.spawn(loads(document(reactive(OK, "<Work/>")), registry), Npc())
        blackboard(agent)["ok"] = True
        world.step(1)
        assert world.statistics().wakeups == 1 and explain(agent).endswith("ReactiveSequence: true")
        agent.observe(history := History())
        blackboard(agent)["ok"] = False
        world.step(1)
    assert "trigger blackboard = {'ok': False}" in str(history.why())


@pytest.mark.parametrize("name", ["Wrapped", "MadeAsync", "Asker"])
def test_a_condition_may_wait_whatever_its_annotation_says(name):
    with sw.Scheduler() as world:
        agent = world.spawn(loads(document(reactive(f"<{name}/>", "<Work/>")), registry), Npc())
        world.step(3)
    assert agent.status is sw.Status.SUCCESS


def test_explain_calls_no_condition():
    tree = loads(document(reactive("<HasNews/>", "<Work/>", kind="ReactiveFallback")), registry)
    with sw.Scheduler() as world:
        agent = world.spawn(tree, Npc())
        world.step(0.5)
        agent.subject.b = True
        assert explain(agent).endswith("ReactiveFallback: false")
        world.step(0.1)
        assert agent.status is sw.Status.SUCCESS


def test_an_interrupt_names_the_condition_that_decided():
    tree = sw.Repeater(loads(document(reactive(OK, "<IsCalm/>", "<Work/>")), registry))
    with sw.Scheduler() as world:
        agent = world.spawn(tree, Npc())
        agent.observe((events := []).append)
        for ok, is_alarmed in [(True, False), (True, True), (True, False), (False, False)] * 2:
            blackboard(agent)["ok"], agent.subject.a = ok, is_alarmed
            world.step(0.2)
        named = [event.cause.position.node.label for event in events if event.cause]
    assert [label.partition("(")[0] for label in named] == ["IsCalm", "ScriptCondition"] * 2


def test_conditions_that_write_do_not_wake_each_other_for_ever():
    tree = loads(document(reactive("<Scribbles/>", reactive("<Scribbles/>", "<Work/>"))), registry)
    with sw.Scheduler() as world:
        agent = world.spawn(tree, Npc())
        world.step(3)
    assert (guards_in(tree), agent.status) == (2, sw.Status.SUCCESS)


def test_it_goes_on_from_a_save():
    body = reactive(OK, reactive("<IsCalm/>", '<Sleep msec="900"/>'))
    tree = sw.Repeater(loads(document(body), registry))
    with SavingStage(catalog_of(tree)) as stage:
        blackboard(agent := stage.spawn(tree, Npc()))["ok"] = True
        stage.at(0.3, lambda: setattr(agent.subject, "a", True))
        stage.at(0.6, lambda: setattr(agent.subject, "a", False))
        stage.at(1, lambda: blackboard(agent).update(ok=False))
        stage.run(1.2)
        assert stage.log.count("xSleep") == 2
