"""Signals, and those who listen to them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from .aside import is_waiting_for_check, set_aside
from .links import Link
from .loop import RunLoop, local

T = TypeVar("T")

_RANK = attrgetter("process.number", "rank", "place")
_FEW = (None,) * 32  # so many watchers; with more, a firing sets aside those to whom it makes no difference


class OfLoop(Protocol):
    @property
    def loop(self) -> RunLoop | None:
        """The loop to which waking it gives work, if there is one."""


class Listener(OfLoop, Protocol):
    def notify(self, signal: BareSignal[Any], payload: Any) -> None: ...


def call_whole_for(hearers: Iterable[OfLoop], fn: Callable[..., object], *args: object) -> None:
    """`RunLoop.call_whole`, for the loops of all of these."""
    passed = [None, local.loop]
    for hearer in hearers:
        if (loop := hearer.loop) not in passed:
            assert loop is not None
            passed.append(loop)
            fn, args = loop.host.call_whole, (fn, *args)
    fn(*args)


class BareSignal(Generic[T]):
    """Watchers hear of a firing first, by rank, and then listeners, in the order in which they came."""

    __slots__ = ("_listeners", "_watchers", "name")

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self._watchers: Link | None = None
        self._listeners: dict[Listener, None] | None = None

    def fire(self, payload: T = None) -> None:  # type: ignore[assignment]
        """Wake all who wait. No tree code runs in this call: the agents run after the caller."""
        if self._listeners is not None:
            self._announce(payload)
        elif self._watchers is not None:
            self._tell_watchers(payload)

    def _announce(self, payload: T, change: Callable[[], object] | None = None, whole: bool = False) -> None:
        """Fire, and make the change that the firing tells of, unless a loop refuses the caller's thread.

        Watchers are told before the change. They only queue a check, which does no harm if none follows.
        """
        listeners = self._listeners or {}
        present, caller = [*listeners], local.loop
        for listener in () if whole else present:
            if listener.loop is not caller and listener.loop is not None:
                call_whole_for(present, self._announce, payload, change, True)
                return
        if self._watchers is not None:
            self._tell_watchers(payload)
        if change is not None:
            change()
        errors: list[BaseException] = []
        for listener in present:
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

    def _tell_watchers(self, payload: T) -> None:
        link = self._watchers
        if link is None:
            return
        first = others = None  # it is rare that more than one hears
        for _ in _FEW:
            watcher = link.watcher
            if watcher.level < watcher.scope.level:
                if first is None:
                    first = watcher
                else:
                    others = others or [first]
                    others.append(watcher)
            link = link.after
            if link is None:
                break
        else:
            self._tell_crowd(payload)
            return
        if others is not None:
            # By rank, so that it does not matter since when each has been watching.
            for watcher in sorted(others, key=_RANK):
                watcher.notify(self, payload)
        elif first is not None:
            first.notify(self, payload)

    def _tell_crowd(self, payload: T) -> None:
        link, hearers, deaf = self._watchers, [], 0
        while link is not None:
            watcher = link.watcher
            link = link.after
            if watcher.level < watcher.scope.level:
                hearers.append(watcher)
            else:
                deaf += 1
        hearers.sort(key=_RANK)
        sample = hearers[:: len(hearers) // 4 + 1]  # which is enough, as one firing queues them all
        has_idle = deaf > len(hearers) or any(map(is_waiting_for_check, sample))
        for hearer in hearers:
            hearer.notify(self, payload)
        if has_idle:
            loop = (hearers[-1] if hearers else watcher).process.loop
            if hearers or loop.open_to is local.loop:  # either shows that this is the right thread
                loop.call_whole(set_aside, self, loop)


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
