"""One reactive behaviour, built in Python and loaded from XML; and a wide Parallel."""

import random
from functools import partial

import attrs

from sapwood import Action, Guard, Repeater, Scheduler, Selector, Sequence, sleep, watched
from sapwood.xml import Registry, blackboard, loads

from .measure import best_of, in_fresh_process, timed
from .monsters import checksum
from .reactive import CHASE, PATROL, STAND, STRIKE, finish, milliseconds

FRAME = 0.05
FILE = """\
<root BTCPP_format="4"><BehaviorTree ID="Sentry">
  <Repeat num_cycles="-1"><ForceSuccess><Fallback>
    <ReactiveSequence>
      <ScriptCondition code="alarmed"{hook}/>
      <Sequence><Do deed="{CHASE}"/><Do deed="{STRIKE}"/></Sequence>
    </ReactiveSequence>
    <ReactiveSequence>
      <ScriptCondition code="!alarmed"{hook}/>
      <Sequence><Do deed="{PATROL}"/><Do deed="{STAND}"/></Sequence>
    </ReactiveSequence>
  </Fallback></ForceSuccess></Repeat>
</BehaviorTree></root>"""


@attrs.define
class Sentry:
    roll: int
    score: int = 0
    alarmed: bool = watched(False)


async def do(sentry, deed: int) -> None:
    await sleep(milliseconds(sentry) / 1000)
    finish(sentry, deed)


def _in_python():
    def branch(when, *deeds):
        return Guard(
            Sequence(*(Action(partial(do, deed=deed)) for deed in deeds)), when=when, watch="alarmed"
        )

    fight, roam = branch(lambda s: s.alarmed, CHASE, STRIKE), branch(lambda s: not s.alarmed, PATROL, STAND)
    return Repeater(Selector(fight, roam))


def _from_file(hook):
    registry = Registry()
    registry.action(do, name="Do")
    return loads(FILE.format(hook=hook, CHASE=CHASE, STRIKE=STRIKE, PATROL=PATROL, STAND=STAND), registry)


TREES = {
    "Python": _in_python,
    "XML": partial(_from_file, ""),
    "XML, with ticks": partial(_from_file, ' _post="1"'),
}


def play(name, agents, seconds):
    tree, dice = TREES[name](), random.Random(1)
    turns = [dice.sample(range(agents), max(1, agents // 80)) for _ in range(round(seconds / FRAME))]
    sentries, alarms = [*map(Sentry, range(agents))], [False] * agents

    def run():
        world = Scheduler()
        crowd = [world.spawn(tree, sentry) for sentry in sentries]
        if name == "Python":
            setters = [partial(setattr, sentry, "alarmed") for sentry in sentries]
        else:
            setters = [partial(blackboard(agent).__setitem__, "alarmed") for agent in crowd]
        for setter in setters:
            setter(False)
        for numbers in turns:
            world.step(FRAME)
            for number in numbers:
                alarms[number] = not alarms[number]
                setters[number](alarms[number])

    return {"cpu_seconds": timed(run)[0], "checksum": checksum(sentries)}


def wide_parallel(width):
    sleeps = "".join(f'<Sleep msec="{number + 1}"/>' for number in range(width))
    tree = loads(
        f'<root BTCPP_format="4"><BehaviorTree ID="T"><Parallel>{sleeps}</Parallel></BehaviorTree></root>'
    )

    def run():
        with Scheduler() as world:
            world.spawn(tree)
            world.step(width)

    return width, min(timed(run)[0] for _ in range(4))


def measure(agents, seconds, rounds, status):
    sides = {name: partial(in_fresh_process, play, name, agents, seconds) for name in TREES}
    trees = best_of(sides, {**dict.fromkeys(sides, rounds), "XML, with ticks": 1}, status)
    return {"trees": trees, "parallel": [in_fresh_process(wide_parallel, width) for width in (50, 500)]}
