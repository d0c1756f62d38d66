"""The example's four nodes against a model that is ticked, and the example itself."""

import collections
import random
from pathlib import Path

import attrs
import pytest

from examples.nav2_robot import robot
from examples.nav2_robot.controls import PipelineSequence, RateController, RecoveryNode, RoundRobin
from sapwood import Action, Scheduler, Sequence, now, sleep
from sapwood.saves import Catalog
from sapwood.testing import SavingStage
from sapwood.xml import loads
from tests.hosts import everywhere
from tests.sizes import quick_and_long

from .support import document

TICKS = 40
IDLE, RUNNING, SUCCESS, FAILURE = "idle", "running", "success", "failure"


@attrs.frozen
class Leaf:
    """What it does depends on the tick at which it starts."""

    name: str

    def plan(self, tick):
        draw = random.Random(f"{self.name} {tick}")
        return draw.choice([0, 0, 1, 2, 3, 5, 8, 13]), SUCCESS if draw.random() < 0.8 else FAILURE

    async def __call__(self, log):
        ticks, result = self.plan(round(now()))
        log.append((round(now()), self.name, "start"))
        ending = "halt"
        try:
            if ticks:
                await sleep(ticks)
            ending = result
        finally:
            log.append((round(now()), self.name, ending))
        return result == SUCCESS


class Engine:
    def __init__(self):
        self.time, self.log = 0, []
        self.first_tie = TICKS  # when a halt first overtook something that was due in the same tick


class Ticked:
    """A node of the model. Its status stays until its parent resets it."""

    def __init__(self, engine, children=(), setting=None):
        self.engine, self.children, self.setting = engine, children, setting
        self.status, self.ticked_at = IDLE, None
        self.forget()

    def tick(self):
        self.status, self.ticked_at = self.step(), self.engine.time
        return self.status

    def reset(self):
        if self.status == RUNNING:
            if self.ticked_at != self.engine.time and self.is_due():
                self.engine.first_tie = min(self.engine.first_tie, self.engine.time)
            self.halt()
        self.status = IDLE

    def halt(self):
        self.finish(None)

    def finish(self, status):
        for child in self.children:
            child.reset()
        self.forget()
        return status

    def forget(self):
        self.index = self.count = 0

    def is_due(self):
        return False


class TickedLeaf(Ticked):
    def step(self):
        if self.status != RUNNING:
            ticks, self.result = self.setting.plan(self.engine.time)
            self.end = self.engine.time + ticks
            self.note("start")
        return self.note(self.result) if self.is_due() else RUNNING

    def is_due(self):
        return self.engine.time >= self.end

    def halt(self):
        self.note("halt")

    def note(self, what):
        self.engine.log.append((self.engine.time, self.setting.name, what))
        return what


class TickedSequence(Ticked):
    def step(self):
        while (status := self.children[self.index].tick()) == SUCCESS and self.index + 1 < len(self.children):
            self.index += 1
        return status if status == RUNNING else self.finish(status)


class TickedPipeline(Ticked):
    def step(self):
        for index, child in enumerate(self.children):
            status = child.tick()
            if status == FAILURE:
                return self.finish(FAILURE)
            if status == RUNNING and index >= self.index:
                self.index = index
                return RUNNING
        return self.finish(SUCCESS)

    def is_due(self):
        return any(child.status == SUCCESS for child in self.children)


class TickedRecovery(Ticked):
    def step(self):
        while (status := self.children[self.index].tick()) != RUNNING:
            self.children[self.index].reset()
            if self.index == 0 and status == FAILURE and self.count < self.setting:
                self.index = 1
            elif self.index == 1 and status == SUCCESS:
                self.index, self.count = 0, self.count + 1
            else:
                return self.finish(status)
        return RUNNING


class TickedRoundRobin(Ticked):
    def step(self):
        while self.count < len(self.children):
            child = self.children[self.index]
            if (status := child.tick()) == RUNNING:
                return RUNNING
            child.reset()
            self.index = (self.index + 1) % len(self.children)
            if self.index == 0 and not self.setting:
                break
            if status == SUCCESS:
                self.count = 0
                return SUCCESS
            self.count += 1
        return self.finish(FAILURE)


class TickedRate(Ticked):
    def step(self):
        [child] = self.children
        if self.status == IDLE:
            self.since = self.engine.time
        elif child.status != RUNNING and not self.is_due():
            return RUNNING
        if (status := child.tick()) != RUNNING:
            child.reset()
        if status == SUCCESS:
            self.since = self.engine.time
        return status

    def is_due(self):
        return self.children[0].status != RUNNING and self.engine.time - self.since >= self.setting


def random_tree(draw, engine, depth=3):
    """The same tree twice: of nodes, and for the model."""
    kinds = ["pipeline", "recovery"] + ["robin", "rate", "rate", "sequence", "leaf", "leaf"] * (depth < 3)
    kind = draw.choice(kinds) if depth else "leaf"
    if kind == "leaf":
        leaf = Leaf(f"{draw.getrandbits(32):x}")
        return Action(leaf), TickedLeaf(engine, setting=leaf)
    count = {"rate": 1, "recovery": 2}.get(kind) or draw.randint(2, 3)
    nodes, models = zip(*(random_tree(draw, engine, depth - 1) for _ in range(count)), strict=True)
    if kind == "pipeline":
        return PipelineSequence(nodes), TickedPipeline(engine, models)
    if kind == "sequence":
        return Sequence(*nodes), TickedSequence(engine, models)
    if kind == "recovery":
        return RecoveryNode(*nodes, retries := draw.randint(0, 3)), TickedRecovery(engine, models, retries)
    if kind == "robin":
        return RoundRobin(nodes, wraps := draw.random() < 0.6), TickedRoundRobin(engine, models, wraps)
    period = draw.choice([1, 2, 4, 8])
    return RateController(*nodes, 1 / period), TickedRate(engine, models, period)


def by_leaf(log, until):
    """Within a tick, only the order of each leaf's own events is compared."""
    return sorted((event for event in log if event[0] < until), key=lambda event: event[:2])


@quick_and_long("trees", 60, 400)
@pytest.mark.parametrize("traced", [False, True])
def test_random_trees_do_what_the_ticked_model_does(traced, trees):
    compared, untied = collections.Counter(), 0
    for seed in range(trees):
        engine, log = Engine(), []
        tree, model = random_tree(random.Random(seed), engine)
        while (result := model.tick()) == RUNNING and engine.time < TICKS:
            engine.time += 1
        with Scheduler(frame=1) as world:
            agent = world.spawn(tree, log)
            if traced:
                agent.observe(lambda event: None)
            world.step(0)
            while not agent.done and world.now < TICKS:
                world.step(1)
            assert by_leaf(log, engine.first_tie) == by_leaf(engine.log, engine.first_tie), seed
            if engine.first_tie >= engine.time and result != RUNNING:
                assert (world.now, agent.status.name.lower()) == (engine.time, result), seed
        compared.update(what for _, _, what in by_leaf(engine.log, engine.first_tie))
        untied += engine.first_tie == TICKS
    assert untied > 0.75 * trees
    assert min(compared[what] for what in ("start", "halt", SUCCESS, FAILURE)) > trees / 4


def blocked_robot():
    return robot.Robot(crates={(3, 0)}, people={robot.DOOR})


def beneath(parent):
    """The example's tree, inside a node that takes turns."""
    text = (Path(robot.__file__).parent / "deliver.xml").read_text("utf-8")
    body = text[text.index("<RecoveryNode") : text.index("</BehaviorTree>")]
    return loads(document(f"<{parent}><AlwaysSuccess/>{body}</{parent}>"), robot.registry)


@pytest.mark.parametrize("parent", ["Sequence", "ReactiveSequence", "Parallel"])
@everywhere
async def test_the_robot_arrives_at_the_same_time(stage, parent):
    agent = stage.spawn(beneath(parent), subject := blocked_robot())
    for _ in range(201):
        await stage.play(0.1)
    assert not agent.done
    await stage.play(0.2)
    assert (bool(agent.status), subject.place, subject.honks) == (True, robot.GOAL, 1)


@pytest.mark.parametrize("parent", ["Sequence", "ReactiveSequence"])
def test_the_robot_can_be_saved_at_every_frame(parent):
    tree = beneath(parent)
    with SavingStage(Catalog({"deliver": tree}, modules=["examples"]), Scheduler(frame=0.5)) as stage:
        agent = stage.spawn(tree, blocked_robot())
        stage.run()
        assert agent.status


def test_the_example_tells_its_story(capsys):
    robot.main()
    story, fleet = capsys.readouterr().out.split("A fleet of 1,000")
    assert [line for line in story.splitlines() if "plans" not in line] == [
        " 0.8 s  at (1, 0)  is blocked by (3, 0)",
        "10.0 s  at (6, 1)  is blocked by (7, 0)",
        "12.0 s  at (6, 1)  finds no way",
        "12.0 s  at (6, 1)  forgets the obstacles",
        "12.0 s  at (6, 1)  is blocked by (7, 0)",
        "14.0 s  at (6, 1)  finds no way",
        "14.0 s  at (6, 1)  honks",
        "17.0 s  at (6, 1)  forgets the obstacles",
        "20.2 s  at (9, 0)  has arrived",
    ]
    assert fleet.splitlines()[1:] == ["   312 arrived", "   446 arrived after honking", "   242 gave up"]
