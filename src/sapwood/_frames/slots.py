"""What the interpreter's stack holds at an await, worked out from the syntax.

The held values are the same on every Python and are part of the save format. Their form on the stack is
CPython's habit, so each frame is counted against it. Syntax that is not listed here is refused.
"""

from __future__ import annotations

import ast
import enum
import sys
from collections.abc import Iterator, Sequence

import attrs

from .errors import OWN_LINE
from .syntax import EAGER_COMPREHENSIONS, Phase, Step, Suspension, note

# With more operands than this, the compiler builds a container bit by bit instead of stacking them.
_MOST_OPERANDS = 30


class Form(enum.Enum):
    ENTRY = enum.auto()  # one entry of the stack
    METHOD = enum.auto()  # what `a.b` gave for a call: one entry, or a function and its `self`
    EXIT_METHOD = enum.auto()  # the manager's, as the `with` statement looked it up
    HANDLER = enum.auto()  # the exception that was being handled before this one
    FINALLY = enum.auto()  # depends on what is passing through
    ASYNC_EXIT = enum.auto()  # likewise
    VARIABLE = enum.auto()  # nothing: a twin keeps the value in a hidden variable


@attrs.frozen
class Slot:
    hold: str | None  # the kind of held value, or None for an entry that the syntax alone can give back
    form: Form = Form.ENTRY
    name: str = ""  # of the method or the variable
    depth: int = 0  # of the statement in the path, for FINALLY and ASYNC_EXIT
    stand_in: bool = False  # a twin's stand-in gave the exit method, which is then always one entry


class Unsupported(Exception):
    """Its text follows the name of a function."""


_VALUE = Slot("value")
_UNSAVED = Slot(None)


def slots_at(suspension: Suspension) -> list[Slot]:
    """Outermost first."""
    slots = [slot for depth, step in enumerate(suspension.path) for slot in _slots_of(step, depth)]
    match suspension.phase:
        case Phase.ENTER:
            slots.append(_manager(suspension.node))
        case Phase.EXIT:
            stand_in = bool(note(suspension.node, "stand_in"))
            slots.append(Slot("exit", Form.ASYNC_EXIT, depth=len(suspension.path), stand_in=stand_in))
        case Phase.NEXT:
            slots.append(Slot("async for"))
        case Phase.DELEGATE:
            slots.append(Slot("yield from"))
    return slots


def _slots_of(step: Step, depth: int) -> Iterator[Slot]:
    node, field, _ = step
    match node, field:
        case ast.For(), "body" if (in_variables := note(node, "slots")) is not None:
            yield from (_UNSAVED, *in_variables)  # a twin's loop of one round
        case ast.For(), "body":
            yield Slot("for")
        case ast.AsyncFor(), "body":
            yield Slot("async for")
        case ast.With() | ast.AsyncWith(), "body":
            yield _manager(node)
        case ast.Try() | ast.TryStar(), "finalbody":
            yield Slot("exit", Form.FINALLY, depth=depth)
        case ast.TryStar(), "handlers":
            raise Unsupported("awaits in an `except*` clause: move the await below the `try`")
        case ast.ExceptHandler(), "body":
            yield Slot("error", Form.HANDLER)
        case ast.AugAssign(target), "value":
            yield from note(node, "slots") or ()
            yield from [_VALUE] * _augmented_operands(target)
        case (
            (ast.Module() | ast.match_case(), "body")
            | (ast.If() | ast.While() | ast.Match() | ast.Try() | ast.TryStar(), _)
            | (ast.For() | ast.AsyncFor(), "iter" | "orelse")
            | (ast.With() | ast.AsyncWith(), "items")
        ):
            pass
        case ast.ListComp() | ast.SetComp() | ast.DictComp(), "generators" if step.position == 0:
            if sys.version_info < (3, 12):
                yield _UNSAVED  # the function that is the comprehension
        case _:
            for operand in earlier_operands(step):
                if isinstance(node, ast.Call) and operand is node.func and isinstance(operand, ast.Attribute):
                    yield Slot("value", Form.METHOD, operand.attr)
                elif is_held(operand):
                    yield _VALUE
                elif not _is_key_loaded_last(node, operand):
                    yield _UNSAVED


def _manager(node: ast.AST) -> Slot:
    hold, name = ("with", "__exit__") if isinstance(node, ast.With) else ("async with", "__aexit__")
    return Slot(hold, Form.EXIT_METHOD, name, stand_in=bool(note(node, "stand_in")))


def _augmented_operands(target: ast.expr) -> int:
    """The owner and the key, if there are any, and the old value."""
    match target:
        case ast.Name():
            return 1
        case ast.Attribute():
            return 2
        case ast.Subscript(slice=key) if not isinstance(key, ast.Slice):
            return 3
    raise Unsupported(f"awaits in an assignment to a slice: {OWN_LINE}")


def is_held(operand: ast.AST | None) -> bool:
    return operand is not None and not isinstance(operand, ast.Constant)


def earlier_operands(step: Step) -> Sequence[ast.expr | None]:
    """The operands of a node whose values wait on the stack while this child is evaluated."""
    node, field, position = step
    match node, field:
        case ast.BinOp(ast.Constant(str()), ast.Mod(), ast.Tuple()), _:
            pass  # the compiler may have made an f-string of it
        case (
            (ast.Expr() | ast.Return() | ast.Assign() | ast.NamedExpr() | ast.keyword(), "value")
            | (ast.Await() | ast.Attribute() | ast.Subscript() | ast.FormattedValue(), "value")
            | (ast.UnaryOp() | ast.BoolOp() | ast.IfExp() | ast.Yield() | ast.YieldFrom(), _)
            | (ast.BinOp() | ast.Compare(), "left")
            | (ast.Call(), "func")
            | (ast.Assert(), "test")
            | (ast.Raise(), "exc")
            | (ast.Slice(), "lower")
            | (ast.withitem(), "context_expr")
            | (ast.comprehension(), "iter")
        ):
            return []
        case (ast.BinOp(left=first) | ast.Subscript(value=first) | ast.Raise(exc=first), _):
            return [first]
        case ast.Slice(lower, upper), _:
            return [lower] if field == "upper" else [lower, upper]
        case ast.Compare(left, _, comparators), _:
            return [[left, *comparators][position]]
        case (ast.Tuple(parts) | ast.List(parts) | ast.Set(parts) | ast.JoinedStr(parts), _) if _stacks(
            parts
        ):
            return parts[:position]
        case ast.Call(function, positional, keywords), _ if all(keyword.arg for keyword in keywords):
            named = [keyword.value for keyword in keywords]
            if _stacks(positional + named + named):  # the compiler counts the names too
                return [function, *(positional + named)[: position + (field != "args") * len(positional)]]
        case ast.Dict(keys, values), _ if all(map(_is_plain_key, keys)) and _stacks(values + values):
            pairs = [part for pair in zip(keys, values, strict=True) for part in pair]
            return pairs[: 2 * position + (field == "values")]
    if isinstance(node, (*EAGER_COMPREHENSIONS, ast.GeneratorExp, ast.comprehension)):
        raise Unsupported(IN_COMPREHENSION)
    raise Unsupported(f"awaits in the middle of a statement that cannot be taken up again there: {OWN_LINE}")


IN_COMPREHENSION = f"awaits in a comprehension: write it as a `for` loop, or {OWN_LINE}"


def _stacks(operands: list[ast.expr]) -> bool:
    return len(operands) <= _MOST_OPERANDS and not any(isinstance(each, ast.Starred) for each in operands)


def _is_plain_key(key: ast.expr | None) -> bool:
    """Not `**`, nor something like `-1`, which only some versions of the compiler take for a constant."""
    return isinstance(key, ast.Constant) or (key is not None and has_names(key))


def has_names(expression: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) for part in ast.walk(expression))


def _is_key_loaded_last(node: ast.AST, operand: ast.expr | None) -> bool:
    """Before Python 3.14, several keys that are all constants come as one tuple, after the values."""
    return (
        sys.version_info < (3, 14)
        and isinstance(node, ast.Dict)
        and operand in node.keys
        and len(node.keys) > 1
        and all(isinstance(key, ast.Constant) for key in node.keys)
    )
