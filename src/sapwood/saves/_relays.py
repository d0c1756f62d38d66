"""Awaitables that let a restored chain of awaits be joined where a coroutine cannot."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any


class Relay(Generator[Any, Any, Any]):
    """Awaiting it awaits `inner`, which may be given late, or be a coroutine that has already begun."""

    def __init__(self, inner: Any = None) -> None:
        self.inner = inner

    def __await__(self) -> Generator[Any, Any, Any]:
        return self

    @property
    def cr_frame(self) -> Any:
        """With `cr_await`, it is what `agent.where()` follows."""
        return getattr(self.inner, "cr_frame", None)

    @property
    def cr_await(self) -> Any:
        return self.inner.cr_await

    def send(self, value: object) -> Any:
        return self._step("send", value)

    def throw(self, *error: Any) -> Any:
        try:
            return self._step("throw", *error)
        finally:
            del error  # or it and this frame would keep each other alive

    def close(self) -> None:
        if self.inner is not None:
            self.inner.close()

    def _step(self, method: str, *arguments: Any) -> Any:
        if self.inner is None:
            raise RuntimeError("this generator was waiting in a leaf that has restarted since the save")
        try:
            return getattr(self.inner, method)(*arguments)
        finally:
            del arguments


class UnderWay:
    """Stands in for an asynchronous generator, to give a step that has already been asked of it."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def __anext__(self, *_: object) -> Any:
        return self.step

    athrow = __anext__

    async def aclose(self) -> None:
        """`contextlib` calls it only for a generator that has wrongly yielded twice."""
