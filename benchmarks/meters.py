"""What a piece of work costs: in CPU seconds, or in Python calls."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable

import attrs

from .measure import timed


@attrs.frozen
class Meter:
    read: Callable[[], float]

    def of(self, fn, *args):
        return timed(fn, *args, clock=self.read)[0]

    async def during(self, awaitable):
        start = self.read()
        await awaitable
        return self.read() - start


CPU = Meter(time.process_time)


@contextlib.contextmanager
def python_calls():
    """A meter of the Python frames that are entered; each resume of a generator or coroutine is one."""
    calls = 0

    def count(frame, event, arg):
        nonlocal calls
        if event == "call":
            calls += 1

    threading.setprofile(count)
    sys.setprofile(count)
    try:
        yield Meter(lambda: calls)
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
