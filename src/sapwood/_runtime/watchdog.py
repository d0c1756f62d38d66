"""Names a leaf that blocks the thread.

Reading the clock around every wake-up would cost a tenth of it, so a thread takes samples instead.
"""

from __future__ import annotations

import gc
import sys
import threading
import time
import traceback
from typing import TYPE_CHECKING

from .events import logger
from .fiber import NOBODY, Fiber
from .where import innermost_position

if TYPE_CHECKING:
    from .loop import Loop

_SAMPLES_PER_THRESHOLD = 4


class Watchdog:
    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self._loop: Loop | None = None  # only while it runs, so that the thread keeps nothing alive
        self._runs = 0
        self._target = 0
        self._sampling = False

    def begin(self, loop: Loop) -> None:
        self._loop = loop
        self._runs += 1
        self._target = threading.get_ident()
        if not self._sampling:
            self._sampling = True
            threading.Thread(target=self._sample, name="sapwood watchdog", daemon=True).start()

    def end(self) -> None:
        self._loop = None

    def _sample(self) -> None:
        """Ends when the loop has gone quiet, so that an idle world costs nothing."""
        last: tuple[int, int, int, int] | None = None
        since, reported = 0.0, False
        while True:
            runs, cpu, collections = self._runs, time.process_time(), _collections()
            time.sleep(self._threshold / _SAMPLES_PER_THRESHOLD)
            loop = self._loop
            if loop is None and runs == self._runs:
                self._sampling = False
                if self._loop is None or self._sampling:
                    return
                self._sampling = True  # a run began just as we were leaving
            fiber = NOBODY if loop is None else loop.current
            step = (
                self._runs,
                id(fiber),
                0 if loop is None else loop.tick,
                0 if loop is None else loop.wakeups,
            )
            if step != last or _collections() != collections:
                last, since, reported = step, time.perf_counter(), False
            # A call into C that holds the interpreter lock keeps this thread out until it returns.
            shut_out = time.process_time() - cpu if _collections() == collections else 0.0
            blocked = max(time.perf_counter() - since, shut_out)
            if fiber is not NOBODY and blocked >= self._threshold and not reported:
                reported = self._report(fiber, blocked)
            del loop, fiber

    def _report(self, fiber: Fiber, seconds: float) -> bool:
        agent = getattr(fiber, "agent", None)
        frame = sys._current_frames().get(self._target)
        if agent is None or frame is None:
            return False
        position = innermost_position(traceback.walk_stack(frame), agent)
        logger.warning(
            "agent %r has blocked the thread for %.2f s at %s (%s, line %s); "
            "await slow work, or move it to a thread",
            agent.name,
            seconds,
            "a guard or a callback" if position is None else position.path,
            frame.f_code.co_filename,
            frame.f_lineno,
        )
        return True


def _collections() -> int:
    """Full collections so far. Their pauses are not the fault of the leaf that they land in."""
    return int(gc.get_stats()[-1]["collections"])
