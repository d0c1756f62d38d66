from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .._checks import call_user, check_plain_function
from .._kernel.signals import BareSignal, listen, listeners_of, stop_listening
from .library import Waker, loop_of, make_waker
from .records import Loader, Saver, routine, savable
from .unbound import as_given, without_hold_on

if TYPE_CHECKING:
    import typing_extensions

    T = typing_extensions.TypeVar("T", default=Any)
else:
    T = TypeVar("T")


class Signal(BareSignal[T], Generic[T]):
    """An event with a payload. It reaches those who listen when it fires, and is not remembered."""

    __slots__ = ("__weakref__", "_owner")
    _owner: weakref.ref[Any]  # only the signal of a field has one

    def __repr__(self) -> str:
        return "Signal()" if self.name is None else f"Signal({self.name!r})"

    def __getstate__(self) -> object:
        """A copy keeps the subscribers. Agents and tasks go on listening to the original alone."""
        state: Any = super().__getstate__()
        subscribers = subscriptions_to(self)
        state[1].pop("_owner", None)
        return state[0], {**state[1], "_watchers": None, "_listeners": dict.fromkeys(subscribers) or None}

    async def wait(self) -> T:
        """Wait, in an agent or in any task, for the next firing, and give its payload."""
        waiter = _Waiter(make_waker(_reason(self)))
        listen(self, waiter)
        try:
            await waiter.waker.wait()
        finally:
            stop_listening(self, waiter)
        return waiter.payload  # type: ignore[no-any-return]

    def subscribe(self, fn: Callable[[T], object]) -> Callable[[], None]:
        """Call `fn(payload)` inside every `fire`. Gives a function that ends the subscription."""
        check_plain_function(fn, "a subscriber")
        subscription = Subscription(self, fn)
        subscription.begin()
        return subscription


def _reason(signal: Signal[Any]) -> str:
    return "a signal" if signal.name is None else f"signal {signal.name}"


class _Waiter:
    __slots__ = ("loop", "payload", "waker")

    def __init__(self, waker: Waker) -> None:
        self.waker, self.loop = waker, loop_of(waker)

    def notify(self, signal: BareSignal[Any], payload: Any) -> None:
        self.waker.wake()
        self.payload = payload
        stop_listening(signal, self)


def _restore_wait(fields: dict[str, Any], loader: Loader, held: object) -> dict[str, Any]:
    signal = fields["signal"]
    waiter = _Waiter(loader.park(_reason(signal)))
    if "payload" in fields:
        waiter.payload = fields["payload"]
    else:
        listen(signal, waiter)
        loader.listener(fields["listener"], waiter, [signal])
    return {"self": signal, "waiter": waiter}


def _record_wait(variables: dict[str, Any], saver: Saver) -> dict[str, Any]:
    signal, waiter = variables["self"], variables["waiter"]
    if hasattr(waiter, "payload"):
        return {"signal": signal, "payload": waiter.payload}
    return {"signal": signal, "listener": saver.listener(waiter, [signal])}


routine("signal", Signal.wait, ["firing"], "self waiter", record=_record_wait, restore=_restore_wait)


# Nothing in the game's objects leads to these, so a save has to look here.
subscribed_fields: weakref.WeakValueDictionary[int, Signal[Any]] = weakref.WeakValueDictionary()


@savable("subscription")
class Subscription:
    """A call ends it."""

    __slots__ = ("_fn", "_signal")
    loop = None

    def __init__(self, signal: Signal[Any], fn: Callable[[Any], object]) -> None:
        self._signal = signal
        self._fn = fn

    def __getstate__(self) -> object:
        return None, {"_signal": self._signal, "_fn": as_given(self._fn)}

    def begin(self) -> None:
        signal = self._signal
        if hasattr(signal, "_owner"):
            subscribed_fields[id(signal)] = signal
            self._fn = without_hold_on(signal._owner, self._fn)
        listen(signal, self)

    def __call__(self) -> None:
        stop_listening(self._signal, self)

    def owner(self) -> object:
        """The object whose method is called, if it is a method."""
        fn = as_given(self._fn)
        return getattr(fn.func if type(fn) is partial else fn, "__self__", None)

    def notify(self, signal: BareSignal[Any], payload: Any) -> None:
        call_user(self._fn, payload)

    def _record(self, saver: Saver) -> tuple[object, ...]:
        if self not in listeners_of(self._signal):
            return self._signal, None, None
        return self._signal, as_given(self._fn), saver.listener(self, [self._signal])

    def _restore(self, loader: Loader, signal: Signal[Any], fn: Any, number: int | None) -> None:
        self._signal, self._fn = signal, fn
        if number is not None:
            loader.later(self.begin)
            loader.listener(number, self, [signal])


def subscriptions_to(signal: BareSignal[Any]) -> list[Subscription]:
    return [each for each in listeners_of(signal) if type(each) is Subscription]
