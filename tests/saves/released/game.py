"""One agent in every kind of node, and in every kind of wait. Its code is part of the saves."""

import collections
import enum
import random

import attrs

import sapwood as sw
from sapwood.saves import Catalog
from sapwood.xml import InOut, Registry, blackboard, loads

GONG = sw.Signal("gong")
BENCH, POST = sw.Slots(1), sw.Mailbox()
SAVED_AT = (0.35, 1.45, 2.6)
END = 8


class Mood(enum.Enum):
    CALM = 1
    CROSS = 2


@attrs.define(eq=False)
class Actor:
    name: str
    ready: bool = sw.watched(True)
    mood: Mood = sw.watched(Mood.CALM)
    poke: sw.Signal = attrs.Factory(sw.Signal)
    diary: collections.deque = attrs.Factory(collections.deque)
    dice: random.Random = attrs.Factory(lambda: random.Random(1))
    friend: object = None

    def note(self, what):
        self.diary.append(f"{what}@{sw.now():g}")


async def pause(actor, seconds):
    await sw.sleep(seconds)
    return int(sw.current_agent().random.random() * 9) + int(actor.dice.random() * 9)


async def work(actor):
    total = 0
    try:
        for step, word in enumerate(["dig", "lift"]):
            total += await pause(actor, 0.5)
            actor.note(f"{step} {word} {total}")
    finally:
        with sw.shield(1):
            await sw.sleep(0.3)
            actor.note("rested")


async def slip(actor):
    actor.note(f"slipped {await sw.next_frame():.3f}")
    await sw.sleep(0.7)
    return False


async def think(actor):
    await sw.sleep(0.6)
    return actor.ready


async def delegate(actor):
    return await sw.Agent(WORK, actor).run()


async def hire(actor):
    return await sw.current_agent().scheduler.spawn(WORK, actor, delay=0.5).wait()


def is_ready(actor):
    return actor.ready


def poke_of(actor):
    return actor.poke


async def sit(actor):
    async with BENCH:
        await sw.sleep_until(sw.now() // 1 + 1)
    actor.note(f"sat, {sw.current_agent().last_failure!r}")


def stumble(actor):
    raise KeyError("stone")


def inbox_of(actor):
    return sw.current_agent().inbox


@attrs.define
class Tally:
    runs: int = 0
    rest: object = None


@attrs.frozen
class Own(sw.Node):
    first: sw.Node
    second: sw.Node

    async def run(self, ctx):
        tally, pacer = ctx.state(Tally), ctx.pacer()
        tally.runs, tally.rest = tally.runs + 1, ctx.countdown(3)
        with ctx.scope() as scope:
            scope.interrupt_after(1.2)
            scope.call_after(0.8, lambda: ctx.subject.note(f"run {tally.runs} {tally.rest.remaining:g}"))
            recheck = scope.interrupt_when(lambda actor: not actor.ready, every=0.4)
            async with ctx.group() as group:
                branches = [group.start(self.first), group.start(self.second)]
                await group.wait(failures=1)
                recheck()
        await pacer.pace()
        return branches[0].status or sw.Status.FAILURE


@attrs.frozen
class WhileReady(sw.BaseGuard):
    child: sw.Node

    def is_ready(self, ctx):
        return ctx.subject.ready


WORK, SLIP = sw.Action(work), sw.Action(slip)
TREES = {
    "work": WORK,
    "leaves": sw.Sequence(sw.Condition(think), sw.Action(work, precondition=think), sw.Wait(0.5)),
    "results": sw.Selector(sw.ForceFailure(WORK), sw.Inverter(sw.ForceSuccess(SLIP)), sw.Action(hire)),
    "chance": sw.RandomSelector(SLIP, sw.Probability((1, SLIP), (2, WORK)), SLIP),
    "loops": sw.Retry(sw.Repeater(SLIP, 2, stop_on_failure=True), 3),
    "resuming": sw.Timeout(sw.ResumingSequence(sw.Wait(0.4), sw.Action(delegate), WORK), 1.3),
    "cooldown": sw.Selector(sw.Cooldown(WORK, 2), SLIP),
    "priority": sw.Priority(
        sw.Guard(SLIP, when=is_ready, watch="ready"),
        sw.Guard(sw.Cooldown(sw.Wait(0.2), 1), when=is_ready, watch=poke_of),
        sw.Selector(WhileReady(WORK), sw.WaitUntil(is_ready, every=0.3)),
    ),
    "together": sw.Parallel(sw.Race(WORK, sw.Wait(0.9)), sw.WaitForSignal(GONG), sw.WaitForSignal(poke_of)),
    "service": sw.Service(WORK, lambda actor: actor.note("beat"), every=0.4, jitter=0.1),
    "cleanup": sw.Timeout(sw.Ensure(sw.Uninterruptible(sw.Wait(0.5)), sw.Sequence(WORK), grace=2), 0.2),
    "own": Own(WORK, sw.Wait(5)),
    "machine": sw.StateMachine(
        sw.State(
            Mood.CALM, sw.Transition(Mood.CROSS, on=poke_of), sw.Transition(Mood.CROSS, after=2), tree=WORK
        ),
        sw.State(Mood.CROSS, sw.Transition(Mood.CALM, when=is_ready, watch="ready"), tree=SLIP),
        field="mood",
    ),
    "scores": sw.Utility((is_ready, SLIP), (0.5, WORK), stickiness=0.1, watch="ready"),
    "reserve": sw.Reserve(WORK, BENCH),
    "sit": sw.Sequence(sw.Inverter(sw.Action(stumble, fail_on=KeyError)), sw.Action(sit)),
    "receive": sw.Sequence(sw.Receive(POST, receive=Actor.note), sw.Wait(0.9)),
    "dynamic": sw.Dynamic(lambda actor: TREES["own" if actor.ready else "cooldown"]),
    "backoff": sw.Retry(sw.Cooldown(SLIP, 1, key="slip"), 3, delay=0.4, backoff=2, jitter=0.1),
    "job": sw.Timeout(sw.ResumingSequence(sw.Wait(0.4), WORK, job=is_ready), 0.9),
    "orders": sw.Timeout(
        sw.StateMachine(
            sw.State("idle", sw.Transition("busy", on=inbox_of, receive=Actor.note)),
            sw.State("busy", sw.Transition("idle", on=sw.Status.SUCCESS), tree=WORK),
            resume=True,
        ),
        2,
    ),
}

registry = Registry()
registry.action(work, name="Work")
registry.action(slip, name="Slip")
registry.condition(think, name="Think")


@registry.action(name="Count")
async def count(actor, total: InOut[int]):
    await sw.sleep(0.6)
    total.set(total.get() + 1)


OK, COUNT = '<ScriptCondition code="ok"/>', '<Count total="{n}"/>'
FILES = {
    "reactive": f"<ReactiveSequence>{OK}<Think/><Sequence><Work/>{COUNT}</Sequence></ReactiveSequence>",
    "parallel": f'<Parallel success_count="2"><Work/><Delay delay_msec="400">{COUNT}</Delay></Parallel>',
    "all": f"<ParallelAll><KeepRunningUntilFailure><Slip/></KeepRunningUntilFailure>{COUNT}</ParallelAll>",
    "while do": f"<WhileDoElse>{OK}<Work/><Slip/></WhileDoElse>",
    "switch": f'<Switch2 variable="{{n}}" case_1="0" case_2="1">{COUNT}<Work/><Slip/></Switch2>',
    "timeout": '<Timeout msec="{wait}">'
    '<RetryUntilSuccessful num_attempts="3"><Work/></RetryUntilSuccessful></Timeout>',
    "scripts": '<Inverter><Work _while="ok" _onHalted="n += 10" _post="n += 1"/></Inverter>',
    "memory": f'<SequenceWithMemory>{COUNT}<Slip _skipIf="n &gt; 2"/></SequenceWithMemory>',
    "if": f'<IfThenElse><Think/><TryCatch><Slip/>{COUNT}</TryCatch><Sleep msec="{{wait}}"/></IfThenElse>',
    "once": f"<Sequence><RunOnce><Work/></RunOnce>"
    f'<LoopInt queue="1;2" value="{{x}}">{COUNT}</LoopInt></Sequence>',
    "waiting": f'<Precondition if="!ok" else="RUNNING">'
    f'<WaitValueUpdate entry="{{n}}">{COUNT}</WaitValueUpdate></Precondition>',
}
for name, body in FILES.items():
    TREES[f"xml {name}"] = loads(
        f'<root BTCPP_format="4"><BehaviorTree ID="T">{body}</BehaviorTree></root>', registry
    )


async def direct(agents):
    for turn in range(99):
        await sw.sleep(1.1)
        GONG.fire()
        for copy in range(2):
            POST.put(f"letter {turn}.{copy}")
        for agent in agents:
            agent.subject.ready = blackboard(agent)["ok"] = turn % 2 == 1
            agent.subject.poke.fire()
            agent.inbox.put(f"order {turn}")
        agents[0].resume() if agents[0].paused else agents[0].pause()


TREES = {name: sw.Repeater(tree) for name, tree in TREES.items()}
DIRECTOR = sw.Action(direct)
CATALOG = Catalog({**TREES, "director": DIRECTOR}, modules=[__name__])


def begin(world):
    agents = [world.spawn(tree, Actor(name), name=name) for name, tree in TREES.items()]
    for agent, other in zip(agents, reversed(agents), strict=True):
        agent.subject.friend = other.subject
        blackboard(agent).update(ok=True, n=0, wait=700)
    world.spawn(DIRECTOR, agents, name="director")
    return agents


def play_to(world, time):
    while world.now < time - 1e-9:
        world.step(0.05)


def story(agents):
    return {agent.name: f"{' '.join(agent.subject.diary)} n={blackboard(agent).get('n')}" for agent in agents}
