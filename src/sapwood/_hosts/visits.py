"""Lets another thread, such as the inspector's, have work done between two steps of a game."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from time import monotonic


class Visits:
    """Work is left for the game's next step. The visitor does it itself only if the game has stopped.

    The game's code between steps takes no lock, so only the game's own thread is sure not to disturb it.
    """

    def __init__(self, is_stepping: Callable[[], bool]) -> None:
        self.door = threading.RLock()  # held for a whole visit, and for the moment in which a step begins
        self._is_stepping = is_stepping
        self.waiting: dict[Callable[[], None], bool] = {}
        self._idle_since = monotonic()
        self.game_thread = threading.get_ident()  # the last that has stepped

    # For the game's thread

    def step_begins(self) -> None:
        self._idle_since = math.inf

    def receive(self) -> None:
        for work in self.waiting.copy():
            self._do(work)

    def step_ends(self) -> None:
        self._idle_since, self.game_thread = monotonic(), threading.get_ident()

    # For the visitor's

    def add(self, work: Callable[[], None]) -> None:
        self.waiting[work] = True

    def withdraw(self, work: Callable[[], None]) -> None:
        self.waiting.pop(work, None)

    def idle_for(self) -> float:
        """Real seconds since the game's last step; negative during one."""
        return monotonic() - self._idle_since

    def do_if_idle(self, work: Callable[[], None], seconds: float) -> None:
        """Do work that still waits on this thread, if the game has not stepped for that long."""
        if self.idle_for() >= seconds:
            self._do(work)

    def _do(self, work: Callable[[], None]) -> None:
        with self.door:
            if not self._is_stepping() and self.waiting.pop(work, False):
                work()
