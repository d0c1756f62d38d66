"""Compiling syntax that was already compiled once, and finding the parts of the result."""

from __future__ import annotations
import __future__

import ast
import copy
import sys
import warnings
from types import CodeType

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
