"""Compiling syntax that was already compiled once, and finding the parts of the result."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import TypeAlias

# Where a nested code object comes from: its name, its first line and, if it is anonymous, its column.
Origin: TypeAlias = tuple[str, int, int | None]

LAZY_ANNOTATIONS = __future__.annotations.compiler_flag


def parse(text: str, filename: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # the user saw them at the import
        return ast.parse(text, filename)


def compile_module(tree: ast.Module, filename: str, flags: int = 0, for_pytest: bool = False) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        # pytest compiles test modules with other asserts, and only its own rewriter gives the same code.
        rewrite = getattr(sys.modules.get("_pytest.assertion.rewrite"), "rewrite_asserts", None)
        if for_pytest and rewrite is not None:
            tree = copy.deepcopy(tree)
            rewrite(tree, b"")
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT  # as notebooks do
        code: CodeType = compile(tree, filename, "exec", flags, dont_inherit=True)
        return code


def is_rewritten_by_pytest(code: CodeType) -> bool:
    return "@pytest_ar" in code.co_names or any(map(is_rewritten_by_pytest, children(code)))


def children(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def children_by_origin(code: CodeType) -> Iterator[tuple[Origin, CodeType]]:
    """A code object has no column of its own, but the instruction that loads it has."""
    nested = children(code)
    columns = {}
    if any(child.co_name.startswith("<") for child in nested):
        for instruction in dis.get_instructions(code):
            if isinstance(instruction.argval, CodeType) and instruction.positions:
                columns[id(instruction.argval)] = instruction.positions.col_offset
    for child in nested:
        column = columns.get(id(child)) if child.co_name.startswith("<") else None
        yield (child.co_name, child.co_firstlineno, column), child
