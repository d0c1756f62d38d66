from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .._checks import call_user, check_plain_function
from .._kernel.signals import BareSignal, listen, stop_listening
from .library import Waker, make_waker

if TYPE_CHECKING:
    import typing_extensions

    T = typing_extensions.TypeVar("T", default=Any)
else:
    T = TypeVar("T")


class Signal(BareSignal[T], Generic[T]):
    """An event with a payload. It reaches those who listen when it fires, and is not remembered."""

    __slots__ = ("__weakref__",)

    def __repr__(self) -> str:
        return "Signal()" if self.name is None else f"Signal({self.name!r})"

    def __getstate__(self) -> object:
        """A copy keeps the subscribers. Agents and tasks go on listening to the original alone."""
        state: Any = super().__getstate__()
        subscribers = [each for each in self._listeners or () if type(each) is _Subscriber]
        return state[0], {**state[1], "_watchers": None, "_listeners": dict.fromkeys(subscribers) or None}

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


class _Waiter:
    __slots__ = ("payload", "waker")

    def __init__(self, waker: Waker) -> None:
        self.waker = waker

    def notify(self, signal: BareSignal[Any], payload: Any) -> None:
        self.waker.wake()
        self.payload = payload
        stop_listening(signal, self)


class _Subscriber:
    __slots__ = ("_fn",)

    def __init__(self, fn: Callable[[Any], object]) -> None:
        self._fn = fn

    def notify(self, signal: BareSignal[Any], payload: Any) -> None:
        call_user(self._fn, payload)
