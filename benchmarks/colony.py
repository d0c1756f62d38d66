"""What choosing and sharing cost: queues at two sizes, a Dynamic subtree, and writes to watched fields."""

import dataclasses
import gc
import itertools
import time
from functools import partial

import attrs

from sapwood import (
    Action,
    Condition,
    Dynamic,
    Guard,
    Mailbox,
    Receive,
    Repeater,
    Reserve,
    Scheduler,
    Sequence,
    Slots,
    Timeout,
    Wait,
    changed,
    sleep,
    watched,
)

from .measure import in_fresh_process, take_turns, timed


def _check(done, expected):
    if done != expected:
        raise SystemExit(f"{done} of {expected} were done")


def queue_for_one_slot(agents):
    """Every third gives up, from the middle of the queue."""
    turn = Reserve(Wait(0.001), Slots(1))
    with Scheduler() as world:
        crowd = [
            world.spawn(turn if number % 3 else Timeout(turn, (agents - number) / 3000 + 0.001))
            for number in range(agents)
        ]
        world.step(agents / 1000 + 1)
        _check(sum(agent.done for agent in crowd), agents)


def deliver_messages(messages):
    """In ten bursts, to a receiver for each hundred."""
    mailbox, received = Mailbox(), []
    with Scheduler() as world:
        tree = Repeater(Receive(mailbox, receive=list.append))
        for _ in range(messages // 100):
            world.spawn(tree, received)
        for burst in range(10):
            for message in range(messages // 10):
                mailbox.put((burst, message))
            world.step(1)
        _check(len(received), messages)


@attrs.define
class Worker:
    job: object = None
    rested: bool = watched(True)
    loads: int = 0


async def walk(worker):
    await sleep(1)


def unload(worker):
    worker.loads += 1


def is_rested(worker):
    return worker.rested


JOBS = {
    "A job: a Guard and a Timeout over two walks and two quick leaves": Guard(
        Timeout(Sequence(Condition(is_rested), Action(walk), Action(unload), Action(walk)), 9),
        when=is_rested,
        watch="rested",
    ),
    "The worst case: one leaf that sleeps once": Action(walk),
}


def work(job, agents):
    """The CPU of a fixed and a dynamic crowd. They take short turns, so that both meet the same noise."""
    with Scheduler() as fixed, Scheduler() as dynamic:
        for world, tree in ((fixed, Repeater(job)), (dynamic, Repeater(Dynamic(lambda worker: worker.job)))):
            for _ in range(agents):
                world.spawn(tree, Worker(job))
            world.step(3)
        gc.collect()  # or one side pays for what was measured before
        seconds = [0, 0]
        for _ in range(30):
            for side, world in enumerate((fixed, dynamic)):
                start = time.process_time()
                world.step(2)
                seconds[side] += time.process_time() - start
        return seconds


def _body():
    return {"__annotations__": {"hp": int}, "hp": watched(0)}


CLASSES = {
    "attrs": attrs.define(type("A", (), _body())),
    "dataclass with slots": dataclasses.dataclass(slots=True, weakref_slot=True)(type("B", (), _body())),
    "dataclass": dataclasses.dataclass(type("C", (), _body())),
    "plain class": type("D", (), _body()),
}


def write(subject, count):
    for value in itertools.islice(itertools.cycle((1, 2)), count):
        subject.hp = value


def time_writes(kind, count):
    changed(subject := kind(), "hp")
    return timed(write, subject, count)[0] / count


def costs(agents):
    queues = {"agents queue for one slot": (queue_for_one_slot, agents)}
    queues["messages pass through one mailbox"] = (deliver_messages, 10 * agents)
    return {
        "queues": {
            name: [timed(play, size // 10)[0], timed(play, size)[0], size]
            for name, (play, size) in queues.items()
        },
        "jobs": {name: work(job, agents // 5) for name, job in JOBS.items()},
        "writes": {name: [time_writes(kind, 100 * agents)] for name, kind in CLASSES.items()},
    }


def measure(agents, rounds, status):
    runs = take_turns({"costs": partial(in_fresh_process, costs, agents)}, rounds, status)["costs"]
    return {
        table: {name: [*map(min, zip(*(run[table][name] for run in runs), strict=True))] for name in rows}
        for table, rows in runs[0].items()
    }
