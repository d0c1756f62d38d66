"""The reactive workload: one behaviour with interrupts and irregular durations, on sapwood and on SimPy.

forever, by priority:
    while hurt:    flee, and recover
    while alarmed: chase for at most 1.5 s; then strike and shout at once, and calm down
    else:          patrol (3 times in 4) or stand

Between frames the game alarms each sentry about every 5 s, and hurts it about every 15 s. A deed takes
from 0.2 to 2.2 s, to the millisecond. Both engines must reach one checksum.
"""

import gc
import random
from array import array

import attrs

from sapwood import (
    Action,
    ForceSuccess,
    Guard,
    Parallel,
    Priority,
    Probability,
    Repeater,
    Scheduler,
    Sequence,
    Timeout,
    sleep,
    watched,
)  # fmt: skip

from .measure import timed
from .monsters import checksum

FLEE, CHASE, STRIKE, SHOUT, PATROL, STAND = range(1, 7)
SEED = 1
FRAME_MS = 50
CHASE_LIMIT_MS = 1500


@attrs.define
class WatchedSentry:
    roll: int
    score: int = 0
    hurt: bool = watched(False)
    alarmed: bool = watched(False)


@attrs.define
class PlainSentry:
    roll: int
    score: int = 0
    hurt: bool = False
    alarmed: bool = False


def milliseconds(sentry):
    sentry.roll = (sentry.roll * 219 + 7) % 32749
    return 200 + sentry.roll % 2000


def finish(sentry, deed):
    sentry.score = (sentry.score * 31 + deed) % 1000003


@attrs.frozen
class Script:
    """All that is decided by chance, worked out before the clock starts."""

    agents: int
    frames: list  # for each frame, pairs of a sentry's number and the field that is set
    draws: list  # for each sentry, what its agent's generator gives; SimPy gets these for free

    @classmethod
    def write(cls, agents, seconds):
        dice = random.Random(SEED)
        per_frame = max(1, agents * FRAME_MS * 4 // 15_000)
        frames = [
            [
                (i, "hurt" if dice.random() < 0.25 else "alarmed")
                for i in dice.sample(range(agents), per_frame)
            ]
            for _ in range(seconds * 1000 // FRAME_MS)
        ]
        with Scheduler(seed=SEED) as world:
            generators = [world.spawn(Sequence()).random for _ in range(agents)]
        return cls(
            agents, frames, [array("d", [g.random() for _ in range(seconds * 3 + 9)]) for g in generators]
        )


def sentry_tree():
    def do(deed):
        async def act(sentry):
            await sleep(milliseconds(sentry) / 1000)
            finish(sentry, deed)

        return Action(act)

    def recover(sentry):
        sentry.hurt = False

    def calm_down(sentry):
        sentry.alarmed = False

    fight = Sequence(
        ForceSuccess(Timeout(do(CHASE), CHASE_LIMIT_MS / 1000)),
        Parallel(do(STRIKE), do(SHOUT)),
        Action(calm_down),
    )
    return Repeater(
        Priority(
            Guard(Sequence(do(FLEE), Action(recover)), when=lambda s: s.hurt, watch="hurt"),
            Guard(fight, when=lambda s: s.alarmed, watch="alarmed"),
            Probability((3, do(PATROL)), (1, do(STAND))),
        )
    )


def on_sapwood(script):
    sentries = [WatchedSentry(number) for number in range(script.agents)]
    world, tree = Scheduler(seed=SEED), sentry_tree()
    for sentry in sentries:
        world.spawn(tree, sentry)
    for writes in script.frames:
        world.step(FRAME_MS / 1000)
        for number, field in writes:
            setattr(sentries[number], field, True)
    return sentries


def on_simpy(script):
    import simpy

    env = simpy.Environment()

    def side_deed(sentry, deed):
        try:
            yield env.timeout(milliseconds(sentry))
            finish(sentry, deed)
        except simpy.Interrupt:
            pass

    def live(sentry, draws):
        while True:
            side_deeds = ()
            try:
                if sentry.hurt:
                    yield env.timeout(milliseconds(sentry))
                    finish(sentry, FLEE)
                    sentry.hurt = False
                elif sentry.alarmed:
                    chase = env.timeout(milliseconds(sentry))
                    if chase in (yield chase | env.timeout(CHASE_LIMIT_MS)):
                        finish(sentry, CHASE)
                    side_deeds = env.process(side_deed(sentry, STRIKE)), env.process(side_deed(sentry, SHOUT))
                    yield env.all_of(side_deeds)
                    sentry.alarmed = False
                else:
                    deed = PATROL if next(draws) < 0.75 else STAND
                    yield env.timeout(milliseconds(sentry))
                    finish(sentry, deed)
            except simpy.Interrupt:
                for process in side_deeds:
                    if process.is_alive:
                        process.interrupt()

    sentries = [PlainSentry(number) for number in range(script.agents)]
    lives = [env.process(live(*pair)) for pair in zip(sentries, map(iter, script.draws), strict=True)]
    for writes in script.frames:
        env.run(until=env.now + FRAME_MS)
        while env.peek() == env.now:  # run() stops short of the last instant
            env.step()
        for number, field in writes:
            sentry = sentries[number]
            if not sentry.hurt and not getattr(sentry, field):
                lives[number].interrupt()
            setattr(sentry, field, True)
    return sentries


ENGINES = {"sapwood": on_sapwood, "simpy": on_simpy}


def play(name, agents, seconds):
    ENGINES[name](Script.write(1, 1))  # imports are not the engine's running cost
    cpu, sentries = timed(ENGINES[name], Script.write(agents, seconds))
    return {"cpu_seconds": cpu, "checksum": checksum(sentries)}


def objects_per_agent(name, agents, seconds):
    """What the cycle collector tracks after the last frame, without the subjects."""
    counts = []

    def count():
        gc.collect()
        counts.append(len(gc.get_objects()))

    def frames_then_count():  # the engine is still alive when it asks for one more frame
        yield from script.frames
        count()

    ENGINES[name](Script.write(1, 1))
    script = Script.write(agents, seconds)
    count()
    ENGINES[name](attrs.evolve(script, frames=frames_then_count()))
    before, after = counts
    return (after - before - agents) / agents
