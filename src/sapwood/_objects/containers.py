"""The kinds that hold other objects. They use the base's methods, so no override in a subclass runs."""

import builtins
import datetime
import gc
import sys
import types
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any

from .errors import Unreadable, dotted_name, expect, expect_list, refusal, require
from .kind import Kind, Parts

FROZEN_DICTS: list[Any] = [vars(builtins)["frozendict"]] if sys.version_info >= (3, 15) else []

ALL = slice(None)
_EVERY_OTHER = slice(None, None, 2)

# The attributes that built-in exceptions keep outside their `__dict__`.
_EXCEPTION_MEMBERS = (
    *("errno", "strerror", "filename", "filename2", "value", "code", "name", "path"),
    *("msg", "lineno", "offset", "text", "end_lineno", "end_offset"),
    *("encoding", "object", "start", "end", "reason"),
)


def _flatten(pairs: Iterable[tuple[Any, Any]]) -> list[Any]:
    return list(chain.from_iterable(pairs))


def _pairs(state: tuple[Any, ...]) -> Iterable[tuple[Any, Any]]:
    return zip(state[::2], state[1::2], strict=True)


def _fill_dict(obj: Any, *state: Any) -> None:
    dict.update(obj, _pairs(state))


def _fill_with(store: Callable[[Any, Any, Any], None]) -> Callable[..., None]:
    def fill(obj: Any, *state: Any) -> None:
        for key, value in _pairs(state):
            store(obj, key, value)

    return fill


def _make_deque(cls: Any, maxlen: Any) -> Any:
    obj = deque.__new__(cls)
    deque.__init__(obj, (), expect(maxlen, int, type(None)))
    return obj


def _split_default_dict(obj: Any) -> Parts:
    # The factory is state, as it may be a method of the dict itself.
    return (), [None, vars(defaultdict)["default_factory"].__get__(obj), *_flatten(dict.items(obj))]


def _fill_default_dict(obj: Any, _: None, factory: Any, *state: Any) -> None:
    vars(defaultdict)["default_factory"].__set__(obj, factory)
    _fill_dict(obj, *state)


def _split_cell(cell: types.CellType) -> Parts:
    with suppress(ValueError):
        return (), (cell.cell_contents,)
    return (), ()


def _fill_cell(cell: types.CellType, *contents: Any) -> None:
    if contents:
        (cell.cell_contents,) = contents


def _split_weak_reference(reference: weakref.ref[Any]) -> Parts:
    if reference.__callback__ is not None:
        raise refusal(weakref.ref, "this one has a callback")
    return (reference(),), ()


def _make_weak_reference(target: Any) -> weakref.ref[Any]:
    return weakref.ref(set() if target is None else target)  # the set dies at once


def _built_in_base(cls: Any) -> Any:
    while cls.__module__ != "builtins":
        cls = cls.__base__
    return cls


def _exception_members(error: BaseException) -> dict[str, Any]:
    base = _built_in_base(type(error))
    return {name: getattr(base, name) for name in _EXCEPTION_MEMBERS if hasattr(base, name)}


def _split_exception(error: BaseException) -> Parts:
    members = [(name, member.__get__(error)) for name, member in _exception_members(error).items()]
    state = [error.args, *_flatten(pair for pair in members if pair[1] is not None)]
    return (error.message, *error.exceptions) if isinstance(error, BaseExceptionGroup) else (), state


def _make_exception(cls: Any, *arguments: Any) -> Any:
    if issubclass(cls, BaseExceptionGroup):
        return BaseExceptionGroup.__new__(cls, arguments[0], arguments[1:])
    return _built_in_base(cls).__new__(cls)


def _fill_exception(error: BaseException, args: Any, *state: Any) -> None:
    vars(BaseException)["args"].__set__(error, expect(args, tuple))
    members = _exception_members(error)
    for name, value in _pairs(state):
        if expect(name, str) in ("start", "end"):  # some releases index with these unchecked
            require(0 <= expect(value, int) < sys.maxsize, "a Unicode error has a negative position")
        if name in members:
            members[name].__set__(error, value)


def named_tuple_kind(report_lost: Callable[[type, str], None]) -> Kind:
    def make(cls: Any, names: Any, *items: Any) -> Any:
        if names is not cls._fields and expect_list(list(expect(names, tuple)), str) != list(cls._fields):
            saved = dict(zip(names, items, strict=True))
            for name in saved:
                if name not in cls._fields:
                    report_lost(cls, name)
            fields = cls._field_defaults | saved
            for name in cls._fields:
                if name not in fields:
                    raise Unreadable(f"the save has no {dotted_name(cls)}.{name}: give that field a default")
            items = tuple(fields[name] for name in cls._fields)
        require(len(items) == len(cls._fields), "a named tuple has the wrong length")
        return tuple.__new__(cls, items)

    return Kind("namedtuple", (), lambda obj: ((obj._fields, *tuple.__iter__(obj)), ()), make, is_base=True)


def _base(name: str, cls: Any, split: Any, fill: Any = None, **options: Any) -> Kind:
    return Kind(name, (cls,), split, options.pop("make", cls.__new__), fill, is_base=True, **options)


def _immutable(name: str, base: Any, **options: Any) -> Kind:
    return _base(
        name,
        base,
        lambda obj: (list(base.__iter__(obj)), ()),
        make=lambda cls, *items: base.__new__(cls, items),
        **options,
    )


def _frozen_dict(base: Any) -> Kind:
    return _base(
        "frozen-dict",
        base,
        lambda obj: (_flatten(base.items(obj)), ()),
        make=lambda cls, *items: base.__new__(cls, _pairs(items)),
        keys=_EVERY_OTHER,
    )


def _weak_dict(name: str, cls: Any) -> Kind:
    fill = _fill_with(cls.__setitem__)
    return Kind(name, (cls,), lambda obj: ((), _flatten(obj.items())), lambda: cls(), fill, keys=_EVERY_OTHER)


KINDS = [
    _base("object", object, lambda obj: ((), ())),
    _base("namespace", types.SimpleNamespace, lambda obj: ((), ())),
    _base("tzinfo", datetime.tzinfo, lambda obj: ((), ())),
    _base(
        "exception",
        BaseException,
        _split_exception,
        _fill_exception,
        make=_make_exception,
        frees_recursively=True,
    ),
    _immutable("tuple", tuple),
    _immutable("frozenset", frozenset, keys=ALL),
    _base("list", list, lambda obj: ((), list.copy(obj)), lambda obj, *items: list.extend(obj, items)),
    _base(
        "set",
        set,
        lambda obj: ((), list(set.__iter__(obj))),
        lambda obj, *items: set.update(obj, items),
        keys=ALL,
    ),
    _base(
        "deque",
        deque,
        lambda obj: ((obj.maxlen,), list(deque.__iter__(obj))),
        lambda obj, *items: deque.extend(obj, items),
        make=_make_deque,
        frees_recursively=True,
    ),
    _base("dict", dict, lambda obj: ((), _flatten(dict.items(obj))), _fill_dict, keys=_EVERY_OTHER),
    _base(
        "ordered-dict",
        OrderedDict,
        lambda obj: ((), _flatten(OrderedDict.items(obj))),
        _fill_with(OrderedDict.__setitem__),
        keys=_EVERY_OTHER,
    ),
    _base(
        "default-dict",
        defaultdict,
        _split_default_dict,
        _fill_default_dict,
        keys=slice(2, None, 2),
        frees_recursively=True,
    ),
    *map(_frozen_dict, FROZEN_DICTS),
    Kind(
        "mapping-proxy",
        (types.MappingProxyType,),
        lambda proxy: (gc.get_referents(proxy), ()),
        types.MappingProxyType,
        frees_recursively=True,
    ),
    Kind(
        "cell", (types.CellType,), _split_cell, lambda: types.CellType(), _fill_cell, frees_recursively=True
    ),
    Kind("weak-reference", (weakref.ref,), _split_weak_reference, _make_weak_reference),
    Kind(
        "weak-set",
        (weakref.WeakSet,),
        lambda obj: ((), list(obj)),
        lambda: weakref.WeakSet(),
        lambda obj, *items: obj.update(items),
        keys=ALL,
    ),
    _weak_dict("weak-key-dict", weakref.WeakKeyDictionary),
    _weak_dict("weak-value-dict", weakref.WeakValueDictionary),
]
