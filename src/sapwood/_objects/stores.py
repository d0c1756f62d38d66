"""Finds the attributes that a class's methods set on `self`. It reads their code, and runs none of it."""

import dis
import functools
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from .vocabulary import class_attribute

_INITIALISERS = ("__init__", "__post_init__", "__attrs_post_init__", "model_post_init")


@functools.lru_cache(1024)
def _uses_of_self(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The attributes that a method sets, and those that it reads."""
    stored, read = [], []
    sets_by_name = not {"setattr", "__setattr__"}.isdisjoint(code.co_names)
    steps = (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
    for first, second in pairwise(steps) if code.co_argcount else ():
        variable = first.argval[-1] if type(first.argval) is tuple and first.argval else first.argval
        if ("LOAD_FAST" in first.opname or first.opname == "LOAD_DEREF") and variable == code.co_varnames[0]:
            is_name = sets_by_name and second.opname == "LOAD_CONST" and type(second.argval) is str
            if second.opname == "STORE_ATTR" or is_name:
                stored.append(second.argval)
            elif second.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                read.append(second.argval)
    return tuple(stored), tuple(read)


def _codes(method: Any) -> Iterator[CodeType]:
    """Its own, and those of what it wraps."""
    while type(method) is FunctionType:
        yield method.__code__
        method = vars(method).get("__wrapped__")


def initial_attributes(cls: type) -> list[str]:
    """Those that `__init__` may set, also through other methods, and for which the class has no value."""
    methods = [vars(base)[name] for base in cls.__mro__[:-1] for name in _INITIALISERS if name in vars(base)]
    attributes: dict[str, None] = {}
    for method in methods:
        for stored, read in map(_uses_of_self, _codes(method)):
            for name in (*stored, *read):
                found = class_attribute(cls, name)
                if name in stored and not any(name in vars(base) for base in cls.__mro__):
                    attributes[name] = None
                elif name in stored and isinstance(found, property):
                    found = found.fset
                if type(found) is FunctionType and found not in methods:
                    methods.append(found)
    return list(attributes)


def stores_a_hash(cls: type, name: str) -> bool:
    """Whether a method that calls `hash` sets this attribute."""
    return any(
        "hash" in code.co_names and name in _uses_of_self(code)[0]
        for base in cls.__mro__
        for method in vars(base).values()
        for code in _codes(method)
    )
