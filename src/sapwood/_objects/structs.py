"""Reads the state of those iterators of CPython's that show it in no other way. It writes nothing."""

import ctypes
import gc
import struct
from typing import Any

from .errors import refusal

NULL: Any = object()


def _unpack(address: int, codes: str) -> tuple[Any, ...]:
    return struct.unpack(codes, ctypes.string_at(address, struct.calcsize(codes)))


def _read(obj: object, offset: int, codes: str) -> list[Any]:
    """No address is followed: an object is looked up among those that the collector says `obj` holds."""
    held = {id(each): each for each in gc.get_referents(obj)} | {0: NULL}
    words = _unpack(id(obj) + offset, codes.replace("O", "P"))
    try:
        return [held[word] if code == "O" else word for code, word in zip(codes, words, strict=True)]
    except KeyError:
        raise refusal(type(obj), "this Python lays it out in an unknown way") from None


def members_of(obj: object, *layouts: str) -> list[Any]:
    """The members of an object's C struct, by the one of `layouts` that has its size.

    A layout is in the codes of `struct`, with "O" for an object, which may be `NULL`.
    """
    for codes in layouts:
        if object.__basicsize__ + struct.calcsize(codes.replace("O", "P") + "0P") == type(obj).__basicsize__:
            return _read(obj, object.__basicsize__, codes)
    raise refusal(type(obj), "this Python lays it out in an unknown way")


def items_of(items: tuple[Any, ...]) -> list[Any]:
    """For a tuple with gaps, which would crash the interpreter if it were indexed."""
    return _read(items, tuple.__basicsize__, "O" * len(items))


def indexes_at(address: int, count: int) -> tuple[int, ...]:
    """`address` must be a member of an object that is alive, and that has so many indexes there."""
    return _unpack(address, "n" * count) if count else ()
