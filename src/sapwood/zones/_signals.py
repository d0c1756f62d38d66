"""Keeps the program's signal handlers out of the middle of a round, so that they may raise, or save."""

from __future__ import annotations

import _thread
import contextlib
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

# A terminal or a service manager sends these to all of a program's processes.
GROUP_SIGNALS = [
    each
    for each in signal.Signals
    if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
]
_CTRL_C_SECONDS = 2


class HeldSignals:
    """Their handlers run at the end of the block.

    A round may hang. So a signal that comes a second time is handled at once, and Ctrl-C is soon repeated.
    """

    def __init__(self) -> None:
        self._handlers: dict[int, Callable[[int, FrameType | None], Any]] = {}
        self._held: dict[int, FrameType | None] = {}
        self._timer: threading.Timer | None = None

    def __enter__(self) -> None:
        for number in GROUP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if callable(handler := signal.getsignal(number)):
                self._handlers[number] = handler
                signal.signal(number, self)

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and self._timer is not None:
            self._timer.cancel()
        if number in self._held:
            del self._held[number]
            self._handlers[number](number, frame)
            return
        self._held[number] = frame
        if number == signal.SIGINT:
            self._timer = threading.Timer(_CTRL_C_SECONDS, _thread.interrupt_main)
            self._timer.start()

    def __exit__(self, *exception: object) -> None:
        with contextlib.ExitStack() as afterwards:  # whose callbacks all run, though one raises
            afterwards.callback(self._handle_held)
            for number, handler in self._handlers.items():
                if signal.getsignal(number) is self:
                    afterwards.callback(signal.signal, number, handler)

    def _handle_held(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        while self._held:
            number, frame = self._held.popitem()
            self._handlers[number](number, frame)
