"""Which classes and functions a save may name."""

import builtins
import collections
import contextlib
import functools
import importlib
import random
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .errors import Unreadable, Unsavable, dotted_name, summary

Upgrade = Callable[[type, dict[str, Any], int], object]
Codec = tuple[Callable[[Any], Any], Callable[[Any], Any]]

FUNCTION_TYPES = (types.FunctionType, types.BuiltinFunctionType, type(functools.cache(len)))

_HARMLESS: list[Any] = [
    *(bool, int, float, complex, str, tuple, list, dict, set, frozenset, object),
    *(abs, all, any, len, max, min, round, sorted, sum),
    *(collections.Counter, collections.OrderedDict, collections.defaultdict, collections.deque),
    *(collections.UserDict, collections.UserList, collections.ChainMap),
    *(collections.ChainMap, collections.UserDict, collections.UserList),
    *(contextlib.aclosing, contextlib.closing, contextlib.nullcontext, contextlib.suppress),
    *(functools.partial, random.Random, types.SimpleNamespace),
    *(each for each in vars(builtins).values() if isinstance(each, type) and issubclass(each, BaseException)),
]
_STANDARD = {f"{each.__module__}:{each.__qualname__}": each for each in _HARMLESS}
_STANDARD_IDS = frozenset(map(id, _STANDARD.values()))


def module_in_file(name: str) -> str:
    """A child process imports its program's script under another name."""
    return "__main__" if name == "__mp_main__" else name


def name_in_file(named: Any) -> str:
    return f"{module_in_file(named.__module__)}:{named.__qualname__}"


def is_standard(named: Any) -> bool:
    """Whether every vocabulary has this class or function."""
    return id(named) in _STANDARD_IDS


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def class_attribute(cls: type, name: str) -> Any:
    """What the class or a base holds under that name, without running a descriptor."""
    for base in cls.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return None


class Vocabulary:
    """What may be in a save."""

    def __init__(
        self,
        modules: Iterable[str],
        renamed: Mapping[str, type],
        upgrade: Upgrade | None,
        codecs: Mapping[type, Codec],
    ) -> None:
        self.prefixes = tuple(f"{module_in_file(module)}." for module in modules)
        self.renamed = dict(renamed)
        self.upgrade = upgrade
        self.codecs = dict(codecs)
        self.worked_out: dict[object, Any] = {}  # what is the same for each save
        self._allowed: set[str] = set()

    def allows(self, module_name: str) -> bool:
        if module_name in self._allowed:
            return True
        # To import a package's `__main__` is to run its program.
        if (
            f"{module_in_file(module_name)}.".startswith(self.prefixes)
            and ".__main__." not in f"{module_name}."
        ):
            if module_name in sys.modules:  # or a file could fill this with names
                self._allowed.add(module_name)
            return True
        return False

    def defines(self, named: object) -> bool:
        """Whether a class or function was defined in an allowed module, and not only imported there."""
        if not issubclass(type(named), (type, *FUNCTION_TYPES)):
            return False
        module = getattr(named, "__module__", None)
        return isinstance(module, str) and self.allows(module)

    def module(self, name: str) -> types.ModuleType:
        if not self.allows(name) or not all(
            part.replace("-", "_").isidentifier() for part in name.split(".")
        ):
            raise Unreadable(f"the save needs the module {name!r}: if you trust it, list it in modules=")
        try:
            return importlib.import_module(name)
        except (Exception, SystemExit) as error:
            raise Unreadable(
                f"the save needs the module {name!r}, which cannot be imported ({summary(error)}): "
                "if its classes have moved, give their old names in renamed="
            ) from error

    def find(self, name: str) -> Any:
        """The class or function for a "module:Qualname" in a file."""
        if name in _STANDARD:
            return _STANDARD[name]
        module, _, qualname = name.partition(":")
        outer, _, last = qualname.rpartition(".")
        if (renamed := self.renamed.get(f"{module}.{qualname}")) is not None:
            return renamed
        if (renamed := self.renamed.get(f"{module}.{outer}")) is not None:
            return self._find_in(renamed, last, name)
        return self._find_in(self.module(module), qualname, name)

    def name_of(self, named: Any) -> str:
        """The name by which `find` gives this very class or function."""
        name = name_in_file(named)
        if is_standard(named):
            return name
        if not self.defines(named) and str(named.__module__).partition(".")[0] in sys.stdlib_module_names:
            raise Unsavable(
                "",
                f"{dotted_name(named)} is not from a listed module, nor a standard kind that saves know: "
                "keep the object at the top of a listed module, name it in shared=, or give a codec",
            )
        if not self.defines(named):
            raise Unsavable(
                "",
                f"{dotted_name(named)} is not from a listed module: list {named.__module__!r} in modules=, "
                "name the object in shared=, or give a codec",
            )
        try:
            module = sys.modules.get(named.__module__) or self.module(named.__module__)
            if self._find_in(module, named.__qualname__, name) is named:
                return name
        except Unreadable:
            pass
        raise Unsavable(
            "",
            f"{dotted_name(named)} cannot be found by its name: "
            "define it at the top of its module, or name the object in shared=",
        )

    def _find_in(self, found: Any, qualname: str, name: str) -> Any:
        for part in qualname.split("."):
            is_namespace = issubclass(type(found), (type, types.ModuleType))
            found = vars(found).get(part) if is_namespace and not is_dunder(part) else None
            if type(found) in (staticmethod, classmethod):
                found = found.__func__
            if not self.defines(found):
                raise Unreadable(
                    f"the save needs {name.replace(':', '.')!r}, which no listed module defines: "
                    "if it is a class with a new name, give the old one in renamed="
                )
        return found
