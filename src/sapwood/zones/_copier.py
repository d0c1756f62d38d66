"""Pickles what crosses between the program and its zones, with names for what the catalog has."""

from __future__ import annotations

import io
import pickle
from collections.abc import Mapping
from typing import Any

from .._agents.agent import Agent
from .._agents.scheduler import Scheduler
from .._checks import brief
from ..saves import Catalog
from ..saves._catalog import contents

_PLAIN = frozenset([str, int, float, bool, bytes, type(None)])
_NOTHING: Mapping[str, object] = {}


class _Pickler(pickle.Pickler):
    names: dict[int, Any]
    own: dict[int, str]

    def persistent_id(self, obj: object) -> Any:
        if type(obj) in _PLAIN:
            return None
        if type(obj) is Agent or type(obj) is Scheduler:
            raise TypeError(f"it holds {obj!r}, which stays where it is: send an agent's `id` in its place")
        return self.own.get(id(obj)) or self.names.get(id(obj))


class _Unpickler(pickle.Unpickler):
    copier: Copier
    own: Mapping[str, object]

    def persistent_load(self, name: Any) -> object:
        return self.own[name] if type(name) is str else self.copier.resolve(name)


class Copier:
    """Both sides are one program, so pickle is safe here. It never gets into a file."""

    def __init__(self, catalog: Catalog) -> None:
        self._references = references = contents(catalog)[0]
        # Only the first place counts: the other side may not know yet of a tree that is a part of another.
        self._names = {
            key: name[:3] if name[0] == "tree" else name for key, name in references.current()[0].items()
        }
        self._positions: dict[str, list[Any]] = {}

    def dumps(self, obj: object, what: str, own: Mapping[str, object] = _NOTHING) -> bytes:
        """`own` has objects of this zone that stand for their namesakes in the other."""
        if type(obj) in _PLAIN:
            return pickle.dumps(obj)
        pickler = _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.names, pickler.own = self._names, {id(each): name for name, each in own.items()}
        try:
            pickler.dump(obj)
        except Exception as error:
            raise TypeError(f"{what} must be copied, but {brief(obj)} cannot be pickled: {error}") from error
        return file.getvalue()

    def dump_message(self, message: object, own: Mapping[str, object] = _NOTHING) -> bytes:
        """It is tried out now, as on arrival there is nobody to tell."""
        data = self.dumps(message, "a message", own)
        try:
            if type(message) not in _PLAIN:
                self.loads(data, own)
        except Exception as error:
            raise TypeError(
                f"a message must be copied, but {brief(message)} cannot be unpickled: {error}"
            ) from error
        return data

    def loads(self, data: bytes, own: Mapping[str, object] = _NOTHING) -> Any:
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.copier, unpickler.own = self, own
        return unpickler.load()

    def resolve(self, name: Any) -> object:
        return self._references.resolve(name, self._position_at)

    def _position_at(self, tree: str, number: int) -> Any:
        if tree not in self._positions:
            self._positions[tree] = [*self._references.trees[tree].root]
        return self._positions[tree][number]
