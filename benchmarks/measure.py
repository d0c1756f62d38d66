"""How every figure is taken: CPU time, the best of several rounds, rivals taking turns."""

import gc
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import trio
import trio.testing


def timed(fn, *args):
    """The CPU seconds of a call, and what it gave."""
    gc.collect()
    start = time.process_time()
    result = fn(*args)
    return time.process_time() - start, result


def in_fresh_process(fn, *args):
    """So that no engine inherits another's heap, or pays for collecting it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(fn, *args).result()


def on_mock_clock(main, *args):
    return trio.run(main, *args, clock=trio.testing.MockClock(autojump_threshold=0))


def agree(checksums):
    if len(set(checksums.values())) > 1:
        raise SystemExit(f"the engines disagree: {checksums}")
