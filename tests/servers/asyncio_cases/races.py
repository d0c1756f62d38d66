"""Cancellations that meet each other, and shields."""

import asyncio
import contextlib
import time

from sapwood import (
    Action,
    Agent,
    ForceSuccess,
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
    open_scheduler,
    shield,
    sleep,
)

from .harness import NEVER, SOON, carry_on, case, fails, succeeds
from .waits import (
    in_asyncio_sleep,
    in_game_sleep,
    in_gather,
    in_task_group_body,
    in_task_group_exit,
    in_wait_for,
)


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


@case
async def a_timeout_of_asyncio_gets_through_a_shield():
    async def leaf(_):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SOON):
                with shield():
                    await sleep(NEVER)

    await succeeds(leaf)


@case
async def no_mix_of_deadlines_ends_an_agent_or_outlives_its_cause():
    """All deadlines lie within a few milliseconds, and the load makes them fall due together."""
    waits = [in_game_sleep, in_asyncio_sleep, in_task_group_exit, in_task_group_body, in_wait_for, in_gather]

    def moment(_=None):
        return current_agent().random.choice([0.001, 0.002, 0.003])

    async def leaf(_):
        dice = current_agent().random
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(moment()), asyncio.timeout(moment()):
                    await dice.choice([*waits, lambda: sleep(moment()), lambda: asyncio.sleep(moment())])()
        finally:
            with shield(moment()):
                await dice.choice([sleep, asyncio.sleep])(moment())

    mix = Timeout(Sequence(Action(leaf), Race(Action(leaf), Wait(moment))), lambda _: 3 * moment())
    tree = Repeater(Sequence(ForceSuccess(mix), Action(carry_on)), 5)
    async with open_scheduler(seed=1, slow_leaf=None) as world:
        for crowd in (1, 5, 100):
            for agent in [world.spawn(tree) for _ in range(crowd)]:
                assert await agent.wait() is Status.SUCCESS
