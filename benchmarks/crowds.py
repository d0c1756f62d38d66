"""The monster workload in lockstep, on every engine, at every size."""

import tracemalloc

from . import monsters
from .engines import ENGINES
from .measure import in_fresh_process, side_by_side, timed

SLOWEST = {"trio_script", "async_btree", "py_trees"}
SLOW = SLOWEST | {"bonsai"}
MOST_WEIGHED = 100_000  # tracing the allocations of a million agents takes minutes


def plan(agents, rounds):
    """The game seconds for a crowd of this size, and the rounds for each engine."""
    if agents <= 10_000:
        names = [name for name in ENGINES if agents <= 1000 or name not in SLOWEST]
        return 30, {name: 1 if name in SLOW else rounds for name in names}
    if agents <= 100_000:
        return 10, {name: 1 for name in ENGINES if name not in SLOW}
    return 10, {"floor": 1, "sapwood_stepped": 1}


def _crowd(name, agents):
    ENGINES[name]([monsters.Monster(0)], 1)  # imports are not the engine's running cost
    return [monsters.Monster(index) for index in range(agents)]


def play(name, agents, seconds, *pace):
    crowd = _crowd(name, agents)
    cpu, _ = timed(ENGINES[name], crowd, seconds, *pace)
    return {"cpu_seconds": cpu, "checksum": monsters.checksum(crowd)}


def weigh(name, agents):
    """The peak of the Python heap, in bytes an agent, without the subjects."""
    crowd = _crowd(name, agents)
    tracemalloc.start()
    for monster in crowd:  # the game replaces these numbers, and the new ones belong to the subject too
        monster.roll += 1000
        monster.score += 500_000
    before = tracemalloc.get_traced_memory()[0]
    ENGINES[name](crowd, 3)
    return (tracemalloc.get_traced_memory()[1] - before) / agents


def measure(agents, rounds, status):
    seconds, turns = plan(agents, rounds)
    best = side_by_side(play, turns, (agents, seconds), turns, lambda text: status(f"{agents:,}, {text}"))
    rows = {}
    for name, run in best.items():
        status(f"{agents:,}, {name}, memory")
        # bonsai's memory is Rust's, which tracemalloc cannot see.
        weighed = name != "bonsai" and agents <= MOST_WEIGHED
        rows[name] = {
            "microseconds_per_agent_second": run["cpu_seconds"] / agents / seconds * 1e6,
            "times_floor": run["cpu_seconds"] / best["floor"]["cpu_seconds"],
            "bytes_per_agent": in_fresh_process(weigh, name, agents) if weighed else None,
        }
    return {"agents": agents, "seconds": seconds, "checksum": best["floor"]["checksum"], "engines": rows}
