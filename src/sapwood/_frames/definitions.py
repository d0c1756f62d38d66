"""Pairs each function in a text with the code that it compiles to."""

from __future__ import annotations

import ast
import dis
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from types import CodeType
from typing import TypeAlias

import attrs

from .compiling import children
from .fingerprint import fingerprint_of
from .syntax import load

GENERATOR_EXPRESSION = "<genexpr>"
FIRST_ITERATOR = ".0"  # the one parameter of a generator expression

FunctionSyntax: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Scope: TypeAlias = FunctionSyntax | ast.GeneratorExp
_Origin: TypeAlias = tuple[str, int]  # the name and the first line of a code object

_COMPREHENSION = re.compile(r"<(list|set|dict)comp>\.")  # in qualified names only before Python 3.12


@attrs.frozen(eq=False, slots=False)
class Definition:
    """A function, lambda or generator expression in a text."""

    scope: _Scope
    code: CodeType
    class_name: str | None  # of the innermost class around it, which mangles its private names

    @functools.cached_property
    def syntax(self) -> FunctionSyntax:
        return _as_function(self.scope, self.code) if isinstance(self.scope, ast.GeneratorExp) else self.scope

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint_of(self.syntax)


def portable_qualname(code: CodeType) -> str:
    return _COMPREHENSION.sub("", code.co_qualname)


def definitions_in(tree: ast.Module, compile_tree: Callable[[ast.Module], CodeType]) -> list[Definition]:
    """In source order, without those that cannot be reached, as they have no code.

    Code may have no columns. So if several lambdas begin on one line, the tree is compiled a second time with
    each of them on a line of its own, and the two results are compared.
    """
    scopes = sorted(_scopes(tree, None), key=lambda pair: (pair[0].lineno, pair[0].col_offset))
    real = model = compile_tree(tree)
    counts = Counter(_origin(scope) for scope, _ in scopes)
    crowded = [(scope, scope.lineno, scope.end_lineno) for scope, _ in scopes if counts[_origin(scope)] > 1]
    if crowded:
        for spare_line, (scope, _, _) in enumerate(crowded, (tree.body[-1].end_lineno or 0) + 1):
            scope.lineno, scope.end_lineno = spare_line, spare_line + 1
        model = compile_tree(tree)
    origins = [_origin(scope) for scope, _ in scopes]
    for scope, line, end_line in crowded:
        scope.lineno, scope.end_lineno = line, end_line
    compiled = dict(_by_origin(real, model))
    return [
        Definition(scope, compiled[origin], class_name)
        for (scope, class_name), origin in zip(scopes, origins, strict=True)
        if origin in compiled
    ]


def _scopes(tree: ast.AST, class_name: str | None) -> Iterator[tuple[_Scope, str | None]]:
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, _Scope):
            yield node, class_name
        yield from _scopes(node, node.name if isinstance(node, ast.ClassDef) else class_name)


def _origin(scope: _Scope) -> _Origin:
    if isinstance(scope, ast.Lambda | ast.GeneratorExp):
        return "<lambda>" if isinstance(scope, ast.Lambda) else GENERATOR_EXPRESSION, scope.lineno
    return scope.name, (scope.decorator_list[0] if scope.decorator_list else scope).lineno


def _by_origin(real: CodeType, model: CodeType) -> Iterator[tuple[_Origin, CodeType]]:
    """All that is nested in `real`, under the origin that it has in `model`."""
    pairs = children(real), children(model)
    if len(pairs[0]) != len(pairs[1]):  # equal lambdas have become one constant
        pairs = _loaded(real), _loaded(model)
    for child, its_model in zip(*pairs, strict=True):
        yield (its_model.co_name, its_model.co_firstlineno), child
        yield from _by_origin(child, its_model)


def _loaded(code: CodeType) -> list[CodeType]:
    return [each.argval for each in dis.get_instructions(code) if isinstance(each.argval, CodeType)]


def _as_function(expression: ast.GeneratorExp, code: CodeType) -> ast.FunctionDef:
    """The function that the compiler makes of a generator expression."""
    body: list[ast.stmt] = [ast.Expr(ast.Yield(expression.elt))]
    for loop in reversed(expression.generators):
        for test in reversed(loop.ifs):
            body = [ast.If(test, body, [])]
        match load(FIRST_ITERATOR) if loop is expression.generators[0] else loop.iter:
            case ast.List([only]) | ast.Tuple([only]) if not isinstance(only, ast.Starred):
                body = [ast.Assign([loop.target], only), *body]
            case iterable:
                body = [ast.For(loop.target, iterable, body, [])]
    for name in sorted({each.target.id for each in ast.walk(expression) if isinstance(each, ast.NamedExpr)}):
        body.insert(0, ast.Nonlocal([name]) if name in code.co_freevars else ast.Global([name]))
    parameters = ast.arguments([], [ast.arg(FIRST_ITERATOR)], None, [], [], None, [])
    function = ast.FunctionDef(GENERATOR_EXPRESSION, parameters, body, [])
    return ast.fix_missing_locations(ast.copy_location(function, expression))
