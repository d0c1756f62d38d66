"""Finds the syntax of a code object.

A file may have been edited since it was imported, so no text is trusted: it is compiled, and a function in
it is accepted only if that gives the code that is running.
"""

from __future__ import annotations

import contextlib
import functools
import linecache
import re
import sys
from collections.abc import Iterator
from itertools import takewhile
from types import CodeType, FunctionType, ModuleType

from .compiling import LAZY_ANNOTATIONS, compile_module, is_rewritten_by_pytest, parse
from .definitions import Definition, definitions_in, portable_qualname
from .errors import Unresumable, refusal
from .likeness import is_alike, is_same


class _Source:
    """One text of one file. It is parsed only when a function is looked up."""

    def __init__(self, filename: str, text: str) -> None:
        self.filename = filename
        self.text = text
        self._indexes: dict[tuple[bool, int], dict[str, list[Definition]]] = {}

    def definitions(self, qualname: str, for_pytest: bool, flags: int = 0) -> list[Definition]:
        """Those of one name, in source order."""
        if (for_pytest, flags) not in self._indexes:
            index: dict[str, list[Definition]] = {}
            compile_tree = functools.partial(
                compile_module, filename=self.filename, flags=flags, for_pytest=for_pytest
            )
            with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                for each in definitions_in(parse(self.text, self.filename), compile_tree):
                    index.setdefault(portable_qualname(each.code), []).append(each)
            self._indexes[for_pytest, flags] = index
        return self._indexes[for_pytest, flags].get(qualname, [])


_sources: dict[str, dict[str, _Source]] = {}  # by file name, then by text
_remembered: dict[str, tuple[ModuleType, object, list[_Source]]] = {}  # with the spec, which a reload changes
# By id, as equal code objects may come from different files. The entry keeps the code alive.
_located: dict[int, tuple[CodeType, Definition, list[Definition], int]] = {}


def remember_source(module: ModuleType) -> None:
    """Keep the module's text as it is now, in case its file is overwritten while the program runs."""
    _sources_of(module)


def name_code(code: CodeType) -> tuple[str, str, int]:
    """A function's qualified name, its fingerprint, and its ordinal among those that share both."""
    _, definition, _, ordinal = _located.get(id(code)) or _locate(code)
    return portable_qualname(code), definition.fingerprint, ordinal


def find_code(module: ModuleType, qualname: str, fingerprint: str, ordinal: int) -> CodeType:
    """The inverse of `name_code`. It runs none of the module's code."""
    sources = _sources_of(module)
    if not sources:
        raise Unresumable(f"{qualname} cannot be found, because module {module.__name__} has no source")
    named = definitions_named(module, qualname)
    if not named:
        raise Unresumable(f"{qualname} is no longer in {sources[0].filename}")
    equals = [each for each in named if each.fingerprint == fingerprint]
    if type(ordinal) is not int or not 0 <= ordinal < len(equals):
        raise refusal(named[0].code, "has changed since the save")
    return equals[ordinal].code


def definitions_named(module: ModuleType, qualname: str) -> list[Definition]:
    for_pytest = "@pytest_ar" in vars(module)
    return [each for source in _sources_of(module) for each in source.definitions(qualname, for_pytest)]


def siblings_of(code: CodeType) -> list[Definition]:
    """All in its file that have its qualified name, itself included."""
    return (_located.get(id(code)) or _locate(code))[2]


def definition_of(code: CodeType) -> Definition:
    return (_located.get(id(code)) or _locate(code))[1]


def _locate(code: CodeType) -> tuple[CodeType, Definition, list[Definition], int]:
    qualname, for_pytest = portable_qualname(code), is_rewritten_by_pytest(code)
    has_source = False
    for matches in (is_same, is_alike):
        for source in _candidates(code.co_filename):
            has_source = True
            named = source.definitions(qualname, for_pytest, code.co_flags & LAZY_ANNOTATIONS)
            if same := [each for each in named if matches(each.code, code)]:
                found = min(same, key=lambda each: abs(each.code.co_firstlineno - code.co_firstlineno))
                equals = [each for each in named if each.fingerprint == found.fingerprint]
                _located[id(code)] = code, found, named, equals.index(found)
                return _located[id(code)]
    if not has_source:
        raise refusal(code, "has no source: define it in a .py file, and ship that file")
    raise refusal(code, "does not match its source: the file was edited after it was imported")


def _candidates(filename: str) -> Iterator[_Source]:
    known = list(_sources.get(filename, {}).values())
    yield from known
    if (current := _current_source(filename)) and current not in known:
        yield current
    for module in _modules_from(filename):
        yield from _sources_of(module)


def _modules_from(filename: str) -> list[ModuleType]:
    """Those whose files end most like `filename`.

    Only a module's loader can read from an archive. And code that was compiled for an archive or a frozen
    program names the file that it was built from, which is in another folder or on another machine.
    """
    wanted = _parts_from_end(filename)
    modules: dict[int, list[ModuleType]] = {}  # by the number of parts in common
    for module in [*sys.modules.values()]:
        if type(module) is ModuleType and type(path := vars(module).get("__file__")) is str:
            pairs = zip(wanted, _parts_from_end(path), strict=False)
            if common := len([*takewhile(lambda pair: pair[0] == pair[1], pairs)]):
                modules.setdefault(common, []).append(module)
    return modules[max(modules)] if modules else []


def _parts_from_end(path: str) -> list[str]:
    return re.split(r"[/\\]", _source_path(path))[::-1]


def _source_path(path: str) -> str:
    return path[:-1] if path.endswith(".pyc") else path


def _current_source(filename: str, namespace: dict[str, object] | None = None) -> _Source | None:
    linecache.checkcache(filename)
    if text := "".join(linecache.getlines(filename, namespace)):
        return _sources.setdefault(filename, {}).setdefault(text, _Source(filename, text))
    return None


def _sources_of(module: ModuleType) -> list[_Source]:
    """The first text that was seen stays the module's: a later one is not what it is running."""
    namespace = vars(module)
    with contextlib.suppress(KeyError):
        known, spec, sources = _remembered[module.__name__]
        if known is module and spec is namespace.get("__spec__") and namespace.get("__file__"):
            return sources
    if filename := namespace.get("__file__"):
        filenames = [_source_path(filename)] if not filename.endswith((".so", ".pyd")) else []
    else:  # a notebook or a prompt, whose texts are in linecache under names of their own
        functions = [each for each in namespace.values() if type(each) is FunctionType]
        filenames = [each.__code__.co_filename for each in functions if each.__globals__ is namespace]
    sources = [source for name in dict.fromkeys(filenames) if (source := _current_source(name, namespace))]
    _remembered[module.__name__] = module, namespace.get("__spec__"), sources
    return sources
