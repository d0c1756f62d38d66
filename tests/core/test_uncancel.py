"""On asyncio, a leaf's task counts requests to cancel it as a plain task does."""

import asyncio
import itertools

import pytest

import sapwood as sw
from tests.hosts import run_live


async def play(script, log):
    task = asyncio.current_task()
    for deed in (*script, "wait", "wait"):
        if deed == "wait":
            try:
                await asyncio.sleep(1)
            except asyncio.CancelledError:
                log.append("cancelled")
        else:
            getattr(task, deed)()
        log.append(task.cancelling())


@pytest.mark.parametrize("length", [2, 3, 4, 5])
def test_any_series_of_cancel_and_uncancel(length):
    async def main():
        for script in itertools.product(["cancel", "uncancel", "wait"], repeat=length):
            plain, leaf = [], []
            await asyncio.create_task(play(script, plain))
            await sw.Agent(sw.Action(lambda log, script=script: play(script, log)), leaf).run()
            assert leaf == plain, script

    run_live("asyncio", main)
