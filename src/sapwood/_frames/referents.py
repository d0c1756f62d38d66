"""Checks how this interpreter shows a suspended coroutine to the garbage collector.

No API gives a frame's stack, but `gc.get_referents` lists it. In CPython 3.11 to 3.15 the list has a few
fixed entries, the function, its code, the variables that are bound, the stack from the bottom up with the
awaited object on top, and last the exception being handled, if any. None of that is promised, so it is tried
on a probe before any other frame is read.

From 3.15 a loop over a list, tuple, str or bytes makes no iterator. The stack holds the sequence and then an
index, which is no object and so is not listed. That one number is read from the frame's memory.
"""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Generator
from types import CodeType, MethodType
from typing import Any

import attrs

SEQUENCES_WITHOUT_ITERATOR = frozenset((list, tuple, str, bytes) if sys.version_info >= (3, 15) else ())

# The two low bits of a word on the stack say what it is. With both set, the rest is a number.
_TAG_BITS = 2
_TAG = 0b11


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
    items = {"item": None}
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


def iterator_for(owner: object, code: CodeType, stack: list[Any], at: int) -> Any:
    """The iterator that the loop over the sequence `stack[at]` would have had. None if it cannot be told."""
    index = _index_after(owner, code, stack, at) if _indexes_can_be_read() else None
    if index is None:
        return None
    sequence = stack[at]
    iterator: Any = iter(sequence)
    size = len(sequence)
    if index > size:  # a list has shrunk: `__setstate__` would clamp the index, but the list may grow again
        sequence += [None] * (index - size)
        iterator.__setstate__(index)
        del sequence[size:]
    else:
        iterator.__setstate__(index)
    return iterator


def _index_after(owner: object, code: CodeType, stack: list[Any], at: int) -> int | None:
    """It reads only within `owner`, follows no pointer, and checks each word on the way against `stack`."""
    import ctypes

    variables = len({*code.co_varnames, *code.co_cellvars}) + len(code.co_freevars)
    start = id(owner) + type(owner).__basicsize__ + variables * type(owner).__itemsize__
    words = iter((ctypes.c_size_t * code.co_stacksize).from_address(start)[:])
    addresses = (word & ~_TAG for word in words if word > _TAG and word & _TAG != _TAG)
    if any(id(entry) != next(addresses, None) for entry in stack[: at + 1]):
        return None
    word: int = next(words, 0)
    return word >> _TAG_BITS if word & _TAG == _TAG else None


@functools.cache
def _indexes_can_be_read() -> bool:
    def walk(sequence: Any) -> Generator[None]:
        for _item in sequence:
            yield

    def index_after_two_rounds(sequence: object) -> int | None:
        next(walker := walk(sequence))
        next(walker)
        return _index_after(walker, walk.__code__, [sequence], 0)

    try:
        return all(index_after_two_rounds(each) == 2 for each in ([0] * 3, (0,) * 3, "é€é", b"abc"))
    except ImportError:  # Python can be built without ctypes
        return False
