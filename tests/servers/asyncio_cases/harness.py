"""Collects the cases, and runs one."""

import asyncio

from sapwood import (
    Action,
    Agent,
    Sequence,
    Status,
    sleep,
)

CASES = {}
SOON = 0.005
NEVER = 1000.0


def case(fn):
    CASES[fn.__name__] = fn
    return fn


def run_case(fn, loop_factory=None):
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

    with asyncio.Runner(loop_factory=loop_factory) as runner:
        runner.run(main())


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
