"""A name for a function's syntax. Save files keep it, so its definition must never change.

It is the first 16 hex digits of the SHA-256 of the function's syntax tree, written as compact ASCII JSON
with sorted keys. A node is `[class name, {field: value}]`, without the fields that are None, empty lists or
in `_IGNORED`: so a field that a later Python adds counts only in code that uses it. A constant is
`[type name, text]`. Docstrings and bare annotations are left out, an annotated assignment is a plain one,
and in an f-string adjacent literal parts are joined and empty ones left out.
"""

from __future__ import annotations

import ast
import hashlib
import json

_IGNORED = frozenset(
    {"annotation", "ctx", "decorator_list", "is_lazy", "returns", "type_comment", "type_params"}
)


def fingerprint_of(function: ast.AST) -> str:
    text = json.dumps(_canonical(function), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode("ascii")).hexdigest()[:16]


def _canonical(node: object) -> object:
    match node:
        case list():
            return [_canonical(item) for item in node if not _is_bare_annotation(item)]
        case ast.Constant(value):
            return [type(value).__name__, _constant_text(value)]
        case ast.AnnAssign(target=target, value=ast.expr() as assigned):
            return _canonical(ast.Assign([target], assigned))
        case ast.AST():
            fields = {name: getattr(node, name, None) for name in node._fields if name not in _IGNORED}
            if isinstance(node, ast.JoinedStr):
                fields["values"] = _joined(node.values)
            elif _has_docstring(node):
                fields["body"] = vars(node)["body"][1:]
            written = {name: _canonical(value) for name, value in fields.items()}
            return [type(node).__name__, {k: v for k, v in written.items() if v is not None and v != []}]
    return node


def _constant_text(value: object) -> str:
    """Not `repr`, which for a string depends on the interpreter's Unicode tables."""
    match value:
        case bool():
            return str(value)
        case int():
            return hex(value)
        case float() | bytes():
            return value.hex()
        case complex():
            return value.imag.hex()  # a literal has no real part
        case str():
            return value
    return ""


def _is_bare_annotation(node: object) -> bool:
    return isinstance(node, ast.AnnAssign) and node.value is None


def _has_docstring(node: ast.AST) -> bool:
    return (
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and ast.get_docstring(node, clean=False) is not None
    )


def _joined(parts: list[ast.expr]) -> list[ast.expr]:
    """Versions of the parser cut an f-string's literal text in different places."""
    joined: list[ast.expr] = []
    for part in parts:
        match joined[-1:], part:
            case _, ast.Constant(""):
                pass
            case [ast.Constant(str(before))], ast.Constant(str(after)):
                joined[-1] = ast.Constant(before + after)
            case _:
                joined.append(part)
    return joined
