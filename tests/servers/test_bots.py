"""The bots example, as real processes that call a service on loopback."""

import asyncio
import contextlib
import itertools
import os
import re
import sys

import pytest

from examples.bots import LIMIT
from examples.bots_service import Service

from .support import PATIENCE, ROOT


@contextlib.asynccontextmanager
async def bots(*arguments, **environment):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "examples.bots", *map(str, arguments)),
        cwd=ROOT,
        env={**os.environ, **environment},
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        async with asyncio.timeout(PATIENCE):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def output_of(process):
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


def finished(output):
    return sorted((int(job), int(square)) for job, square in re.findall(r"^job (\d+): (\d+)", output, re.M))


def squares(count):
    return [(job, job**2) for job in range(count)]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    async def run():
        service, file = Service(), tmp_path_factory.mktemp("bots") / "save"
        async with service.listen() as url, bots("--jobs", 10, "--url", url, "--save", file) as process:
            return service, await output_of(process)

    return asyncio.run(run())


def test_the_service_sees_as_many_calls_at_once_as_the_limit_and_no_more(unbroken):
    service, output = unbroken
    assert service.most_at_once == LIMIT
    assert finished(output) == squares(10)


def test_the_waits_grow(unbroken):
    service, _ = unbroken
    gaps = [after - before for before, after in itertools.pairwise(service.calls[7])]
    # Only lower bounds, as load can lengthen any wait.
    assert all(gap >= wait - 0.05 for gap, wait in zip(gaps, (0.2, 0.4, 0.8), strict=True)), gaps


def test_the_fallback_is_the_last_resort_and_knows_why(unbroken):
    _, output = unbroken
    assert "job 3: 9\n" in output and "job 5: 25\n" in output
    assert "job 7: 49, without the service: ConnectionError('status 503')\n" in output
    assert "job 9: 81, without the service: TimeoutError()\n" in output


def test_no_job_is_lost_or_finished_twice_over_redeploys(tmp_path):
    async def run():
        service, outputs = Service(), []
        async with service.listen() as url:
            arguments = "--jobs", 20, "--url", url, "--save", tmp_path / "save"
            for job in (5, 15):  # their first calls hang, so each SIGTERM finds one under way
                async with bots(*arguments) as process:
                    while not service.calls[job]:  # noqa: ASYNC110
                        await asyncio.sleep(0.005)
                    process.terminate()
                    outputs.append(await output_of(process))
            async with bots(*arguments) as process:
                return service, [*outputs, await output_of(process)]

    service, (first, second, last) = asyncio.run(run())
    assert finished(first + second + last) == squares(20)
    assert "Saved with" in first and "Saved with" in second and last.endswith("All done.\n")
    assert re.match(r"Going on with \d+ jobs; [1-9]\d* calls restart", second)
    assert service.most_at_once == LIMIT
    assert not (tmp_path / "save").exists()


def test_the_bots_start_their_own_service_and_use_no_proxy(tmp_path):
    async def run():
        proxy = Service()  # it cannot read a request that is meant for a proxy, so that would fail
        async with proxy.listen() as url:
            environment = {"http_proxy": url, "HTTP_PROXY": url, "no_proxy": "", "NO_PROXY": ""}
            async with bots("--jobs", 3, "--save", tmp_path / "save", **environment) as process:
                return await output_of(process)

    assert sorted(asyncio.run(run()).splitlines()) == ["All done.", "job 0: 0", "job 1: 1", "job 2: 4"]
