"""The chain that ties a signal to its watchers."""

from __future__ import annotations

from typing import Any, Protocol

from .process import Process
from .scope import CancelScope


class Source(Protocol):
    """A signal, as its chain sees it."""

    _watchers: Link | None


class RankedListener(Protocol):
    """Hears only while its level is below its scope's, so it can stay on from one entry to the next."""

    rank: float
    place: int
    level: int
    scope: CancelScope
    process: Process

    def notify(self, signal: Any, payload: Any) -> None: ...


class Link:
    """Ties a watcher to one signal. A signal's links form a chain, so that it needs no container for them."""

    __slots__ = ("after", "before", "signal", "watcher")
    watcher: RankedListener
    signal: Any  # None while it is not tied
    before: Link | None
    after: Link | None

    def tie(self, watcher: RankedListener, signal: Source) -> None:
        self.watcher, self.signal, self.before, self.after = watcher, signal, None, signal._watchers
        if signal._watchers is not None:
            signal._watchers.before = self
        signal._watchers = self

    def untie(self) -> None:
        if self.signal is None:
            return
        if self.before is None:
            self.signal._watchers = self.after
        else:
            self.before.after = self.after
        if self.after is not None:
            self.after.before = self.before
        self.signal = self.before = self.after = None
        del self.watcher
