"""What it costs to save and restore the demo's monsters, beside pickle for the subjects alone."""

import gc
import io
import pickle
import sys
import time
from functools import partial

import trio

from sapwood import Scheduler, open_scheduler
from sapwood._demo.arena import Arena
from sapwood._demo.brain import BRAIN
from sapwood.saves import Catalog, restore, save, save_async

from .measure import in_fresh_process, take_turns, timed

CATALOG = Catalog({"monster": BRAIN}, modules=["sapwood._demo"])
SECONDS_BEFORE = 6


def _populate(world, agents):
    arena = Arena(agents, 1)
    for monster in arena.monsters:
        world.spawn(BRAIN, monster, name=monster.name)
    world.advance(SECONDS_BEFORE)
    return arena


def _save(world, arena):
    file = io.BytesIO()
    save(world, file, CATALOG, state=arena, strict=True)
    return file.getvalue()


def _restore(data):
    world = Scheduler()
    return world, restore(world, io.BytesIO(data), CATALOG, strict=True).state


def costs(agents):
    sys.setrecursionlimit(100_000)
    with Scheduler(seed=1) as world:
        arena = _populate(world, agents)
        pickle_save, pickled = timed(pickle.dumps, arena.monsters)
        pickle_restore, _ = timed(pickle.loads, pickled)
        save_cpu, data = timed(_save, world, arena)
        restore_cpu, (copy, _) = timed(_restore, data)
        copy.close()
    times = {
        "save": save_cpu,
        "restore": restore_cpu,
        "pickle_save": pickle_save,
        "pickle_restore": pickle_restore,
    }
    return {"agents": agents, "bytes": len(data), **times}


def afterwards(agents, seconds):
    """The CPU of a crowd that was never saved, and of a restored one. Both are hidden from the collector."""
    unsaved, saved = Scheduler(seed=1), Scheduler(seed=1)
    arena = _populate(unsaved, agents)
    with saved:
        data = _save(saved, _populate(saved, agents))
    restored, restored_arena = _restore(data)
    gc.collect()
    gc.freeze()
    cpu = {unsaved: 0.0, restored: 0.0}
    with unsaved, restored:
        for _ in range(seconds):
            for world in cpu:
                start = time.process_time()
                world.advance(1)
                cpu[world] += time.process_time() - start
        end = round(unsaved.now * 1000)
        if arena.checksum(arena.monsters, end) != restored_arena.checksum(restored_arena.monsters, end):
            raise SystemExit("the restored crowd has another checksum")
    return {"unsaved_cpu": cpu[unsaved], "restored_cpu": cpu[restored]}


async def _standstill(agents):
    gaps = []

    async def watch():
        while True:
            before = time.perf_counter()
            await trio.sleep(0.001)
            gaps.append(time.perf_counter() - before)

    async with open_scheduler(seed=1, slow_leaf=None) as world, trio.open_nursery() as nursery:
        world.pause()
        arena = _populate(world, agents)
        await world.settle()
        world.resume()
        nursery.start_soon(watch)
        await trio.sleep(0.01)
        await save_async(world, io.BytesIO(), CATALOG, state=arena)
        await trio.sleep(0.01)
        nursery.cancel_scope.cancel()
    return max(gaps)


def standstill(agents):
    return trio.run(_standstill, agents)


def measure(agents, seconds, rounds, status):
    sides = {
        "costs": partial(in_fresh_process, costs, agents),
        "ten times": partial(in_fresh_process, costs, 10 * agents),
        "afterwards": partial(in_fresh_process, afterwards, agents, seconds),
        "standstill": partial(in_fresh_process, standstill, agents),
    }
    runs = take_turns(sides, rounds, status)

    def best(name):
        return {key: min(run[key] for run in runs[name]) for key in runs[name][0]}

    return {
        "sizes": [best("costs"), best("ten times")],
        **best("afterwards"),
        "standstill": min(runs["standstill"]),
    }
