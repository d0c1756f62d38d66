"""What a twin enters in place of a manager or an iterable, so that the user's is not begun twice."""

from __future__ import annotations

from typing import Any


class Remaining:
    """Gives a loop the iterator itself: its `__iter__` might rewind it, and a wrapper would slow the loop."""

    __slots__ = ("iterator",)

    def __init__(self, iterator: Any) -> None:
        self.iterator = iterator

    def __iter__(self) -> Any:
        return self.iterator

    __aiter__ = __iter__


class Delegating:
    """Lets a generator get back into a `yield from` without taking an item, and then passes everything on."""

    __slots__ = ("has_begun", "iterator")

    def __init__(self, iterator: Any) -> None:
        self.iterator = iterator
        self.has_begun = False

    def __iter__(self) -> Delegating:
        return self

    def __next__(self) -> object:
        if self.has_begun:
            return next(self.iterator)
        self.has_begun = True
        return None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.iterator, name)  # `send`, `throw` and `close`, if it has them


class Fetching:
    """An asynchronous iterator whose `__anext__` has been called and has not yet answered."""

    __slots__ = ("awaited", "iterator")

    def __init__(self, iterator: Any, awaited: object) -> None:
        self.iterator = iterator
        self.awaited = awaited

    def __aiter__(self) -> Fetching:
        return self

    def __anext__(self) -> object:
        awaited, self.awaited = self.awaited, None
        return type(self.iterator).__anext__(self.iterator) if awaited is None else awaited


class Entered:
    """`__exit__` is a slot, so the statement keeps the manager's own method and drops this object."""

    __slots__ = ("__exit__",)

    def __init__(self, manager: Any) -> None:
        self.__exit__ = type(manager).__exit__.__get__(manager, type(manager))

    def __enter__(self) -> None:
        pass


async def _nothing() -> None:
    pass


class AsyncEntered:
    """As `Entered`. With `awaited`, the manager's `__aenter__` is still under way."""

    __slots__ = ("__aexit__", "awaited")

    def __init__(self, manager: Any, awaited: object = None) -> None:
        self.__aexit__ = type(manager).__aexit__.__get__(manager, type(manager))
        self.awaited = awaited

    def __aenter__(self) -> object:
        return _nothing() if self.awaited is None else self.awaited


class Exiting:
    """A manager whose `__aexit__` is under way."""

    __slots__ = ("awaited",)

    def __init__(self, awaited: object) -> None:
        self.awaited = awaited

    def __aenter__(self) -> object:
        return _nothing()

    def __aexit__(self, *_: object) -> object:
        return self.awaited


class Reraising:
    """Undoes what raising an exception a second time does to its traceback and to `__context__`."""

    __slots__ = ("context", "error", "traceback")

    def __init__(self, error: BaseException) -> None:
        self.error = error
        self.context = error.__context__
        self.traceback = error.__traceback__

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self.error.__context__ = self.context
        if self.traceback is not None:
            self.error.__traceback__ = self.traceback
