"""Fields of attrs classes that announce their writes."""

from __future__ import annotations

import difflib
import functools
import weakref
from collections import defaultdict
from enum import Enum
from typing import Any

import attrs

from .signals import Signal

_WATCHED = "sapwood.watched"
_PLAIN_VALUES = (int, float, str, bytes, tuple, frozenset, Enum, type(None))
_MISSING = object()


class _Change(Signal[Any]):
    __slots__ = ("owner",)
    owner: _Owner


class _Owner(weakref.ref[Any]):
    """Takes a signal out of its table when the object dies. A closure for each would be five objects."""

    __slots__ = ("key", "table")
    key: int
    table: dict[int, _Change]

    def forget(self) -> None:
        self.table.pop(self.key, None)


# Field name -> id of the object -> signal. Slotted classes have no room for it, and may not be hashable.
_changes: defaultdict[str, dict[int, _Change]] = defaultdict(dict)


def watched(default: Any = attrs.NOTHING, **options: Any) -> Any:
    """An `attrs.field` whose writes wake guards. It takes the same options."""
    hooks = options.pop("on_setattr", None)
    if hooks is None:
        hooks = [attrs.setters.convert, attrs.setters.validate]
    elif hooks is attrs.setters.NO_OP:
        hooks = []
    elif not isinstance(hooks, list | tuple):
        hooks = [hooks]
    metadata = {**(options.pop("metadata", None) or {}), _WATCHED: True}
    return attrs.field(default=default, on_setattr=[*hooks, _announce], metadata=metadata, **options)


def _announce(instance: Any, field: attrs.Attribute[Any], value: Any) -> Any:
    name = field.name
    signal = _changes[name].get(id(instance))
    if signal is None:
        return value
    old = getattr(instance, name, _MISSING)
    if (old is value) if type(value) is bool else _same(old, value):
        return value
    if not signal._listeners:
        signal._notify_watches(value)
        return value
    object.__setattr__(instance, name, value)  # attrs writes after its hooks, too late for subscribers
    signal.fire(value)
    return getattr(instance, name)


def _same(old: object, new: object) -> bool:
    """A list that is assigned again may have been changed in place, so only plain values can be the same."""
    if type(old) is not type(new) or not isinstance(new, _PLAIN_VALUES):
        return False
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_same, old, new))
    return old == new


def changed(obj: object, field: str) -> Signal[Any]:
    """The signal that fires, with the new value, when a `watched()` field of `obj` changes."""
    table, key = _changes[field], id(obj)
    signal = table.get(key)
    if signal is None:
        kind: type = type(obj)
        signal = _Change(_name_of_watched(kind, field))
        try:
            signal.owner = owner = _Owner(obj, _Owner.forget)
        except TypeError:
            raise TypeError(f"to watch a {kind.__name__}, remove weakref_slot=False from its class") from None
        owner.table, owner.key = table, key
        table[key] = signal
    return signal


@functools.lru_cache(maxsize=1024)
def _name_of_watched(kind: type, name: str) -> str:
    fix = f"declare it as `{name}: ... = sapwood.watched()`"
    problem = f"cannot watch {kind.__name__}.{name}"
    if kind is type(None):
        raise TypeError(f"cannot watch the field {name!r} of None: was the agent given a subject?")
    if not attrs.has(kind):
        raise TypeError(f"{problem}: make the class an `@attrs.define` and {fix}, or poll with every=")
    fields = attrs.fields_dict(kind)
    if name not in fields:
        close = difflib.get_close_matches(str(name), fields, 1)
        raise TypeError(
            f"{problem}: there is no such field; " + (f"did you mean {close[0]!r}?" if close else fix)
        )
    if _WATCHED not in fields[name].metadata:
        raise TypeError(f"{problem}: its writes are not announced; {fix}, or poll with every=")
    return f"{kind.__name__}.{name}"
