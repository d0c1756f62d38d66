"""What a coroutine costs, piece by piece. Each case takes a scale `n`, and gives CPU seconds for one."""

import asyncio
import math
import threading
import time
from functools import partial

import attrs
import trio

from sapwood import (
    Action,
    Condition,
    Guard,
    Node,
    Parallel,
    Repeater,
    Scheduler,
    Selector,
    Sequence,
    Timeout,
    Wait,
    open_scheduler,
    sleep,
    watched,
)  # fmt: skip

from .measure import on_mock_clock, timed

PASSES = 20  # for each of n / PASSES agents


def nothing(_=None):
    return True


async def nothing_async():
    pass


def function_call(n):
    def calls():
        for _ in range(n):
            nothing()

    return timed(calls)[0] / n


def generator_resume(n):
    def numbers():
        for _ in range(n):
            yield

    def resumes():
        for _ in numbers():
            pass

    return timed(resumes)[0] / n


def spawn(n):
    def lives():
        with Scheduler() as world:
            tree = Action(nothing)
            for _ in range(n // 10):
                world.spawn(tree)
            world.step(0)

    return timed(lives)[0] / (n // 10)


def one_pass(child, n, observer=None):
    """`child` must take one second."""
    with Scheduler() as world:
        tree = Repeater(child)
        if observer:
            world.observe(observer)
        for _ in range(n // PASSES):
            world.spawn(tree)
        world.step(0)
        return timed(world.step, PASSES)[0] / n


def node_visit(n, observer=None):
    crowded = Sequence(*[Condition(nothing)] * 100, Wait(1))
    return (one_pass(crowded, n // 10, observer) - one_pass(Wait(1), n // 10, observer)) / 100


@attrs.frozen
class PassThrough(Node):
    child: Node

    async def run(self, ctx):
        return await ctx.run(self.child)


async def sleep_for_ever(_, sleep=sleep, seconds=1.0):
    while True:
        await sleep(seconds)


def beneath(wrap, depth, n):
    tree = Action(sleep_for_ever)
    for _ in range(depth):
        tree = wrap(tree)
    return one_pass(tree, n)


@attrs.define
class Switch:
    on: bool = watched(True)


def guard_interrupt(n):
    def flips():
        for _ in range(PASSES):
            for switch in switches:
                switch.on = not switch.on
            world.step(1)

    def while_(state):
        return Guard(Wait(math.inf), when=lambda switch: switch.on is state, watch="on")

    with Scheduler() as world:
        switches = [Switch() for _ in range(n // PASSES)]
        tree = Repeater(Selector(while_(True), while_(False)))
        for switch in switches:
            world.spawn(tree, switch)
        world.step(0)
        return timed(flips)[0] / n


async def cpu_while(awaitable):
    start = time.process_time()
    await awaitable
    return time.process_time() - start


async def hosted_passes(tree, n):
    async with open_scheduler() as world:
        for _ in range(n // PASSES):
            world.spawn(tree)
        await sleep(0.5)
        return await cpu_while(sleep(PASSES)) / n


def under_trio(tree, n):
    return on_mock_clock(hosted_passes, tree, n)


CALL_TRIO = Action(lambda _: trio.lowlevel.checkpoint())


def hand_off(n):
    async def main():
        async with open_scheduler() as world:
            for _ in range(n // 20):
                world.spawn(CALL_TRIO)
            await trio.sleep(1)

    return timed(on_mock_clock, main)[0] / (n // 20)


def under_asyncio(n):
    async def main():
        async with open_scheduler() as world:
            world.pause()
            for _ in range(n // PASSES):
                world.spawn(Action(sleep_for_ever))
            world.advance(0.5)
            await world.settle()
            await asyncio.sleep(0.05)  # for the tasks to start
            world.advance(PASSES)
            return await cpu_while(world.settle()) / n

    return asyncio.run(main())


def trio_spawn(n):
    async def main():
        async with trio.open_nursery() as nursery:
            for _ in range(n // 10):
                nursery.start_soon(nothing_async)

    return timed(on_mock_clock, main)[0] / (n // 10)


def trio_wake(n):
    async def main():
        async with trio.open_nursery() as nursery:
            for _ in range(n // PASSES):
                nursery.start_soon(sleep_for_ever, None, trio.sleep)
            await trio.sleep(0.5)
            cpu = await cpu_while(trio.sleep(PASSES))
            nursery.cancel_scope.cancel()
        return cpu / n

    return on_mock_clock(main)


def asyncio_lives(agents, sleeps):
    async def live():
        for _ in range(sleeps):
            await asyncio.sleep(0.001)

    async def main():
        async with asyncio.TaskGroup() as group:
            for _ in range(agents):
                group.create_task(live())

    return timed(asyncio.run, main())[0]


def thread_spawn(n):
    def lives():
        for _ in range(n // 100):
            thread = threading.Thread(target=nothing)
            thread.start()
            thread.join()

    return timed(lives)[0] / (n // 100)


def thread_wake(n):
    ping, pong = threading.Lock(), threading.Lock()

    def rally(mine, theirs):
        for _ in range(n // 20):
            mine.acquire()
            theirs.release()

    def match():
        pong.acquire()
        partner = threading.Thread(target=rally, args=(pong, ping))
        partner.start()
        rally(ping, pong)
        partner.join()

    return timed(match)[0] / (n // 20 * 2)


CASES = {
    "Python: function call": function_call,
    "Python: generator resume": generator_resume,
    "sapwood: node visit": node_visit,
    "sapwood: node visit, traced": partial(node_visit, observer=nothing),
    "sapwood: wake-up": partial(beneath, Sequence, 0),
    "sapwood: wake-up beneath 20 Sequences": partial(beneath, Sequence, 20),
    "sapwood: wake-up beneath 200 Sequences": partial(beneath, Sequence, 200),
    "sapwood: wake-up beneath 20 nodes of your own": partial(beneath, PassThrough, 20),
    "sapwood: wake-up under trio": partial(under_trio, Action(sleep_for_ever)),
    "sapwood: wake-up under asyncio": under_asyncio,
    "sapwood: spawn and end": spawn,
    "sapwood: Timeout that is met": partial(one_pass, Timeout(Wait(1), 2)),
    "sapwood: interrupt by Timeout": partial(one_pass, Timeout(Wait(2), 1)),
    "sapwood: interrupt by a write and a Guard": guard_interrupt,
    "sapwood: Parallel of two": partial(one_pass, Parallel(Wait(1), Wait(1))),
    "sapwood: spawn, hand-off and end": hand_off,
    "sapwood: wake-up after a hand-off": partial(under_trio, Sequence(CALL_TRIO, Action(sleep_for_ever))),
    "trio task: spawn and end": trio_spawn,
    "trio task: wake-up": trio_wake,
    "asyncio task: spawn and end": lambda n: asyncio_lives(n // 10, 0) / (n // 10),
    "asyncio task: wake-up": lambda n: (
        (asyncio_lives(n // PASSES, PASSES) - asyncio_lives(n // PASSES, 0)) / n
    ),
    "OS thread: spawn and end": thread_spawn,
    "OS thread: wake-up": thread_wake,
}


def measure(n, rounds, status):
    best = {}
    for _ in range(rounds):
        for name, case in CASES.items():
            status(name)
            best[name] = min(case(n), best.get(name, math.inf))
    call = best["Python: function call"]
    return {name: {"microseconds": cpu * 1e6, "function_calls": cpu / call} for name, cpu in best.items()}
