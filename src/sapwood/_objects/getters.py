"""The `operator` module's getters. Those that take names would reach anything, so they come back guarded."""

import functools
import operator
from typing import Any

from .errors import expect, expect_list, refusal, require
from .kind import Kind, Parts
from .library import library_name
from .names import bind
from .table import SCALARS
from .vocabulary import Vocabulary, is_dunder, is_standard

_PLAIN = SCALARS | {bytes}


def _attribute(vocabulary: Vocabulary, obj: Any, name: str) -> Any:
    """As `getattr`, but of a foreign object it gives only plain values, and methods that a file may name."""
    if (method := bind(vocabulary, obj, name)) is not None and name not in getattr(obj, "__dict__", ()):
        return method
    cls = type(obj)
    is_own = vocabulary.defines(cls) or (is_standard(cls) and not name.startswith("_"))
    if is_own or not name.startswith("_"):
        value = getattr(obj, name)
        if vocabulary.defines(value) or vocabulary.defines(type(value)):
            return value
        if not callable(value) and (is_own or type(value) in _PLAIN or library_name(type(value))):
            return value
    raise TypeError(f"a getter from a save may not read {name!r} of a {type(obj).__name__}: use a lambda")


class AttributeGetter:
    __slots__ = ("_paths", "_read", "names")

    def __init__(self, vocabulary: Vocabulary, *names: Any) -> None:
        require(expect_list(list(names), str) and not _has_dunder(*names), "a getter has a forbidden name")
        self.names = names
        self._paths = [name.split(".") for name in names]
        self._read = functools.partial(_attribute, vocabulary)

    def __call__(self, obj: object, /) -> Any:
        values = [functools.reduce(self._read, path, obj) for path in self._paths]
        return values[0] if len(values) == 1 else tuple(values)


class MethodCaller:
    __slots__ = ("_vocabulary", "arguments", "keywords", "name")

    def __init__(self, vocabulary: Vocabulary, name: Any, arguments: Any, keywords: Any) -> None:
        require(not _has_dunder(expect(name, str)), "a getter has a forbidden name")
        self._vocabulary, self.name = vocabulary, name
        self.arguments, self.keywords = expect(arguments, tuple), expect(keywords, dict)

    def __call__(self, obj: object, /) -> Any:
        return _attribute(self._vocabulary, obj, self.name)(*self.arguments, **self.keywords)


def _has_dunder(*paths: str) -> bool:
    return any(is_dunder(name) for path in paths for name in path.split("."))


def _split_attributes(getter: Any) -> Parts:
    names = getter.names if type(getter) is AttributeGetter else getter.__reduce__()[1]
    if _has_dunder(*names):
        raise refusal(operator.attrgetter, "this one reads a special attribute")
    return names, ()


def _split_caller(caller: Any) -> Parts:
    if type(caller) is MethodCaller:
        return (caller.name, caller.arguments, caller.keywords), ()
    maker, given = caller.__reduce__()
    name, *arguments = getattr(maker, "args", ()) + given  # with keywords, `maker` is a partial
    if _has_dunder(name):
        raise refusal(operator.methodcaller, "this one calls a special method")
    return (name, tuple(arguments), getattr(maker, "keywords", {})), ()


def kinds(vocabulary: Vocabulary) -> list[Kind]:
    return [
        Kind(
            "item-getter",
            (operator.itemgetter,),
            lambda getter: (getter.__reduce__()[1], ()),
            operator.itemgetter,
            frees_recursively=True,
        ),
        Kind(
            "attribute-getter",
            (operator.attrgetter, AttributeGetter),
            _split_attributes,
            functools.partial(AttributeGetter, vocabulary),
        ),
        Kind(
            "method-caller",
            (operator.methodcaller, MethodCaller),
            _split_caller,
            functools.partial(MethodCaller, vocabulary),
        ),
    ]
