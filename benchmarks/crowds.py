"""The monster workload on every engine, at every size."""

import tracemalloc

from . import monsters
from .engines import ENGINES
from .measure import agree, in_fresh_process, timed

SLOW = {"bonsai", "trio_script", "async_btree", "py_trees"}
MIDDLING = {"simpy_script", "state_machine_32hz", "sapwood_xml"}


def plan(agents):
    """The game seconds for a crowd of this size, and the rounds for each engine."""
    if agents <= 10_000:
        return 30, {name: (3 if agents <= 1000 else 1) if name in SLOW else 9 for name in ENGINES}
    if agents <= 100_000:
        return 10, {name: 3 for name in ENGINES if name not in SLOW}
    return 10, {name: 1 for name in ENGINES if name not in SLOW | MIDDLING}


def _crowd(name, agents):
    ENGINES[name]([monsters.Monster(0)], 1)  # imports are not the engine's running cost
    return [monsters.Monster(index) for index in range(agents)]


def play(name, agents, seconds):
    crowd = _crowd(name, agents)
    cpu, _ = timed(ENGINES[name], crowd, seconds)
    return cpu, monsters.checksum(crowd)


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


def measure(agents, status, most_rounds=None):
    seconds, rounds = plan(agents)
    best, checksums = {}, {}
    for turn in range(most_rounds or max(rounds.values())):
        for name in [name for name in rounds if turn < rounds[name]]:
            status(f"{name}, round {turn + 1}")
            cpu, checksums[name] = in_fresh_process(play, name, agents, seconds)
            best[name] = min(cpu, best.get(name, cpu))
        agree(checksums)
    rows = {}
    for name, cpu in best.items():
        status(f"{name}, memory")
        rows[name] = {
            "microseconds_per_agent_second": cpu / agents / seconds * 1e6,
            "times_floor": cpu / best["floor"],
            # bonsai's memory is Rust's, which tracemalloc cannot see.
            "bytes_per_agent": None if name == "bonsai" else in_fresh_process(weigh, name, agents),
        }
    return {"agents": agents, "seconds": seconds, "checksum": checksums["floor"], "engines": rows}
