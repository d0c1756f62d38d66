"""statistics(), the slow-leaf warning and overload. On real time, so these wait for facts, not speeds."""

import gc
import inspect
import threading
import time

import anyio
import pytest

from sapwood import Action, Guard, Parallel, Repeater, Scheduler, Sequence, Wait, now, open_scheduler, sleep

from .support import PATIENCE

on_both_libraries = pytest.mark.parametrize("library", ["trio", "asyncio"])


def block_until(condition, between=lambda: time.sleep(0.005)):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        between()


@on_both_libraries
def test_statistics_count_agents_wakeups_tasks_and_errors(library):
    async def main():
        async with open_scheduler(on_error=lambda agent, error: None) as world:
            for tree in (Wait(3600), Action(lambda _: anyio.sleep(3600)), Action(lambda _: 1 / 0)):
                world.spawn(tree)
            await world.settle()
            numbers = world.statistics()
            assert (numbers.agents, numbers.errors) == (2, 1) and numbers.wakeups >= 3
            assert numbers.bound_fibers == {"trio": 1, "asyncio": 2}[library]
        numbers = world.statistics()
        assert (numbers.agents, numbers.bound_fibers, numbers.errors, numbers.lag) == (0, 0, 1, 0)

    anyio.run(main, backend=library)


@on_both_libraries
def test_overload_shows_as_lag_and_sockets_are_served_in_the_middle_of_an_instant(library):
    times, seen = [], []

    async def toil(_):
        times.append(now())
        time.sleep(0.001)  # noqa: ASYNC251
        await sleep(0.01)

    async def echo(stream):
        async with stream:
            async for data in stream:
                await stream.send(data)

    async def main():
        listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
        address = listener.extra(anyio.abc.SocketAttribute.local_address)
        async with listener, anyio.create_task_group() as group, open_scheduler(slow_leaf=None) as world:
            group.start_soon(listener.serve, echo)
            async with await anyio.connect_tcp(*address) as stream:
                for _ in range(300):  # 30 times the work that there is time for
                    world.spawn(Repeater(Action(toil)))
                while len(times) < 600:
                    await stream.send(b".")
                    await stream.receive()
                    seen.append(len(times))
            assert world.statistics().lag > 0.5
            for agent in world.agents:
                agent.cancel()
            await world.settle()
            await anyio.sleep(0.01)
            assert world.statistics().lag == 0
            group.cancel_scope.cancel()

    anyio.run(main, backend=library)
    assert any(0 < count < 300 for count in seen) and any(300 < count < 600 for count in seen)
    assert {round(late - early, 6) for early, late in zip(times[:300], times[300:600], strict=True)} == {0.01}


@pytest.mark.parametrize("after_io", [False, True])
@on_both_libraries
def test_a_slow_leaf_is_named_once_with_its_agent_and_path(library, after_io, caplog):
    async def find_path(_):
        if after_io:
            await anyio.sleep(0.001)
        block_until(lambda: "find_path" in caplog.text)
        time.sleep(0.12)  # noqa: ASYNC251

    async def main():
        async with open_scheduler(slow_leaf=0.05) as world:
            tree = Parallel(Sequence(Wait(0.001), Action(find_path), name="hunt"), Wait(0.002))
            assert await world.spawn(tree, name="orc").wait()

    anyio.run(main, backend=library)
    (record,) = [record for record in caplog.records if "find_path" in record.getMessage()]
    assert (record.name, record.levelname) == ("sapwood", "WARNING")
    assert all(part in record.getMessage() for part in ("agent 'orc'", "hunt", __file__))


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize(
    "work", [lambda: None, lambda: (gc.collect(), time.sleep(0.03))], ids=["spins", "collects"]
)
def test_a_stepped_scheduler_names_a_slow_leaf_when_asked(work, traced, caplog):
    def think(_):
        block_until(lambda: "think" in caplog.text, work)

    with Scheduler(slow_leaf=0.04) as world:
        agent = world.spawn(Sequence(Wait(1), Action(think)))
        if traced:
            agent.observe(lambda event: None)
        world.step(1)
    assert caplog.text.count("Sequence > think") == 1


def test_a_call_that_keeps_the_interpreter_lock_is_named_too(caplog):
    def crunch(_):
        time.sleep(0.005)  # lets the watchdog start
        sum(range(20_000_000))
        for _ in range(1000):
            pass

    def play():
        with Scheduler(slow_leaf=0.02) as world:
            world.spawn(Action(crunch))
            world.step(0)

    block_until(lambda: "crunch" in caplog.text, play)  # on a busy machine the watchdog may start too late


def test_a_slow_guard_is_put_down_to_its_agent(caplog):
    def is_safe(_):
        return now() == 0 or block_until(lambda: caplog.records)

    with Scheduler(slow_leaf=0.02) as world:
        world.spawn(Guard(Wait(9), when=is_safe, every=1), name="sentry")
        world.step(1)
    assert "agent 'sentry'" in caplog.messages[0]


def test_a_leaf_that_waits_in_a_library_is_named_by_its_own_line(caplog):
    def fetch(_):
        is_logged.wait(60)

    is_logged = threading.Event()
    caplog.handler.addFilter(lambda record: is_logged.set() or True)
    with Scheduler(slow_leaf=0.02) as world:
        world.spawn(Action(fetch))
        world.step(0)
    caplog.handler.filters.clear()
    block_until(lambda: caplog.messages)
    assert f"({__file__}, line {fetch.__code__.co_firstlineno + 1})" in caplog.messages[0]


def test_many_quick_leaves_and_a_slow_game_loop_are_not_slow_leaves(caplog):
    with Scheduler(slow_leaf=1) as world:
        world.spawn(Repeater(Sequence(Action(lambda _: time.sleep(0.005)), Wait(0.005))))
        world.step(1.5)
        time.sleep(1.5)
    assert caplog.records == []


def test_a_pause_of_the_garbage_collector_is_not_held_against_a_leaf(caplog):
    class Litter:
        def __del__(self):
            time.sleep(2)

    def drop_litter(_):
        time.sleep(0.01)  # lets the watchdog start
        litter = Litter()
        litter.cycle = litter
        del litter
        gc.collect()

    with Scheduler(slow_leaf=1) as world:
        world.spawn(Action(drop_litter))
        world.step(0)
    assert caplog.records == []


def test_the_watchdog_runs_no_python_in_a_collection_where_ctrl_c_would_be_lost():
    def look(hooks):
        block_until(lambda: hooks.extend(hook for hook in gc.callbacks if hook not in before) or hooks)

    before, hooks = gc.callbacks[:], []
    with Scheduler(slow_leaf=60) as world:
        world.spawn(Action(look), hooks)
        world.step(0)
    assert all(map(inspect.isbuiltin, hooks))


def test_the_watchdog_thread_ends_when_the_world_goes_quiet():
    before, during = set(threading.enumerate()), set()
    with Scheduler(slow_leaf=0.02) as world:
        world.spawn(Action(lambda _: during.update(set(threading.enumerate()) - before)))
        world.step(0)
        (thread,) = during
        thread.join(PATIENCE)
        assert not thread.is_alive()


@pytest.mark.parametrize("threshold", [0, -1, float("nan"), "1"])
def test_a_bad_threshold_is_refused(threshold):
    with pytest.raises((TypeError, ValueError), match="slow_leaf="):
        Scheduler(slow_leaf=threshold)
