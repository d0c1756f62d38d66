"""`ctx.repeated` and `port.changed()`, which nodes and leaves that were written for ticks need."""

import threading

import attrs
import pytest
import trio

from sapwood import Action, Node, Repeater, Scheduler, Sequence, Status, current_agent, now, sleep
from sapwood.saves import pack, unpack
from sapwood.testing import SavingStage, Stage
from sapwood.xml import InOut, Input, Registry, blackboard, loads
from tests.hosts import everywhere, under_trio
from tests.saves.support import carried_over, catalog_of

from .support import document


@attrs.frozen
class Probe(Node):
    """Notes its letter after a second, as a capital in a repeat."""

    letter: str
    children: tuple = ()

    async def run(self, ctx):
        await sleep(1)
        ctx.subject.append(self.letter.upper() if ctx.repeated else self.letter)
        for child in self.children:
            await ctx.run(child)
        return Status.SUCCESS


@attrs.frozen
class Again(Node):
    """Runs its child afresh, as a repeat in line and in a branch, and afresh once more."""

    child: Node

    async def run(self, ctx):
        await ctx.run(self.child)
        with ctx.repeating():
            await ctx.run(self.child)
        async with ctx.group() as group:
            with ctx.repeating():
                group.start(self.child)
            await group.wait()
        return await ctx.run(self.child)


@attrs.frozen
class Asks(Node):
    child: Node

    async def run(self, ctx):
        with ctx.repeating():
            ctx.subject.append("?" if ctx.repeated else ".")
            return await ctx.run(self.child)


REPEATS = {
    "aAAaaAAa": Repeater(Again(Probe("a")), 2),
    "abAbAbab": Again(Probe("a", (Probe("b"),))),
    "aaaa": Again(Sequence(Probe("a"))),
    ".A?A?A.A": Again(Asks(Probe("a"))),
}


@pytest.mark.parametrize("story", REPEATS)
@everywhere
async def test_only_the_child_of_a_repeating_block_is_repeated(stage, story):
    stage.spawn(REPEATS[story], notes := [])
    await stage.play(9)
    assert "".join(notes) == story


@pytest.mark.parametrize("trace", [False, True])
@pytest.mark.parametrize("story", REPEATS)
def test_a_repeat_survives_saves(story, trace):
    with SavingStage(catalog_of(REPEATS[story]), Scheduler(frame=0.5), trace=trace) as stage:
        stage.spawn(REPEATS[story], notes := [])
        stage.run()
    assert "".join(notes) == story


@pytest.mark.parametrize("time", [1.5, 2.5])
def test_a_repeat_travels(time):
    catalog = catalog_of(tree := Again(Probe("a")))
    with Scheduler() as west, Scheduler() as east:
        agent = west.spawn(tree, [])
        west.step(time)
        moved = unpack(east, pack(agent, catalog, strict=True), catalog)
        east.step(9)
        assert "".join(moved.subject) == "aAAa"


@attrs.frozen
class Unsavable(Node):
    child: Node

    async def run(self, ctx):
        lock = threading.Lock()
        await ctx.run(self.child)
        with ctx.repeating():
            await ctx.run(self.child)
        return Status(not lock.locked())


def test_a_parent_that_restarts_in_its_block_begins_afresh():
    tree, stage = Unsavable(Probe("a")), Stage()
    stage.spawn(tree, notes := [])
    stage.run(1.5)
    stage, report = carried_over(stage, catalog_of(tree), state=notes, strict=False)
    with stage:
        stage.run(9)
    assert "".join(report.state) == "aaA"


def test_an_agent_that_is_spawned_in_a_repeat_begins_afresh():
    def spawn(notes):
        if notes == ["a", "A"]:
            current_agent().scheduler.spawn(tree, theirs)

    tree, theirs = Again(Probe("a", (Action(spawn),))), ["-"]
    with Scheduler() as world:
        world.spawn(tree, [])
        world.step(9)
    assert "".join(theirs) == "-aAAa"


registry = Registry()


@registry.action(name="Watch")
async def watch(notes, port: Input[int], timeout: float | None = None, mark: str = ""):
    while await port.changed(timeout):
        notes.append(f"{mark}{port.get()}@{now():g}")
    notes.append(f"{mark}quiet@{now():g}")


@registry.action(name="WatchInTask")
async def watch_in_task(notes, port: InOut[int]):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch, notes, port)


WATCH = '<Watch port="{x}" timeout="3"/>'
LATER = '<Sequence><Sleep msec="2500"/><Script code="x := 7"/></Sequence>'
SUB = '<BehaviorTree ID="Sub"><Watch port="{y}" timeout="3"/></BehaviorTree>'
WATCHES = {
    "alone": (WATCH, "1@1 1@2 0@4 quiet@7"),
    "no timeout": ('<Watch port="{x}"/>', "1@1 1@2 0@4"),
    "literal": ('<Watch port="5" timeout="3"/>', "quiet@3"),
    "remapped": ('<SubTree ID="Sub" y="{x}"/>', "1@1 1@2 0@4 quiet@7"),
    "same key in a subtree": ('<SubTree ID="Sub"/>', "quiet@3"),
    "written by a sibling": (f"<Parallel>{WATCH}{LATER}</Parallel>", "1@1 1@2 7@2.5 0@4 quiet@7"),
    "another's timeout": (
        f'<Parallel>{WATCH}<Watch port="{{x}}" timeout="0.5" mark="b"/></Parallel>',
        "bquiet@0.5 1@1 1@2 0@4 quiet@7",
    ),
    "halted first": (f'<ReactiveSequence><ScriptCondition code="x"/>{WATCH}</ReactiveSequence>', "1@1 1@2"),
    "halted first by _while": ('<Watch port="{x}" _while="x"/>', "1@1 1@2"),
}


def watching(stage, tree):
    board = blackboard(stage.spawn(tree, notes := []))
    board["x"] = 9
    for time, entries in {1: {"x": 1}, 1.5: {"y": 5}, 2: {"x": 1}, 4: {"x": 0}}.items():
        stage.at(time, lambda entries=entries: board.update(entries))
    return notes


@pytest.mark.parametrize("name", WATCHES)
@everywhere
async def test_a_leaf_waits_for_its_entry(stage, name):
    body, story = WATCHES[name]
    notes = watching(stage, loads(document(body, SUB), registry))
    await stage.play(9)
    assert " ".join(notes) == story


@pytest.mark.parametrize("name", WATCHES)
def test_the_wait_survives_saves(name):
    body, story = WATCHES[name]
    tree = loads(document(body, SUB), registry)
    with SavingStage(catalog_of(tree), Scheduler(frame=0.4)) as stage:
        notes = watching(stage, tree)
        stage.run(8)
    assert " ".join(notes) == story


def test_the_wait_travels():
    catalog = catalog_of(tree := loads(document(WATCH), registry))
    with Scheduler() as west, Scheduler() as east:
        agent = west.spawn(tree, [])
        west.step(1)
        moved = unpack(east, pack(agent, catalog, strict=True), catalog)
        east.step(1)
        blackboard(moved)["x"] = 2
        east.step(9)
        assert moved.subject == ["2@1", "quiet@4"]


@under_trio
async def test_a_task_of_the_leaf_can_wait(stage):
    notes = watching(stage, loads(document('<WatchInTask port="{x}"/>'), registry))
    await stage.play(9)
    assert " ".join(notes) == "1@1 1@2 0@4"


@pytest.mark.parametrize("script", ["", '_skipIf="false"', '_onSuccess="a := 1"', '_while="true"'])
def test_a_repeat_passes_through_pre_and_post_conditions(script):
    @attrs.frozen
    class Twice(Node):
        child: Node

        async def run(self, ctx):
            await ctx.run(self.child)
            with ctx.repeating():
                return await ctx.run(self.child)

    nodes = Registry()
    nodes.node(Twice)
    nodes.node(Probe("a"), name="Probe")
    with Scheduler() as world:
        agent = world.spawn(loads(document(f"<Twice><Probe {script}/></Twice>"), nodes), [])
        world.step(3)
    assert agent.subject == ["a", "A"]


def test_a_negative_timeout_is_refused():
    with Scheduler(on_error=lambda *_: None) as world:
        agent = world.spawn(loads(document('<Watch port="{x}" timeout="-1"/>'), registry), [])
        world.step(1)
    assert "the timeout" in str(agent.error)
