"""A very large tree: the time and memory to build it, and to run one pass through all of it."""

import itertools
import random
import re
from pathlib import Path

import attrs

from sapwood import (
    Action,
    Condition,
    Guard,
    Inverter,
    Parallel,
    Priority,
    Scheduler,
    Selector,
    Sequence,
    Status,
    Timeout,
    sleep,
    watched,
)

from .measure import in_fresh_process, timed

TOWER = 1000  # nodes in each child of the root
FLOOR = 20  # nodes at each level of a tower
PASSES = 4  # a large tree is walked twice, and compiled in its third
MOST_BYTES = 4e9


@attrs.define
class Visitor:
    leaves: int = 0
    awake: bool = watched(True)


def succeed(visitor):
    visitor.leaves += 1
    return True


def fail(visitor):
    return not succeed(visitor)


async def nap(visitor):
    await sleep(0.001)
    return succeed(visitor)


def is_awake(visitor):
    return visitor.awake


@attrs.define
class Builder:
    """Draws every shape, so that no cache of compiled code can stand in for the work."""

    dice: random.Random = attrs.Factory(lambda: random.Random(1))
    leaves: int = 0

    def tree(self, nodes):
        sizes = [TOWER - 1] + [TOWER] * (nodes // TOWER - 1)  # the root is a node too
        return Sequence(*map(self.tower, sizes))

    def tower(self, nodes):
        floors, rest = divmod(nodes - 1, FLOOR)
        tower = self.bush(rest + 1, True)
        for _ in range(floors):
            tower = Sequence(self.bush(FLOOR - 1, True), tower)
        return tower

    def bush(self, nodes, succeeds):
        """Exactly that many nodes, which all run."""
        if nodes == 1:
            self.leaves += 1
            return Action(self.dice.choice([succeed, nap])) if succeeds else Condition(fail)
        if nodes == 2 or self.dice.random() < 0.2:
            return self.decorator(nodes, succeeds)
        return self.composite(nodes, succeeds)

    def decorator(self, nodes, succeeds):
        kind = self.dice.choice([Inverter, Timeout, Guard])
        if kind is Inverter:
            return Inverter(self.bush(nodes - 1, not succeeds))
        child = self.bush(nodes - 1, succeeds)
        return Timeout(child, 60) if kind is Timeout else Guard(child, when=is_awake, watch="awake")

    def composite(self, nodes, succeeds):
        kind = self.dice.choice([Sequence, Sequence, Selector, Priority, Parallel if succeeds else Selector])
        cuts = sorted(self.dice.sample(range(1, nodes - 1), min(nodes - 2, self.dice.randint(1, 5))))
        *sizes, last = (end - start for start, end in itertools.pairwise([0, *cuts, nodes - 1]))
        goes_on_after = kind in (Sequence, Parallel)
        return kind(*[self.bush(size, goes_on_after) for size in sizes], self.bush(last, succeeds))


def peak_bytes():
    """Of this process, where Linux tells. `getrusage` would start from the peak of the parent."""
    status = Path("/proc/self/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 if status.exists() else None


def run_once(tree, seconds):
    with Scheduler() as world:
        agent = world.spawn(tree, Visitor())
        world.step(seconds)
    return agent


def play(nodes):
    run_once(Action(nap), 1)  # imports are not the tree's cost
    builder, before = Builder(), peak_bytes()
    build, tree = timed(builder.tree, nodes)
    passes = []
    for _ in range(PASSES):
        seconds, agent = timed(run_once, tree, nodes / 1000)
        if agent.status is not Status.SUCCESS or agent.subject.leaves != builder.leaves:
            raise SystemExit(f"a pass gave {agent.status} after {agent.subject.leaves} leaves")
        passes.append(seconds)
    peak = peak_bytes()
    return {
        "nodes": nodes,
        "build_seconds": build,
        "first_seconds": passes[0],
        "slowest_seconds": max(passes),
        "last_seconds": passes[-1],
        "peak_bytes": peak,
        "bytes_per_node": peak and (peak - before) / nodes,
    }


def measure(sizes, status):
    """Leaves out a size that would, going by the one before, swamp the machine."""
    rows, bytes_per_node = [], 0
    for nodes in sizes:
        if nodes * bytes_per_node > MOST_BYTES:
            rows.append({"nodes": nodes, "expected_bytes": nodes * bytes_per_node})
            continue
        status(f"{nodes:,} nodes")
        rows.append(in_fresh_process(play, nodes))
        bytes_per_node = rows[-1]["bytes_per_node"] or 0
    return rows
