"""Runs the soak, takes its samples and judges it."""

import gc
import json
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import attrs
import trio

from examples.game_server.realm import Player
from examples.game_server.server import Game, open_game
from sapwood import Action

from .churn import Churn, Drifter, Metronome, beat
from .clients import IDLE_TIMEOUT, ONE_HONEST_IN

SAMPLES = 10
_METRONOMES = 100
_MOST_GROWTH = 1.15  # from the first half's highest sample to the second half's
_SHORTEST_RUN_TO_JUDGE_GROWTH = 200_000  # lifetimes; a shorter run is all warm-up
_DRAIN_SECONDS = 60


@attrs.frozen
class Sample:
    seconds: float
    lifetimes: int
    agents: int
    players: int
    tasks: int
    blocks: int  # of Python's allocator, after a collection
    peak_megabytes: float
    worst_lag: float  # since the last sample


@attrs.frozen
class Report:
    samples: list[Sample]
    agents: dict[str, int]
    clients: dict[str, int]
    tasks_before: int
    tasks_after: int
    beats: int
    problems: list[str]


async def soak(
    lifetimes: int, clients: int, monsters: int, seed: int, show: Callable[[Sample], None]
) -> Report:
    churn, samples = Churn(seed), []
    options = {"patience": 30, "price_timeout": 30, "idle_timeout": IDLE_TIMEOUT}
    async with open_game(monsters=monsters, seed=seed, on_error=churn.on_error, **options) as game:
        world = game.realm.world
        metronomes = [Metronome(0.05 + 0.001 * n, uses_trio=n % 10 == 0) for n in range(_METRONOMES)]
        for metronome in metronomes:
            world.spawn(Action(beat), metronome)
        healthy = world.agents
        await world.settle()
        tasks_before = _tasks()

        def wanted() -> bool:  # a short run also lasts until the clients have got somewhere
            too_few_sales = game.shop.sold < 2 * (clients // ONE_HONEST_IN) and world.now < 60
            return churn.tally["spawned"] < lifetimes or too_few_sales

        async with trio.open_nursery() as nursery:
            command = [
                sys.executable,
                "-m",
                f"{__package__}.clients",
                game.socket_url,
                str(clients),
                str(seed),
            ]
            client_process = await nursery.start(_run_clients, command)
            nursery.start_soon(_take_samples, game, churn, lifetimes, samples, show)
            with trio.move_on_after(120 + lifetimes / 250) as limit:
                await churn.run(game.realm, wanted)
            await client_process.stdin.aclose()
            client_tally = json.loads(b"".join([chunk async for chunk in client_process.stdout]))
            await client_process.wait()
            nursery.cancel_scope.cancel()

        await game.shop.prices.aclose()  # each connection of its pool has tasks in the price service
        with trio.move_on_after(_DRAIN_SECONDS):
            while game.realm.players or _tasks() > tasks_before or _survivors():  # noqa: ASYNC110
                await trio.sleep(0.25)
        tasks_after, tally = _tasks(), churn.tally
        is_long = lifetimes >= _SHORTEST_RUN_TO_JUDGE_GROWTH
        checks = {
            "the agents did not end in time": limit.cancelled_caught,
            "starts and endings of leaves differ": tally["leaf starts"] != tally["leaf endings"],
            "starts and endings of nodes differ": tally["node starts"] != tally["node endings"],
            "on_error missed a crash": tally["crashes"] != tally["crashes reported"],
            "statistics() miscounts errors": tally["crashes"] != world.statistics().errors,
            "the agents left are not the healthy ones": world.agents != healthy,
            "a metronome was off its beat": any(each.off_beat or not each.beats for each in metronomes),
            "an honest client could not buy": client_tally.get("failed purchases"),
            "a client was kept waiting for a minute": client_tally.get("kept waiting"),
            "wares were left on the counter": game.shop.promised.total(),
            "tasks were left behind": tasks_after > tasks_before,
            "players or monsters were kept in memory": _survivors(),
            "the heap grew": is_long and _grows([each.blocks for each in samples]),
            "the process grew": is_long and _grows([each.peak_megabytes for each in samples]),
            "the number of tasks grew": is_long and _grows([each.tasks for each in samples], slack=200),
        }
    problems = [f"{text} ({count} times)" for text, count in churn.problems.items()]
    problems += [text for text, failed in checks.items() if failed]
    beats = sum(each.beats for each in metronomes)
    return Report(samples, dict(tally), client_tally, tasks_before, tasks_after, beats, problems)


async def _run_clients(command: list[str], task_status: trio.TaskStatus[trio.Process]) -> None:
    root = Path(__file__).parents[2]
    await trio.run_process(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root, task_status=task_status
    )


async def _take_samples(
    game: Game, churn: Churn, lifetimes: int, samples: list[Sample], show: Callable[[Sample], None]
) -> None:
    world = game.realm.world
    for number in range(1, SAMPLES + 1):
        worst_lag = 0.0
        while churn.tally["spawned"] < lifetimes * number // SAMPLES:
            await trio.sleep(0.05)
            worst_lag = max(worst_lag, world.statistics().lag)
        gc.collect()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            2**20 if sys.platform == "darwin" else 2**10
        )
        counts = churn.tally["spawned"], len(world.agents), len(game.realm.players), _tasks()
        samples.append(Sample(world.now, *counts, sys.getallocatedblocks(), peak, worst_lag))
        show(samples[-1])


def _tasks() -> int:
    return trio.lowlevel.current_statistics().tasks_living


def _survivors() -> int:
    gc.collect()
    return sum(type(each) in (Player, Drifter) for each in gc.get_objects())


def _grows(values: list[float], slack: int = 0) -> bool:
    half = len(values) // 2
    return half > 0 and max(values[half:]) > _MOST_GROWTH * max(values[:half]) + slack
