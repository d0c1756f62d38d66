"""A world works after the main thread has ended, when pools take no work and, at last, no thread starts."""

import subprocess
import sys

import pytest
import trio

import sapwood as sw

GAME = """if True:
    import asyncio, atexit, io, threading, trio
    from sapwood import *
    from sapwood import saves

    TREE = Ensure(Timeout(Wait(5), 1), Action(print))

    def stepped():
        with Scheduler() as world:
            world.spawn(TREE, "tidied")
            world.step(2)

    async def hosted():
        async with open_scheduler() as world:
            world.spawn(TREE, "tidied")
            await saves.save_async(world, io.BytesIO(), saves.Catalog({"tree": TREE}))

    def after_main(game):
        threading.Thread(target=lambda: threading.main_thread().join() or game()).start()

    def close_at_exit():
        world = Scheduler(slow_leaf=1)
        world.spawn(TREE, "tidied")
        world.step(0.5)
        atexit.register(world.close)
"""


@pytest.mark.parametrize(
    "start",
    [
        "after_main(stepped)",
        "close_at_exit()",
        "atexit.register(stepped)",
        pytest.param(
            "after_main(lambda: asyncio.run(hosted()))",
            marks=pytest.mark.skipif(
                (3, 12) <= sys.version_info < (3, 12, 3), reason="these start no thread after the main one"
            ),
        ),
    ],
)
def test_cleanup_runs(start):
    result = subprocess.run([sys.executable, "-c", f"{GAME}{start}"], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("tidied\n", "")


def test_an_interrupt_has_all_that_a_cancellation_of_trios_has():
    async def catch(wait):
        try:
            await wait(9)
        except trio.Cancelled as error:
            caught.append(error.__reduce__()[0].keywords)
            raise

    async def main():
        with trio.move_on_after(0):
            await catch(trio.sleep)

    caught = []
    trio.run(main)
    with sw.Scheduler() as world:
        world.spawn(sw.Timeout(sw.Action(catch), 1), sw.sleep)
        world.step(2)
    assert caught[1].keys() == caught[0].keys()
    assert caught[1]["reason"] == "sapwood interrupted this branch"
