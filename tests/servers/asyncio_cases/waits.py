"""Each kind of wait, under each kind of interrupt."""

import asyncio
import threading

from sapwood import (
    Action,
    Agent,
    Guard,
    Inverter,
    Parallel,
    Sequence,
    Timeout,
    Wait,
    now,
    sleep,
)

from .harness import CASES, NEVER, SOON, succeeds


async def in_asyncio_sleep():
    await asyncio.sleep(NEVER)


async def in_game_sleep():
    await sleep(NEVER)


async def in_busy_loop():
    while True:  # noqa: ASYNC110
        await asyncio.sleep(0)


async def in_timeout():
    async with asyncio.timeout(NEVER):
        await sleep(NEVER)


async def in_wait_for():
    await asyncio.wait_for(sleep(NEVER), NEVER)


async def in_task_group_body():
    async with asyncio.TaskGroup() as group:
        group.create_task(sleep(NEVER))
        await sleep(NEVER)


async def in_task_group_exit():
    async with asyncio.TaskGroup() as group:
        group.create_task(sleep(NEVER))
        group.create_task(asyncio.sleep(NEVER))


async def in_gather():
    await asyncio.gather(sleep(NEVER), asyncio.sleep(NEVER))


async def in_queue():
    await asyncio.Queue().get()


async def in_lock():
    lock = asyncio.Lock()
    async with lock, lock:
        pass


async def in_condition():
    condition = asyncio.Condition()
    async with condition:
        await condition.wait()


async def in_thread():
    release = threading.Event()
    try:
        await asyncio.to_thread(release.wait)
    finally:
        release.set()


async def in_nested_agent():
    await Agent(Parallel(Wait(NEVER), Action(lambda _: asyncio.sleep(NEVER)))).run()


WAITS = [fn for name, fn in list(globals().items()) if name.startswith("in_")]


def by_timeout(leaf):
    return Timeout(leaf, SOON)


def by_guard(leaf):
    end = []

    def early(_):
        end.append(now() + SOON)
        return now() < end[0]

    return Guard(leaf, when=early, every=0.001)


def by_parallel(leaf):
    return Parallel(leaf, Sequence(Wait(SOON), Action(lambda _: False)))


def interrupted(wait, interrupt):
    async def run():
        log = []

        async def leaf(_):
            try:
                await wait()
            except asyncio.CancelledError:
                await asyncio.sleep(0.001)  # a cancellation fires once, so asyncio cleanup may wait
                log.append("cleaned up")
                raise

        await succeeds(Inverter(interrupt(Action(leaf))), lambda _: log.append("next"))
        assert log == ["cleaned up", "next"]

    return run


def timed_out(wait):
    async def run():
        async def leaf(_):
            try:
                async with asyncio.timeout(SOON):
                    await wait()
            except TimeoutError:
                return True
            return False

        await succeeds(leaf)

    return run


for each in WAITS:
    CASES[f"asyncio_timeout_{each.__name__}"] = timed_out(each)
    for how in (by_timeout, by_guard, by_parallel):
        CASES[f"interrupted_{how.__name__}_{each.__name__}"] = interrupted(each, how)
