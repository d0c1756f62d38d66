"""Finds the syntax of a code object.

A file may have been edited since it was imported, so no text is trusted: it is compiled, and a function in
it is accepted only if that gives the code that is running.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import re
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Literal, TypeAlias

import attrs

from .compiling import (
    LAZY_ANNOTATIONS,
    Origin,
    children_by_origin,
    compile_module,
    is_rewritten_by_pytest,
    parse,
)
from .errors import Unresumable, refusal
from .fingerprint import fingerprint_of

FunctionSyntax: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# How a text was compiled. A notebook compiles each statement alone, which changes calls on imported names.
_Manner: TypeAlias = Literal["module", "pytest", "statements"]

_COMPREHENSION = re.compile(r"<(list|set|dict)comp>\.")  # in qualified names only before Python 3.12


@attrs.frozen(eq=False, slots=False)
class Definition:
    """A function or lambda in a text."""

    syntax: FunctionSyntax
    code: CodeType
    class_name: str | None  # of the innermost class around it, which mangles its private names

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.syntax)


class _Source:
    """One text of one file. It is parsed only when a function is looked up."""

    def __init__(self, filename: str, text: str) -> None:
        self.filename = filename
        self.text = text
        self._indexes: dict[tuple[_Manner, int], dict[str, list[Definition]]] = {}

    def definitions(self, qualname: str, manner: _Manner, flags: int = 0) -> list[Definition]:
        """Those of one name, in source order."""
        if (manner, flags) not in self._indexes:
            try:
                self._indexes[manner, flags] = self._index(manner, flags)
            except (SyntaxError, ValueError, RecursionError):
                self._indexes[manner, flags] = {}
        return self._indexes[manner, flags].get(qualname, [])

    def _index(self, manner: _Manner, flags: int) -> dict[str, list[Definition]]:
        tree = parse(self.text, self.filename)
        units = [ast.Module([part], []) for part in tree.body] if manner == "statements" else [tree]
        compiled: dict[Origin, CodeType] = {}
        pending = [compile_module(unit, self.filename, flags, manner == "pytest") for unit in units]
        while pending:
            for origin, code in children_by_origin(pending.pop()):
                compiled[origin] = code
                pending.append(code)
        index: dict[str, list[Definition]] = {}
        functions = sorted(_functions(tree, None), key=lambda pair: (pair[0].lineno, pair[0].col_offset))
        for syntax, class_name in functions:
            if found := compiled.get(_origin(syntax)):  # unreachable ones have no code
                index.setdefault(_portable_qualname(found), []).append(Definition(syntax, found, class_name))
        return index


_sources: dict[str, dict[str, _Source]] = {}  # by file name, then by text
_remembered: dict[str, tuple[ModuleType, object, list[_Source]]] = {}  # with the spec, which a reload changes
# By id, as equal code objects may come from different files. The entry keeps the code alive.
_located: dict[int, tuple[CodeType, Definition, int]] = {}


def remember_source(module: ModuleType) -> None:
    """Keep the module's text as it is now, in case its file is overwritten while the program runs."""
    _sources_of(module)


def name_code(code: CodeType) -> tuple[str, str, int]:
    """A function's qualified name, its fingerprint, and its ordinal among those that share both."""
    _, definition, ordinal = _located.get(id(code)) or _locate(code)
    return _portable_qualname(code), definition.fingerprint, ordinal


def find_code(module: ModuleType, qualname: str, fingerprint: str, ordinal: int) -> CodeType:
    """The inverse of `name_code`. It runs none of the module's code."""
    manner: _Manner = "pytest" if "@pytest_ar" in vars(module) else "module"
    sources = _sources_of(module)
    if not sources:
        raise Unresumable(f"{qualname} cannot be found, because module {module.__name__} has no source")
    named = [each for source in sources for each in source.definitions(qualname, manner)]
    if not named:
        raise Unresumable(f"{qualname} is no longer in {sources[0].filename}")
    equals = [each for each in named if each.fingerprint == fingerprint]
    if type(ordinal) is not int or not 0 <= ordinal < len(equals):
        raise refusal(named[0].code, "has changed since the save")
    return equals[ordinal].code


def definition_of(code: CodeType) -> Definition:
    return (_located.get(id(code)) or _locate(code))[1]


def _locate(code: CodeType) -> tuple[CodeType, Definition, int]:
    manners: list[_Manner] = ["pytest"] if is_rewritten_by_pytest(code) else ["module", "statements"]
    qualname, wanted = _portable_qualname(code), _wherever(code)
    for source in _candidates(code.co_filename):
        for manner in manners:
            named = source.definitions(qualname, manner, code.co_flags & LAZY_ANNOTATIONS)
            if same := [each for each in named if _wherever(each.code) == wanted]:
                found = min(same, key=lambda each: abs(each.code.co_firstlineno - code.co_firstlineno))
                equals = [each for each in named if each.fingerprint == found.fingerprint]
                _located[id(code)] = code, found, equals.index(found)
                return _located[id(code)]
    if code.co_filename not in _sources:
        raise refusal(code, "has no source: define it in a .py file, and ship that file")
    raise refusal(code, "does not match its source: the file was edited after it was imported")


def _candidates(filename: str) -> Iterator[_Source]:
    known = list(_sources.get(filename, {}).values())
    yield from known
    if (current := _current_source(filename)) and current not in known:
        yield current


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
        filenames = [filename] if not filename.endswith((".so", ".pyd", ".pyc")) else []
    else:  # a notebook or a prompt, whose texts are in linecache under names of their own
        functions = [each for each in namespace.values() if type(each) is FunctionType]
        filenames = [each.__code__.co_filename for each in functions if each.__globals__ is namespace]
    sources = [source for name in dict.fromkeys(filenames) if (source := _current_source(name, namespace))]
    _remembered[module.__name__] = module, namespace.get("__spec__"), sources
    return sources


def _functions(tree: ast.AST, class_name: str | None) -> Iterator[tuple[FunctionSyntax, str | None]]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, FunctionSyntax):
            yield node, class_name
        yield from _functions(node, node.name if isinstance(node, ast.ClassDef) else class_name)


def _origin(syntax: FunctionSyntax) -> Origin:
    if isinstance(syntax, ast.Lambda):
        return "<lambda>", syntax.lineno, syntax.col_offset
    return syntax.name, (syntax.decorator_list[0] if syntax.decorator_list else syntax).lineno, None


def _portable_qualname(code: CodeType) -> str:
    return _COMPREHENSION.sub("", code.co_qualname)


def _wherever(code: CodeType, first_line: int | None = None) -> CodeType:
    """The code as if it began on line 1, so that a function that has only moved compares equal."""
    first_line = first_line or code.co_firstlineno
    constants = [
        _wherever(each, first_line) if isinstance(each, CodeType) else each for each in code.co_consts
    ]
    return code.replace(co_firstlineno=abs(code.co_firstlineno - first_line) + 1, co_consts=tuple(constants))
