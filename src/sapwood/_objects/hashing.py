"""Measures the work of hashing keys before it is done: a tuple's hash recurses in C, and is not cached."""

import enum
import fractions
import gc
import pathlib
import uuid
import weakref
from collections.abc import Callable, Sequence
from itertools import chain
from types import FunctionType, MappingProxyType, NoneType
from typing import Any

from .containers import FROZEN_DICTS
from .errors import dotted_name, refusal
from .kind import Kind
from .layout import dict_of, slots_of
from .names import ALIAS_TYPES
from .vocabulary import class_attribute

MAX_DEPTH = 200
MAX_STEPS = 2_000_000  # for one container, on top of those for each key
STEPS_PER_KEY = 100

_Reader = Callable[[Any], Any]
_SELF_CONTAINED = (enum.Enum, fractions.Fraction, pathlib.PurePath, uuid.UUID)


class TooCostly(Exception):
    def __init__(self) -> None:
        super().__init__("its keys are too large or too deeply nested to hash")


def names_used(cls: type) -> set[str]:
    """The attributes that `__hash__` mentions, also through the class's methods and properties."""
    names = ["__hash__"]
    for name in names:
        found = class_attribute(cls, name)
        function = found.fget if isinstance(found, property) else found
        if type(function) is FunctionType:
            code = function.__code__
            names += [
                each for each in code.co_names + code.co_consts if type(each) is str and each not in names
            ]
    return set(names)


def _field_reader(cls: type) -> _Reader:
    names = names_used(cls)
    slots = [slot for name, slot in slots_of(cls).items() if name in names]
    base: Any = next((each for each in (tuple, frozenset) if issubclass(cls, each)), None)

    def read(obj: Any) -> list[Any]:
        parts = list(base.__iter__(obj)) if base else []
        if cls.__dictoffset__:
            parts += map(dict_of(obj).get, names)
        for slot in slots:
            try:
                parts.append(slot.__get__(obj))
            except AttributeError:
                continue
        return parts

    return read


def check_keys(kind: Kind, container: Any, keys: Sequence[Any]) -> None:
    """Keys that have changed since they were put in would be merged, or found again, by a restore."""
    if len(fresh := set(keys)) < len(keys):
        raise refusal(type(container), "two of its keys have become equal")
    if type(container) in (set, frozenset, dict) and fresh == set(container):  # this uses the stored hashes
        return
    base: Any = kind.types[0]
    for key in keys:
        if not base.__contains__(container, key):
            raise refusal(
                type(container), f"a {dotted_name(type(key))} has changed since it became a key of it"
            )


class HashMeter:
    def __init__(self) -> None:
        self._atoms: set[type] = {NoneType, bool, int, float, str}
        self._by_fields: set[type] = set()
        self.met_fields = False  # whether the hash of one of the last keys can change
        self._readers: dict[type, _Reader] = {
            tuple: tuple,
            frozenset: frozenset,
            slice: lambda part: (part.start, part.stop, part.step),
            weakref.ref: lambda reference: (reference(),),
            MappingProxyType: gc.get_referents,
            **dict.fromkeys(FROZEN_DICTS, lambda table: [*table, *table.values()]),
            **dict.fromkeys(ALIAS_TYPES, lambda alias: alias.__args__),
        }

    def steps(self, keys: Sequence[Any], read_fields: bool = True) -> int | None:
        """How many nested values hashing the keys visits. None if it needs fields that may not be read."""
        self.met_fields = False
        if self._atoms.issuperset(map(type, keys)):
            return 0
        steps, limit = 0, MAX_STEPS + STEPS_PER_KEY * len(keys)
        for _ in range(MAX_DEPTH):
            types = set(map(type, keys))
            for cls in types.difference(self._atoms, self._readers):
                self._learn(cls)
            if types <= self._atoms:
                return steps
            if not types.isdisjoint(self._by_fields):
                self.met_fields = True
                if not read_fields:
                    return None
            parts = []
            for key in keys:
                if read := self._readers.get(type(key)):
                    parts.append(part := read(key))
                    steps += len(part)
                    if steps > limit:
                        raise TooCostly
            keys = list(chain.from_iterable(parts))
        raise TooCostly

    def _learn(self, cls: type) -> None:
        base: Any = next((each for each in (tuple, frozenset) if issubclass(cls, each)), None)
        if type(cls.__hash__) is FunctionType and not issubclass(cls, _SELF_CONTAINED):
            self._by_fields.add(cls)
            self._readers[cls] = _field_reader(cls)
        elif base is not None:
            self._readers[cls] = lambda obj: list(base.__iter__(obj))
        else:
            self._atoms.add(cls)
