"""asyncio code in leaves. The cases need no pytest, so that other versions of Python can run them too."""

import asyncio
import contextlib
import contextvars
import sys
import threading
import time

from sapwood import (
    Action,
    Agent,
    Ensure,
    Guard,
    Inverter,
    Parallel,
    Race,
    Repeater,
    Sequence,
    Signal,
    Status,
    Timeout,
    Uninterruptible,
    Wait,
    current_agent,
    now,
    open_scheduler,
    shield,
    sleep,
)

CASES = {}
SOON = 0.005
NEVER = 1000.0


def case(fn):
    CASES[fn.__name__] = fn
    return fn


def run_case(fn):
    """Runs one case, and checks that it leaves no task behind and gives asyncio nothing to complain of."""

    async def main():
        complaints = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: complaints.append(context))
        async with asyncio.timeout(30):
            await fn()
        for _ in range(5):
            await asyncio.sleep(0)
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert asyncio.current_task().cancelling() == 0
        assert complaints == []

    asyncio.run(main())


async def carry_on(_):
    """Would be ended by a cancellation that outlived its cause."""
    assert asyncio.current_task().cancelling() == 0
    await asyncio.sleep(0)
    await sleep(0.001)
    await asyncio.sleep(0.001)


async def succeeds(*nodes):
    assert await Agent(Sequence(*map(as_node, nodes), Action(carry_on))).run() is Status.SUCCESS


def as_node(node):
    return Action(node) if callable(node) else node


async def fails(node):
    async def inverted(_):
        return not await Agent(node).run()

    await succeeds(inverted)


# Each kind of wait, under each kind of interrupt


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


# Races


@case
async def a_timeout_that_expires_as_the_sleep_ends_cancels_nothing_later():
    for limit in (0.001, 0.002, 0.003):

        async def leaf(_, limit=limit):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(limit):
                    asyncio.get_running_loop().call_soon(time.sleep, 0.005)  # both fall due in one iteration
                    await sleep(0.002)

        await succeeds(leaf)


@case
async def an_interrupt_wins_over_a_timeout_that_expires_with_it():
    for wait in (in_game_sleep, in_asyncio_sleep, in_task_group_exit):
        for order in (1, -1):

            async def leaf(_, wait=wait, order=order):
                agent, event_loop = current_agent(), asyncio.get_running_loop()
                async with asyncio.timeout(None) as limit:
                    for act in [lambda: limit.reschedule(0), lambda: event_loop.call_soon(agent.cancel)][
                        ::order
                    ]:
                        act()
                    await wait()

            assert await Agent(Action(leaf)).run() is None


@case
async def a_timeout_bounds_the_cleanup_of_an_interrupted_leaf():
    log = []

    async def leaf(_):
        try:
            await sleep(NEVER)
        finally:
            try:
                async with asyncio.timeout(SOON):
                    await asyncio.sleep(NEVER)
            except TimeoutError:
                log.append("gave up")

    await fails(Timeout(Action(leaf), SOON))
    assert log == ["gave up"]


@case
async def a_crash_in_a_task_group_reaches_its_leaf_alone():
    async def crash():
        await sleep(SOON)
        raise KeyError("lost")

    async def leaf(_):
        caught = False
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(crash())
                await sleep(NEVER)
        except* KeyError:
            caught = True
        return caught

    await succeeds(Parallel(Action(leaf), Wait(4 * SOON)))


@case
async def a_task_group_that_crashes_in_an_interrupt_cancels_nothing_later():
    async def crash_in_cleanup():
        try:
            await asyncio.sleep(NEVER)
        finally:
            raise KeyError("lost")

    async def leaf(_):
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(crash_in_cleanup())
                await asyncio.sleep(0)
                await sleep(NEVER)
        except* KeyError:
            pass

    await succeeds(Inverter(Timeout(Action(leaf), 10 * SOON)))


@case
async def an_interrupt_loses_no_item_of_a_queue():
    queue, got = asyncio.Queue(), []

    async def take(_):
        got.append(await queue.get())

    async with open_scheduler() as world:
        first, second = world.spawn(Action(take)), world.spawn(Action(take))
        await world.settle()
        queue.put_nowait("sword")
        first.cancel()
        assert (await first.wait(), await second.wait()) == (None, Status.SUCCESS)
    assert got == ["sword"]


@case
async def a_guard_is_checked_before_its_leaf_resumes_from_io():
    safe, event, log = [True], asyncio.Event(), []

    async def leaf(_):
        await event.wait()
        log.append("resumed")

    async with open_scheduler() as world:
        agent = world.spawn(Guard(Action(leaf), when=lambda _: safe[0], watch=Signal()))
        await world.settle()
        safe[0] = False
        event.set()
        assert await agent.wait() is Status.FAILURE
    assert log == []


# Shields


@case
async def a_branch_stays_cancelled_at_waits_of_ours():
    log = []

    async def stubborn(_):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(NEVER)
        await asyncio.sleep(0.001)
        log.append("asyncio went on")
        await sleep(NEVER)

    await fails(Timeout(Action(stubborn), SOON))
    assert log == ["asyncio went on"]


@case
async def an_interrupt_waits_for_shielded_io_and_then_arrives():
    log = []

    async def leaf(_):
        with shield():
            current_agent().cancel()
            await asyncio.sleep(SOON)
            log.append("saved")
        await asyncio.sleep(NEVER)

    assert await Agent(Action(leaf)).run() is None
    await fails(Timeout(Uninterruptible(Action(lambda _: asyncio.sleep(4 * SOON))), 0.001))
    assert log == ["saved"]


@case
async def grace_ends_io_in_cleanup_and_the_rest_of_it_runs():
    log = []

    async def leaf(_):
        try:
            await asyncio.sleep(NEVER)
        finally:
            with shield(SOON):
                await asyncio.sleep(NEVER)
            await asyncio.sleep(0.001)
            log.append("closed")

    await fails(Timeout(Action(leaf), SOON))
    assert log == ["closed"]


@case
async def a_second_interrupt_ends_cleanup_that_hangs():
    async def leaf(_):
        try:
            await asyncio.sleep(NEVER)
        finally:
            await asyncio.sleep(NEVER)

    inner_is_over = Sequence(Wait(10 * SOON), Action(lambda _: asyncio.sleep(SOON)))
    await succeeds(Race(inner_is_over, Timeout(Action(leaf), SOON)))


# Ordinary use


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
        lambda loop, coro, **kw: asyncio.Task(coro, **kw)
    )
    asyncio.get_running_loop().set_task_factory(factory)

    async def leaf(_):
        start = now()
        await asyncio.gather(sleep(0.004), Agent(Wait(0.002)).run())
        return now() - start > 0.0039

    await succeeds(leaf)
    assert asyncio.get_running_loop().get_task_factory() is factory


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


# Cancellation from outside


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


if __name__ == "__main__":
    for name, fn in CASES.items():
        print(name, file=sys.stderr)
        run_case(fn)
    print(len(CASES), "passed")
