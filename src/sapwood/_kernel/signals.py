"""Signals, and those who listen to them."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from .scope import CancelScope

T = TypeVar("T")

_RANK = attrgetter("rank")


class Listener(Protocol):
    def notify(self, signal: BareSignal[Any], payload: Any) -> None: ...


class RankedListener(Listener, Protocol):
    """Hears only while its level is below its scope's, so it can stay on from one entry to the next."""

    rank: int
    level: int
    scope: CancelScope


class BareSignal(Generic[T]):
    """Watchers hear of a firing first, by rank, and then listeners, in the order in which they came."""

    __slots__ = ("_departures", "_listeners", "_watchers", "name")

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self._watchers: dict[RankedListener, None] | None = None
        self._listeners: dict[Listener, None] | None = None
        self._departures = 0

    def fire(self, payload: T = None) -> None:  # type: ignore[assignment]
        """Wake all who wait. No tree code runs in this call: the agents run after the caller."""
        if self._watchers:
            first, others = None, None  # it is rare that more than one hears
            for watcher in self._watchers:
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
        if self._listeners:
            errors: list[Exception] = []
            for listener in [*self._listeners]:
                try:
                    if listener in self._listeners:  # an earlier one may have taken it off
                        listener.notify(self, payload)
                except Exception as error:  # one broken subscriber must not cost the others their wake-up
                    errors.append(error)
            if errors:
                raise ExceptionGroup(f"listeners of {self!r} failed", errors) if errors[1:] else errors[0]


def listen(signal: BareSignal[Any], listener: Listener) -> None:
    if signal._listeners is None:
        signal._listeners = {}
    signal._listeners[listener] = None


def watch(signal: BareSignal[Any], watcher: RankedListener) -> None:
    if signal._watchers is None:
        signal._watchers = {}
    signal._watchers[watcher] = None


def stop_listening(signal: BareSignal[Any], listener: Any) -> None:
    watchers, listeners = signal._watchers or {}, signal._listeners or {}
    watchers.pop(listener, None)
    listeners.pop(listener, None)
    # A dict keeps the places of those that have left, and each firing would walk them all.
    signal._departures += 1
    if signal._departures > 32 + len(watchers) + len(listeners):
        signal._watchers, signal._listeners = dict.fromkeys([*watchers]), dict.fromkeys([*listeners])
        signal._departures = 0
