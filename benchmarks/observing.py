"""What it costs to count the results of one leaf over a whole crowd."""

from collections import Counter
from functools import partial

from sapwood import EventKind, Position, Scheduler
from sapwood._demo.arena import Arena
from sapwood._demo.brain import BRAIN

from . import monsters
from .engines import monster_tree
from .measure import in_fresh_process, take_turns, timed

RESULTS = (EventKind.SUCCESS, EventKind.FAILURE)


def _demo(agents):
    return (
        BRAIN,
        Arena(agents, 1).monsters,
        next(at for at in Position.of(BRAIN) if at.node.label == "patrol"),
    )


def _lockstep(agents):
    tree = monster_tree()
    return tree, [*map(monsters.Monster, range(agents))], [*Position.of(tree)][-1]


WORKLOADS = {"The demo": _demo, "Monsters in lockstep": _lockstep}
WAYS = ("untraced", "`nodes=` and `kinds=`", "every event")


def play(workload, way, agents, seconds):
    tree, subjects, leaf = WORKLOADS[workload](agents)
    counts, world = Counter(), Scheduler(seed=1)

    def count(event):
        if event.position is leaf and event.kind in RESULTS:
            counts[event.kind is EventKind.SUCCESS] += 1

    if way != WAYS[0]:
        world.observe(count, **({"nodes": leaf, "kinds": RESULTS} if way == WAYS[1] else {}))
    for subject in subjects:
        world.spawn(tree, subject)
    return timed(world.step, seconds)[0], counts.total()


def measure(agents, seconds, rounds, status):
    found = {}
    for workload in WORKLOADS:
        sides = {way: partial(in_fresh_process, play, workload, way, agents, seconds) for way in WAYS}
        runs = take_turns(sides, {**dict.fromkeys(WAYS, rounds), WAYS[2]: 1}, status)
        if runs[WAYS[1]][0][1] != runs[WAYS[2]][0][1]:
            raise SystemExit(f"the two observers count differently: {runs}")
        found[workload] = {"counted": runs[WAYS[1]][0][1], **{way: min(runs[way])[0] for way in WAYS}}
    return found
