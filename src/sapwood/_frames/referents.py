"""Checks how this interpreter shows a suspended coroutine to the garbage collector.

No API gives a frame's stack, but `gc.get_referents` lists it. In CPython 3.11 to 3.14 the list has a few
fixed entries, the function, its code, the variables that are bound, the stack from the bottom up with the
awaited object on top, and last the exception being handled, if any. None of that is promised, so it is tried
on a probe before any other frame is read.
"""

from __future__ import annotations

import functools
import gc
from collections.abc import Generator
from types import MethodType
from typing import Any

import attrs


@attrs.frozen
class Habits:
    function_at: int  # in the list, once the frame's `f_locals` has been asked for
    exit_method_size: int  # 1 for a bound method, 2 for a function and its `self`
    offset_size: int  # 1 if the offset that a `with` keeps beside an exception is listed, else 0


class _Probe:
    def __await__(self) -> Generator[None]:
        yield

    async def __aenter__(self) -> None:
        pass

    def __aexit__(self, *_: object) -> _Probe:
        return self

    async def run(self, items: object, error: Exception) -> None:
        for _item in items:  # type: ignore[attr-defined]
            async with self:
                raise error
        _unbound = None


@functools.cache
def habits() -> Habits | None:
    """None if frames cannot be read here."""
    probe, error = _Probe(), LookupError()
    items = ["item"]
    coroutine: Any = probe.run(items, error)
    coroutine.send(None)
    try:
        coroutine.cr_frame.f_locals  # noqa: B018 (asking adds entries to the list)
        seen, awaited = gc.get_referents(coroutine), coroutine.cr_await
    except AttributeError:
        return None
    finally:
        coroutine.close()
    if _Probe.run not in seen:
        return None
    function_at = seen.index(_Probe.run)
    match seen[function_at + 1 :]:
        case [code, *rest] if code is _Probe.run.__code__ and rest[:4] == [probe, items, error, "item"]:
            stack = rest[4:]
        case _:
            return None
    if not stack or type(stack[0]) is not type(iter(items)) or stack[-4:] != [None, error, awaited, error]:
        return None
    between = stack[1:-4]
    offset_size = int(bool(between) and type(between[-1]) is int)
    exit_method = between[: len(between) - offset_size]
    if exit_method not in ([MethodType(_Probe.__aexit__, probe)], [_Probe.__aexit__, probe]):
        return None
    return Habits(function_at, len(exit_method), offset_size)
