"""Says at which await each yielding instruction is, and what is passing each `finally` around it.

The compiler copies a `finally` for every way out of its `try`, and an `__aexit__` likewise. The copies have
the same position in the source, and only the one that is running tells whether a `return`, a `break` or an
exception is to go on afterwards. So the function is compiled once more with markers: names that are only
loaded, at each await, jump and `finally`. Markers add no branches, so both versions yield in the same order.
That is CPython's habit, and each pair of yields is compared. The marked code is never run.
"""

from __future__ import annotations

import ast
import dis
import itertools
from collections.abc import Iterator
from types import CodeType
from typing import Any, Literal, NamedTuple, TypeAlias

from .compiling import is_rewritten_by_pytest
from .definitions import GENERATOR_EXPRESSION
from .errors import refusal
from .points import Outline
from .syntax import (
    NESTED_SCOPES,
    PHASES_OF_EXPRESSIONS,
    Path,
    Phase,
    Step,
    Suspension,
    clone,
    load,
    map_children,
)

Passing: TypeAlias = ast.Return | ast.Break | ast.Continue | Literal["error"] | None
Exits: TypeAlias = dict[int, Passing]  # by the depth of the `try` or `async with` in the path

_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_ENDS_BLOCK = frozenset(
    {"JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT", "JUMP_FORWARD"}
    | {"RAISE_VARARGS", "RERAISE", "RETURN_CONST", "RETURN_VALUE"}
)
_PHASES = (Phase.EXPLICIT, Phase.ENTER, Phase.EXIT)  # by the argument of GET_AWAITABLE
_YIELDS = {1: Phase.YIELD, 2: Phase.DELEGATE}  # by the low bits of the argument of the RESUME that follows


class _Leave(NamedTuple):
    how: Passing


class _BeginFinally(NamedTuple):
    depth: int


class _EndFinally(NamedTuple):
    depth: int


_Marker: TypeAlias = Suspension | _Leave | _BeginFinally | _EndFinally


class _Yield(NamedTuple):
    offset: int
    phase: Phase
    place: dis.Positions
    suspension: Suspension | None


def suspensions_by_offset(
    code: CodeType, body: ast.Module, outline: Outline
) -> dict[int, tuple[Suspension, Exits]]:
    """For `code`, which was compiled from `body`. Awaits that a comprehension implies are left out."""
    marking = _Marking()
    marked_body = marking.mark(body, ()).body
    variables = [name for name in outline.plain + outline.cells if name not in code.co_freevars]
    marked = outline.compile(
        marked_body, variables, code.co_freevars, for_pytest=is_rewritten_by_pytest(code)
    )
    exits = _trace_exits(marked, marking.markers)
    real, models = list(_yields(code, {})), list(_yields(marked, marking.markers))
    has_one_yield = code.co_name == GENERATOR_EXPRESSION  # and it has no place in the source
    if len(real) != len(models) or not (has_one_yield or all(map(_correspond, real, models))):
        raise refusal(code, "was compiled in a way that cannot be followed")
    return {
        each.offset: (model.suspension, exits[model.offset])
        for each, model in zip(real, models, strict=True)
        if model.suspension and model.offset in exits
    }


def _correspond(real: _Yield, model: _Yield) -> bool:
    phase = model.suspension.phase if model.suspension else model.phase
    if real.phase is not phase or phase not in PHASES_OF_EXPRESSIONS.values():
        return real.phase is phase
    if real.place.col_offset is None or model.place.col_offset is None:
        return real.place.lineno == model.place.lineno
    return real.place[2:] == model.place[2:]


class _Marking:
    def __init__(self) -> None:
        self.markers: dict[str, _Marker] = {}

    def mark(self, node: Any, path: Path) -> Any:
        if isinstance(node, NESTED_SCOPES):
            return node

        def mark_child(child: ast.AST, step: Step) -> Any:
            return self.mark(child, (*path, step))

        marked = map_children(node, mark_child)
        match node:
            case ast.Await() | ast.Yield() | ast.YieldFrom():
                suspension = Suspension(path, node, PHASES_OF_EXPRESSIONS[type(node)])
                marked.value = self._after(marked.value or ast.Constant(None), suspension)
            case ast.AsyncFor():
                marked.iter = self._after(marked.iter, Suspension(path, node, Phase.NEXT))
            case ast.Return(ast.expr()):
                marked.value = self._after(marked.value, _Leave(node))
            case ast.Return() | ast.Break() | ast.Continue():
                return _block(ast.Expr(self._name(_Leave(node))), marked)
            case ast.Try() | ast.TryStar() if node.finalbody:
                return self._try_finally(marked.body, marked.finalbody, len(path))
            case ast.AsyncWith():
                (item,) = marked.items
                enter = ast.Await(self._after(item.context_expr, Suspension(path, node, Phase.ENTER)))
                leave = ast.Await(self._name(Suspension(path, node, Phase.EXIT)))
                # The plain `with` keeps the code below reachable, since a manager may swallow an exception.
                inside = self._try_finally(marked.body, [ast.Expr(leave)], len(path))
                return ast.copy_location(ast.With([clone(item, context_expr=enter)], [inside]), node)
            case ast.Nonlocal():
                return ast.Pass()
        return marked

    def _name(self, marker: _Marker) -> ast.expr:
        name = f".marker{len(self.markers)}"
        self.markers[name] = marker
        return load(name)

    def _after(self, value: ast.expr, marker: _Marker) -> ast.expr:
        return ast.BinOp(value, ast.Add(), self._name(marker))

    def _try_finally(self, body: list[ast.stmt], final: list[ast.stmt], depth: int) -> ast.stmt:
        markers = _Leave(None), _BeginFinally(depth), _EndFinally(depth)
        leave, begin, end = (ast.Expr(self._name(marker)) for marker in markers)
        return ast.Try([*body, leave], [], [], [begin, *final, end])


def _block(*statements: ast.stmt) -> ast.stmt:
    return ast.If(ast.Constant(True), list(statements), [])


def _marker_at(instruction: dis.Instruction, markers: dict[str, _Marker]) -> _Marker | None:
    return markers.get(instruction.argval) if instruction.opname == "LOAD_GLOBAL" else None


def _yields(code: CodeType, markers: dict[str, _Marker]) -> Iterator[_Yield]:
    phase, suspension = Phase.EXPLICIT, None
    for instruction, following in itertools.pairwise(dis.get_instructions(code)):
        if isinstance(marker := _marker_at(instruction, markers), Suspension):
            suspension = marker
        elif instruction.opname == "GET_AWAITABLE":
            phase = _PHASES[instruction.arg or 0]
        elif instruction.opname == "GET_ANEXT":
            phase = Phase.NEXT
        elif instruction.opname == "YIELD_VALUE":
            kind = _YIELDS.get((following.arg or 0) & 0b11, phase)
            yield _Yield(instruction.offset, kind, instruction.positions or dis.Positions(), suspension)
            suspension = None


def _trace_exits(code: CodeType, markers: dict[str, _Marker]) -> dict[int, Exits]:
    """Follow every branch. An instruction is in one copy of each `finally`, so one way to it is enough."""
    bytecode: Any = dis.Bytecode(code)
    instructions = list(bytecode)
    index_at = {instruction.offset: index for index, instruction in enumerate(instructions)}
    handler_at = {
        offset: entry.target
        for entry in bytecode.exception_entries
        for offset in range(entry.start, entry.end)
    }
    exits_at: dict[int, Exits] = {}
    pending: list[tuple[int, Passing, Exits]] = [(0, None, {})]
    while pending:
        index, passing, exits = pending.pop()
        instruction = instructions[index]
        if instruction.offset in exits_at:
            continue
        exits_at[instruction.offset] = exits
        match _marker_at(instruction, markers):
            case _Leave(how):
                passing = how
            case _BeginFinally(depth):
                exits = {**exits, depth: passing}
            case _EndFinally(depth):
                passing = exits[depth]
        if instruction.offset in handler_at:
            pending.append((index_at[handler_at[instruction.offset]], "error", exits))
        if instruction.opcode in _JUMPS:
            pending.append((index_at[instruction.argval], passing, exits))
        if instruction.opname not in _ENDS_BLOCK:
            pending.append((index + 1, passing, exits))
    return exits_at
