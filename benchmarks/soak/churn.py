"""Short-lived monsters that crash, are cancelled and are swapped, and the books that are kept on them."""

import random
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

import attrs
import trio

from examples.game_server.monsters import MONSTER, lair
from examples.game_server.realm import Monster, Realm
from sapwood import (
    Action,
    Agent,
    Ensure,
    Event,
    EventKind,
    Guard,
    Node,
    Parallel,
    Race,
    Repeater,
    Sequence,
    Timeout,
    Wait,
    current_agent,
    next_frame,
    now,
    shield,
    sleep,
)

POPULATION = 4000
_BATCH = 2500
_ONE_TRACED_IN = 4


class PlannedCrash(Exception):
    pass


@attrs.define(eq=False)
class Drifter(Monster):
    tally: Counter[str] = attrs.field(kw_only=True)
    open_leaves: int = 0
    open_nodes: set[object] = attrs.Factory(set)
    crashed: bool = False


def counted(body: Callable[[Drifter], Awaitable[None]]) -> Node[Drifter]:
    """Keeps its own count of starts and endings, because an observer would turn the compiler off."""

    async def leaf(drifter: Drifter) -> None:
        drifter.tally["leaf starts"] += 1
        drifter.open_leaves += 1
        try:
            await body(drifter)
        finally:
            drifter.tally["leaf endings"] += 1
            drifter.open_leaves -= 1

    return Action(leaf, name=body.__name__)


def moment(drifter: Drifter) -> float:
    return 0.01 * (1 + drifter.number % 7)


@counted
async def doze(drifter: Drifter) -> None:
    await sleep(moment(drifter))


@counted
async def hibernate(_: Drifter) -> None:
    await sleep(3600)  # its timer must not outlive it


@counted
async def walk(_: Drifter) -> None:
    await next_frame()


@counted
async def crash(drifter: Drifter) -> None:
    await sleep(moment(drifter))
    drifter.crashed = True
    raise PlannedCrash


@counted
async def linger(_: Drifter) -> None:
    try:
        await sleep(3600)
    finally:
        with shield(0.02):
            await sleep(3600)


@counted
async def use_trio(drifter: Drifter) -> None:
    with trio.move_on_after(0.05):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(sleep, moment(drifter))
            await trio.sleep(0.01)


@counted
async def delegate(drifter: Drifter) -> None:
    await Agent(doze, drifter).run()


def wound(drifter: Drifter) -> None:
    drifter.health -= 1


TREES = [
    Sequence(doze, walk, doze),
    Timeout(MONSTER, 0.1),
    Timeout(hibernate, moment),
    Race(doze, linger),
    Parallel(crash, hibernate),
    Ensure(crash, doze),
    Ensure(Timeout(Repeater(walk), moment), crash),
    Parallel(
        Guard(hibernate, when=lambda self: self.health == 20, watch="health"), Sequence(doze, Action(wound))
    ),
    Race(delegate, Wait(0.04)),
] * 5 + [Timeout(Sequence(use_trio, hibernate), 0.04)]  # I/O is the exception in a crowd


class Churn:
    def __init__(self, seed: int) -> None:
        self.tally: Counter[str] = Counter()
        self.problems: Counter[str] = Counter()
        self._dice = random.Random(seed)
        self._living: list[Agent[Drifter]] = []

    async def run(self, realm: Realm, wanted: Callable[[], bool]) -> None:
        """Spawn and meddle as fast as the world keeps up, while more are `wanted()`. Wait for the last."""
        while (more := wanted()) or self._living:
            for _ in range(min(_BATCH, POPULATION - len(self._living)) if more else 0):
                self._spawn(realm)
            await Agent(Action(self._meddle_for_a_while)).run(realm.world)
            await realm.world.settle()
            for agent in self._living:
                if agent.done:
                    self._audit(agent)
            self._living = [agent for agent in self._living if not agent.done]

    def on_error(self, agent: Agent[Any], error: Exception) -> None:
        if isinstance(agent.subject, Drifter) and ExceptionGroup("", [error]).split(PlannedCrash)[1] is None:
            self.tally["crashes reported"] += 1
        else:
            self.problems[f"an agent crashed unplanned: {error!r}"] += 1

    def _spawn(self, realm: Realm) -> None:
        number = self.tally["spawned"]
        self.tally["spawned"] += 1
        drifter = Drifter(realm, -1 - number, lair(realm, self._dice), tally=self.tally)
        drifter.set_path(drifter.home, drifter.home)
        agent = realm.world.spawn(self._dice.choice(TREES), drifter, delay=self._dice.choice([0, 0, 0.02]))
        if number % _ONE_TRACED_IN == 0:
            agent.observe(self._book)
        self._living.append(agent)

    async def _meddle_for_a_while(self, _: None) -> None:
        """On game time: under lag, most drifters would be over before a task outside got to them."""
        for _step in range(10):
            await sleep(0.005)
            for agent in self._dice.sample(self._living, len(self._living) // 25):
                if not agent.done:
                    self._meddle(agent)

    def _meddle(self, agent: Agent[Drifter]) -> None:
        if self._dice.random() < 0.5:
            self.tally["cancels"] += 1
            agent.cancel()
        else:
            self.tally["swaps"] += 1
            agent.subject.health = 20
            agent.swap(self._dice.choice(TREES))

    def _book(self, event: Event) -> None:
        open_nodes, starts = event.agent.subject.open_nodes, event.kind is EventKind.START
        self.tally["node starts" if starts else "node endings"] += 1
        if starts == (event.position in open_nodes):
            self.problems["a node started twice" if starts else "a node ended without a start"] += 1
        open_nodes ^= {event.position}

    def _audit(self, agent: Agent[Drifter]) -> None:
        drifter = agent.subject
        drifter.vanish()
        self.tally["lifetimes"] += 1
        self.tally["crashes"] += drifter.crashed
        if drifter.open_leaves or drifter.open_nodes:
            self.problems["an agent was done while a start had no ending"] += 1
        if drifter.crashed != (agent.error is not None):
            self.problems["a crash was lost, or reached the wrong agent"] += 1


@attrs.define
class Metronome:
    """A healthy agent that would notice any disturbance: each beat must come at its exact game time."""

    period: float
    uses_trio: bool
    beats: int = 0
    off_beat: int = 0


async def beat(metronome: Metronome) -> None:
    if metronome.uses_trio:
        await trio.lowlevel.checkpoint()  # gives it a task of its own
    agent, start = current_agent(), now()
    while True:
        await sleep(metronome.period)
        metronome.beats += 1
        on_time = abs(now() - start - metronome.beats * metronome.period) < 1e-6
        metronome.off_beat += not on_time or current_agent() is not agent
