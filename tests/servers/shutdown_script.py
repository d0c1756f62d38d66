"""A program to stop from outside: `shutdown_script.py HOST STATE`. It prints a line for each cleanup."""

import asyncio
import signal
import sys
import time

import trio

from sapwood import Action, Agent, Ensure, Parallel, Repeater, Scheduler, Wait, open_scheduler, shield, sleep

HOST, STATE = sys.argv[1:]
LIBRARY = {"trio": trio, "asyncio": asyncio}.get(HOST.removeprefix("bare-"))
AGENTS = 50


async def work(number):
    try:
        await (LIBRARY.sleep if LIBRARY and number % 2 else sleep)(3600)
    finally:
        with shield(60):
            await sleep(0.01)
        print("leaf", number)


async def save(number):
    await (LIBRARY.sleep if LIBRARY else sleep)(0.01)
    print("saved", number)


async def herald(_):
    await sleep(0.1)
    print("ready")
    if STATE == "exiting":
        sys.exit(3)
    while STATE == "in-leaf":
        time.sleep(0.05)  # noqa: ASYNC251
        await sleep(0.001)


def trees():
    yield from (
        (Ensure(Parallel(Action(work), Repeater(Wait(0.01))), Action(save)), n) for n in range(AGENTS)
    )
    yield Action(herald), None


def stepped():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Scheduler() as world:
        for tree, number in trees():
            world.spawn(tree, number)
        while True:
            world.step(0.2)
            time.sleep(3600 if STATE == "idle" else 0)


async def hosted():
    async with open_scheduler(slow_leaf=None) as world:
        for tree, number in trees():
            world.spawn(tree, number)
        await LIBRARY.sleep(3600)


async def bare():
    if LIBRARY is trio:
        async with trio.open_nursery() as nursery:
            for tree, number in trees():
                nursery.start_soon(Agent(tree, number).run)
    else:
        async with asyncio.TaskGroup() as group:
            for tree, number in trees():
                group.create_task(Agent(tree, number).run())


signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
main = bare if HOST.startswith("bare") else hosted
try:
    if LIBRARY is None:
        stepped()
    elif LIBRARY is trio:
        trio.run(main)
    else:
        asyncio.run(main())
except* KeyboardInterrupt:
    print("ended by KeyboardInterrupt")
except* SystemExit:
    print("ended by SystemExit")
