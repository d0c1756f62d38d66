"""Signals, and those who listen to them."""

from __future__ import annotations

from collections.abc import Collection
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from .scope import CancelScope

T = TypeVar("T")

_RANK = attrgetter("process.number", "rank", "place")


class Listener(Protocol):
    def notify(self, signal: BareSignal[Any], payload: Any) -> None: ...


class RankedListener(Listener, Protocol):
    """Hears only while its level is below its scope's, so it can stay on from one entry to the next."""

    rank: float
    place: int
    level: int
    scope: CancelScope


class Link:
    """Ties a watcher to one signal. A signal's links form a chain, so that it needs no container for them."""

    __slots__ = ("after", "before", "signal", "watcher")
    watcher: RankedListener
    signal: BareSignal[Any] | None
    before: Link | None
    after: Link | None

    def tie(self, watcher: RankedListener, signal: BareSignal[Any]) -> None:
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


class BareSignal(Generic[T]):
    """Watchers hear of a firing first, by rank, and then listeners, in the order in which they came."""

    __slots__ = ("_listeners", "_watchers", "name")

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self._watchers: Link | None = None
        self._listeners: dict[Listener, None] | None = None

    def fire(self, payload: T = None) -> None:  # type: ignore[assignment]
        """Wake all who wait. No tree code runs in this call: the agents run after the caller."""
        link, first, others = self._watchers, None, None  # it is rare that more than one hears
        while link is not None:
            watcher, link = link.watcher, link.after
            if watcher.level < watcher.scope.level:
                if first is None:
                    first = watcher
                else:
                    others = others or [first]
                    others.append(watcher)
        if others is not None:
            # By rank, so that it does not matter since when each has been watching.
            for watcher in sorted(others, key=_RANK):
                watcher.notify(self, payload)
        elif first is not None:
            first.notify(self, payload)
        if self._listeners is not None:
            self._tell_listeners(self._listeners, payload)

    def _tell_listeners(self, listeners: dict[Listener, None], payload: T) -> None:
        errors: list[BaseException] = []
        for listener in [*listeners]:
            try:
                if listener in listeners:  # an earlier one may have taken it off
                    listener.notify(self, payload)
            except BaseException as error:  # one broken subscriber must not cost the others their wake-up
                errors.append(error)
        if errors:
            raise BaseExceptionGroup(f"listeners of {self!r} failed", errors) if errors[1:] else errors[0]
        # A dict keeps the places of those that have left, and each firing would walk them all.
        if listeners is self._listeners and listeners.__sizeof__() > 1000 + 200 * len(listeners):
            staying = [*listeners]
            listeners.clear()
            listeners.update(dict.fromkeys(staying))


def listen(signal: BareSignal[Any], listener: Listener) -> None:
    if signal._listeners is None:
        signal._listeners = {}
    signal._listeners[listener] = None


def stop_listening(signal: BareSignal[Any], listener: Listener) -> None:
    if signal._listeners is not None:
        signal._listeners.pop(listener, None)
        if not signal._listeners:
            signal._listeners = None


def listeners_of(signal: BareSignal[Any]) -> Collection[Listener]:
    return signal._listeners or ()
