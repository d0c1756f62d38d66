"""Ordinary asyncio code in leaves, and cancellation from outside."""

import asyncio
import contextlib
import contextvars
import sys

from sapwood import (
    Action,
    Agent,
    Ensure,
    Parallel,
    Repeater,
    Sequence,
    Status,
    Wait,
    current_agent,
    now,
    open_scheduler,
    sleep,
)

from .harness import NEVER, SOON, carry_on, case, succeeds


@case
async def a_lock_is_held_across_game_time():
    lock, log = asyncio.Lock(), []

    async def use(name):
        async with lock:
            log.append(name)
            await sleep(0.002)
            log.append(name)

    await asyncio.gather(*(Agent(Action(use), name).run() for name in "abc"))
    assert "".join(log) == "aabbcc"


@case
async def agents_talk_over_streams():
    async def shout(streams):
        reader, writer = streams
        with contextlib.closing(writer):
            line = await reader.readline()
            await sleep(0.002)
            writer.write(line.upper())
            await writer.drain()

    handlers = []

    def connected(*streams):
        handlers.append(asyncio.create_task(Agent(Action(shout), streams).run()))

    async def ask(_):
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        with contextlib.closing(writer):
            writer.write(b"halt\n")
            return await reader.read() == b"HALT\n"

    async with await asyncio.start_server(connected, "127.0.0.1", 0) as server:
        await succeeds(Parallel(*[Action(ask)] * 20))
        assert await asyncio.gather(*handlers) == [Status.SUCCESS] * 20


@case
async def context_reaches_threads_and_tasks_and_stays_with_its_agent():
    colour = contextvars.ContextVar("colour")

    async def read():
        await sleep(0.001)
        return colour.get(), current_agent().subject

    async def leaf(own):
        colour.set(own)
        assert await asyncio.to_thread(colour.get) == own
        assert await asyncio.create_task(read()) == (own, own)
        assert colour.get() == own

    await asyncio.gather(Agent(Action(leaf), "red").run(), Agent(Action(leaf), "blue").run())
    assert colour.get(None) is None


@case
async def eager_tasks_wait_on_game_time():
    factory = getattr(asyncio, "eager_task_factory", None) or (
        lambda loop, coro, **kw: asyncio.Task(coro, loop=loop, **kw)
    )
    asyncio.get_running_loop().set_task_factory(factory)

    async def leaf(_):
        start = now()
        await asyncio.gather(sleep(0.004), Agent(Wait(0.002)).run())
        assert asyncio.get_running_loop().get_task_factory() is factory
        return now() - start > 0.0039

    await succeeds(leaf)


if sys.version_info >= (3, 12):

    @case
    async def a_task_that_is_started_eagerly_by_hand_waits_on_game_time():
        async def leaf(_):
            start = now()
            await asyncio.Task(sleep(0.004), loop=asyncio.get_running_loop(), eager_start=True)
            return now() - start > 0.0039

        await succeeds(leaf)


if sys.version_info >= (3, 14):

    @case
    async def the_call_graph_of_a_task_shows_the_leaf_that_awaits_it():
        async def look():
            await asyncio.sleep(0)
            return asyncio.format_call_graph()

        async def curious_leaf(_):
            return "curious_leaf" in await asyncio.create_task(look())

        await succeeds(curious_leaf)


@case
async def what_asyncio_cannot_await_is_an_error_of_that_agent():
    class Alien:
        def __await__(self):
            yield "a request of some other library"

    (error,) = await asyncio.gather(Agent(Action(lambda _: Alien())).run(), return_exceptions=True)
    assert isinstance(error, RuntimeError) and "some other library" in str(error)


@case
async def a_paused_agent_hears_of_its_timeout_when_it_resumes():
    log = []

    async def leaf(_):
        try:
            async with asyncio.timeout(SOON):
                current_agent().pause()
                await sleep(NEVER)
        except TimeoutError:
            log.append("timed out")

    async with open_scheduler() as world:
        agent = world.spawn(Sequence(Action(leaf), Action(carry_on)))
        await world.settle()
        await asyncio.sleep(4 * SOON)
        log.append("resume")
        agent.resume()
        assert await agent.wait() is Status.SUCCESS
    assert log == ["resume", "timed out"]


def with_slow_cleanup(log, started):
    async def save(_):
        await sleep(0.002)
        await asyncio.sleep(0.002)
        log.append("saved")

    work = Sequence(Action(lambda _: started.set()), Wait(NEVER))
    return Ensure(Parallel(Ensure(work, Action(save)), Wait(NEVER)), Action(save))


@case
async def cancelling_the_caller_again_and_again_still_waits_for_cleanup():
    log, started = [], asyncio.Event()
    caller = asyncio.create_task(Agent(with_slow_cleanup(log, started)).run())
    await started.wait()
    while caller.cancel():  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    assert caller.cancelled() and log == ["saved", "saved"]


@case
async def a_timeout_around_the_block_waits_for_cleanup():
    log, started = [], asyncio.Event()
    try:
        async with asyncio.timeout(None) as limit, open_scheduler() as world:
            world.spawn(with_slow_cleanup(log, started))
            await started.wait()
            limit.reschedule(0)
            await asyncio.sleep(NEVER)
    except TimeoutError:
        log.append("timed out")
    assert log == ["saved", "saved", "timed out"]


@case
async def cancelling_the_task_of_a_leaf_cancels_its_agent_alone():
    tasks = []

    async def leaf(_):
        tasks.append(asyncio.current_task())
        await sleep(NEVER)

    async with open_scheduler() as world:
        victim = world.spawn(Parallel(Action(leaf), Wait(NEVER)), name="orc")
        bystander = world.spawn(Repeater(Wait(0.001)))
        await world.settle()
        assert isinstance(tasks[0], asyncio.Task) and tasks[0].get_name() == "sapwood orc"
        tasks[0].cancel()
        assert await victim.wait() is None
        assert not bystander.done


@case
async def a_crash_cancels_the_body_and_leaves_the_block():
    async def crash(_):
        await asyncio.sleep(0.001)
        raise KeyError("lost")

    log, started = [], asyncio.Event()
    try:
        async with open_scheduler() as world:
            world.spawn(with_slow_cleanup(log, started))
            world.spawn(Action(crash))
            await asyncio.sleep(NEVER)
    except KeyError:
        log.append("raised")
    assert log == ["saved", "saved", "raised"]
