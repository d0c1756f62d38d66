import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import trio

ROOT = Path(__file__).parents[2]
PATIENCE = 60  # real seconds; only a test that fails waits that long


@contextlib.contextmanager
def python_process(*arguments, **environment):
    process = subprocess.Popen(
        [sys.executable, "-u", *map(str, arguments)],
        cwd=ROOT,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, pattern):
    seen = []
    for line in process.stdout:
        if found := re.search(pattern, line):
            return found[0]
        seen.append(line)
    raise AssertionError(f"the process ended without printing {pattern!r}:\n{''.join(seen)}")


def read_url(process):
    return read_until(process, r"http://127\.0\.0\.1:\d+")


async def until(condition):
    with trio.fail_after(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await trio.sleep(0.01)
