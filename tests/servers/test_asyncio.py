import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import attrs
import pytest

import sapwood
from sapwood import Action, Agent, Ensure, Inverter, Parallel, Timeout, Wait, open_scheduler, sleep

from .asyncio_cases.harness import CASES, NEVER, SOON, run_case, succeeds
from .support import ROOT


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    run_case(CASES[name])


@pytest.mark.long
@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14", "3.15"])
def test_cases_on_other_versions_of_python(version):
    """asyncio's rules for cancellation change with each version."""
    if version == "{}.{}".format(*sys.version_info):
        pytest.skip("this is the version that runs the tests")
    found = [*Path.home().glob(f".pyenv/versions/{version}.*/bin/python"), shutil.which(f"python{version}")]
    if not found[0] or subprocess.run([found[0], "-V"], capture_output=True).returncode:
        pytest.skip(f"Python {version} is not installed")
    # All that `import sapwood` needs is pure Python, so the other version can borrow ours.
    path = os.pathsep.join(str(Path(module.__file__).parent.parent) for module in (sapwood, attrs))
    result = subprocess.run(
        [found[0], "-B", "-W", "error", "-m", "tests.servers.asyncio_cases"],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.stdout.endswith(" passed\n"), result.stderr[-3000:]


@pytest.mark.parametrize("factory", dict.fromkeys([None, getattr(asyncio, "eager_task_factory", None)]))
@pytest.mark.parametrize("wait", [sleep, anyio.sleep])
def test_anyio_scopes_and_groups_work_in_a_leaf(wait, factory):
    async def times_out(_):
        asyncio.get_running_loop().set_task_factory(factory)
        with anyio.move_on_after(SOON) as scope:
            async with anyio.create_task_group() as group:
                group.start_soon(wait, NEVER)
                await wait(NEVER)
        return scope.cancelled_caught

    async def is_interrupted(_):
        with anyio.move_on_after(NEVER):
            async with anyio.create_task_group() as group:
                group.start_soon(wait, NEVER)
                await wait(NEVER)

    run_case(lambda: succeeds(times_out, Inverter(Timeout(Action(is_interrupted), SOON))))


@pytest.mark.parametrize("owner", ["run", "block", "nobody"])
def test_the_end_of_asyncio_run_runs_every_cleanup_in_order(owner, caplog):
    log, background = [], []

    async def work(_):
        try:
            await sleep(NEVER)
        finally:
            await asyncio.sleep(0.002)
            log.append("leaf")

    async def save(_):
        await asyncio.sleep(0.002)
        await sleep(0.002)
        log.append("ensure")

    tree = Ensure(Parallel(Action(work), Wait(NEVER)), Action(save))

    async def in_block():
        async with open_scheduler() as world:
            await world.spawn(tree).wait()

    def spawn(_):
        sapwood.current_agent().scheduler.spawn(tree)

    async def main():
        start = {"run": Agent(tree).run, "block": in_block, "nobody": Agent(Action(spawn)).run}[owner]
        background.append(asyncio.create_task(start()))
        while len(asyncio.all_tasks()) < 4:  # noqa: ASYNC110
            await asyncio.sleep(0.001)

    asyncio.run(main())
    assert log == ["leaf", "ensure"]
    assert caplog.records == []


def test_a_crash_that_nobody_awaits_is_logged_and_later_agents_run(caplog):
    async def spawn_a_crash(_):
        await sapwood.current_agent().scheduler.spawn(Action(lambda _: 1 / 0)).wait()

    async def main():
        await Agent(Action(spawn_a_crash)).run()
        return await Agent(Wait(0.001)).run()

    assert asyncio.run(main())
    assert "ZeroDivisionError" in caplog.text
