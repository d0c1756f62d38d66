from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from .checks import check_plain_function
from .host import Waker, make_waker

if TYPE_CHECKING:
    import typing_extensions

    from .watch import Watch

    T = typing_extensions.TypeVar("T", default=Any)
else:
    T = TypeVar("T")


class Listener(Protocol):
    def notify(self, signal: Signal[Any], payload: Any) -> None: ...


class Signal(Generic[T]):
    """An event with a payload. It reaches those who listen when it fires, and is not remembered."""

    __slots__ = ("__weakref__", "_listeners", "_watches", "name")

    def __init__(self, name: str | None = None) -> None:
        self.name = name
        self._listeners: dict[Listener, None] = {}
        self._watches: dict[Watch, None] = {}

    def __repr__(self) -> str:
        return "Signal()" if self.name is None else f"Signal({self.name!r})"

    def fire(self, payload: T = None) -> None:  # type: ignore[assignment]
        """Wake all who wait. No tree code runs in this call: the agents run after the caller."""
        if self._watches:
            self._notify_watches(payload)
        if self._listeners:
            self._notify_listeners(payload)

    def _notify_watches(self, payload: T) -> None:
        """In spawn order, so that it does not matter since when each has been watching."""
        active = []
        for watch in self._watches:
            if watch._scope._open and watch._level < watch._scope._level:
                active.append(watch)
        if len(active) > 1:
            active.sort(key=_rank)
        for watch in active:
            watch.notify(self, payload)

    def _notify_listeners(self, payload: T) -> None:
        errors: list[Exception] = []
        for listener in tuple(self._listeners):
            try:
                listener.notify(self, payload)
            except Exception as error:  # one broken subscriber must not cost the others their wake-up
                errors.append(error)
        if errors:
            raise errors[0] if len(errors) == 1 else ExceptionGroup(f"listeners of {self!r} failed", errors)

    async def wait(self) -> T:
        """Wait, in an agent or in any task, for the next firing, and give its payload."""
        waiter = _Waiter(make_waker("a signal" if self.name is None else f"signal {self.name}"))
        self._listeners[waiter] = None
        try:
            await waiter.waker.wait()
        finally:
            self._listeners.pop(waiter, None)
        return waiter.payload  # type: ignore[no-any-return]

    def subscribe(self, fn: Callable[[T], object]) -> Callable[[], None]:
        """Call `fn(payload)` inside every `fire`. Gives a function that ends the subscription."""
        check_plain_function(fn, "a subscriber")
        subscriber = _Subscriber(fn)
        self._listeners[subscriber] = None
        return lambda: self._listeners.pop(subscriber, None)


def _rank(watch: Watch) -> tuple[int | None, int]:
    return watch._scope._agent._number, watch._by._order


class _Waiter:
    __slots__ = ("payload", "waker")

    def __init__(self, waker: Waker) -> None:
        self.waker = waker

    def notify(self, signal: Signal[Any], payload: Any) -> None:
        if self in signal._listeners:  # a subscriber may have fired the signal again
            self.waker.wake()
            self.payload = payload
            del signal._listeners[self]


class _Subscriber:
    __slots__ = ("_fn",)

    def __init__(self, fn: Callable[[Any], object]) -> None:
        self._fn = fn

    def notify(self, signal: Signal[Any], payload: Any) -> None:
        if self in signal._listeners:
            self._fn(payload)
