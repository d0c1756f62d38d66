"""Signals, and those who listen to them."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from .._checks import call_user, check_plain_function
from .library import Waker, make_waker
from .scope import CancelScope

if TYPE_CHECKING:
    import typing_extensions

    T = typing_extensions.TypeVar("T", default=Any)
else:
    T = TypeVar("T")

_RANK = attrgetter("rank")


class Listener(Protocol):
    def notify(self, signal: Signal[Any], payload: Any) -> None: ...


class RankedListener(Listener, Protocol):
    """Hears only while its level is below its scope's, so it can stay on from one entry to the next."""

    rank: int
    level: int
    scope: CancelScope


class Signal(Generic[T]):
    """An event with a payload. It reaches those who listen when it fires, and is not remembered."""

    __slots__ = ("__weakref__", "_departures", "_listeners", "_watchers", "name")

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self._watchers: dict[RankedListener, None] | None = None
        self._listeners: dict[Listener, None] | None = None
        self._departures = 0

    def __repr__(self) -> str:
        return "Signal()" if self.name is None else f"Signal({self.name!r})"

    def __getstate__(self) -> object:
        """A copy keeps the subscribers. Agents and tasks go on listening to the original alone."""
        state: Any = super().__getstate__()
        subscribers = [each for each in self._listeners or () if type(each) is _Subscriber]
        return state[0], {**state[1], "_watchers": None, "_listeners": dict.fromkeys(subscribers)}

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

    async def wait(self) -> T:
        """Wait, in an agent or in any task, for the next firing, and give its payload."""
        waiter = _Waiter(make_waker("a signal" if self.name is None else f"signal {self.name}"))
        listen(self, waiter)
        try:
            await waiter.waker.wait()
        finally:
            stop_listening(self, waiter)
        return waiter.payload  # type: ignore[no-any-return]

    def subscribe(self, fn: Callable[[T], object]) -> Callable[[], None]:
        """Call `fn(payload)` inside every `fire`. Gives a function that ends the subscription."""
        check_plain_function(fn, "a subscriber")
        subscriber = _Subscriber(fn)
        listen(self, subscriber)
        return lambda: stop_listening(self, subscriber)


def listen(signal: Signal[Any], listener: Listener) -> None:
    if signal._listeners is None:
        signal._listeners = {}
    signal._listeners[listener] = None


def watch(signal: Signal[Any], watcher: RankedListener) -> None:
    if signal._watchers is None:
        signal._watchers = {}
    signal._watchers[watcher] = None


def stop_listening(signal: Signal[Any], listener: Any) -> None:
    watchers, listeners = signal._watchers or {}, signal._listeners or {}
    watchers.pop(listener, None)
    listeners.pop(listener, None)
    # A dict keeps the places of those that have left, and each firing would walk them all.
    signal._departures += 1
    if signal._departures > 32 + len(watchers) + len(listeners):
        signal._watchers, signal._listeners = dict.fromkeys([*watchers]), dict.fromkeys([*listeners])
        signal._departures = 0


class _Waiter:
    __slots__ = ("payload", "waker")

    def __init__(self, waker: Waker) -> None:
        self.waker = waker

    def notify(self, signal: Signal[Any], payload: Any) -> None:
        self.waker.wake()
        self.payload = payload
        stop_listening(signal, self)


class _Subscriber:
    __slots__ = ("_fn",)

    def __init__(self, fn: Callable[[Any], object]) -> None:
        self._fn = fn

    def notify(self, signal: Signal[Any], payload: Any) -> None:
        call_user(self._fn, payload)
