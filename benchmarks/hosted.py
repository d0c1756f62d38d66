"""sapwood inside a trio server: an idle crowd, request handlers, and a crowd in real time beside I/O."""

import math
import statistics
import time
from functools import partial

import trio

from sapwood import Action, Agent, Guard, Priority, Repeater, Wait, open_scheduler, sleep

from . import monsters, reactive
from .engines import monster_tree
from .measure import on_mock_clock, timed

HANDLERS = WITH_AGENT, PLAIN = "`agent.run()`", "`trio.sleep`"


def idle_crowd(agents, seconds):
    async def main():
        async with open_scheduler() as world:
            guard = Guard(Wait(1), when=lambda sentry: sentry.alarmed, watch="alarmed")
            tree = Priority(guard, Wait(math.inf))
            for number in range(agents):
                world.spawn(tree, reactive.WatchedSentry(number))
            await world.settle()
            await trio.sleep(0.2)  # for the watchdog to notice the quiet
            cpu, wakeups = time.process_time(), world.statistics().wakeups
            await trio.sleep(seconds)
            return {
                "agents": agents,
                "seconds": seconds,
                "cpu_milliseconds": (time.process_time() - cpu) * 1000,
                "wakeups": world.statistics().wakeups - wakeups,
            }

    return trio.run(main)


def handlers(kind, count):
    """That many tasks that each sleep five times."""
    tree = Repeater(Action(lambda _: sleep(0.1)), 5)

    async def with_agent():
        await Agent(tree).run()

    async def plain():
        for _ in range(5):
            await trio.sleep(0.1)

    async def main():
        async with trio.open_nursery() as nursery:
            for _ in range(count):
                nursery.start_soon(with_agent if kind == WITH_AGENT else plain)

    return {"cpu_seconds": timed(on_mock_clock, main)[0]}


def real_time(agents, seconds):
    round_trips, lags = [], []

    async def echo(stream):
        async for data in stream:
            await stream.send_all(data)

    async def ping(port):
        async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
            while True:
                start = time.perf_counter()
                await stream.send_all(b"?")
                await stream.receive_some()
                round_trips.append(time.perf_counter() - start)
                await trio.sleep(0.005)

    async def main():
        async with open_scheduler() as world, trio.open_nursery() as nursery:
            world.pause()  # the clock starts when the crowd stands ready
            tree = monster_tree()
            for index in range(agents):
                world.spawn(tree, monsters.Monster(index))
            world.advance(0)
            await world.settle()
            world.resume()
            listeners = await nursery.start(partial(trio.serve_tcp, echo, 0, host="127.0.0.1"))
            nursery.start_soon(ping, listeners[0].socket.getsockname()[1])
            start, cpu = trio.current_time(), time.process_time()
            while trio.current_time() - start < seconds:
                await trio.sleep(0.01)
                lags.append(world.statistics().lag)
            nursery.cancel_scope.cancel()
            return (time.process_time() - cpu) / (trio.current_time() - start)

    load = trio.run(main)
    percentiles = statistics.quantiles(round_trips, n=100, method="inclusive")
    return {
        "agents": agents,
        "seconds": seconds,
        "share_of_a_core": load,
        "worst_lag_milliseconds": max(lags) * 1000,
        "echo_median_milliseconds": percentiles[49] * 1000,
        "echo_p99_milliseconds": percentiles[98] * 1000,
    }
