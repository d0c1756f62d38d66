"""What a suspended coroutine would do on its way out, as objects that can do it without the coroutine.

Each has `run(error)`, which passes that error through one block. It may swallow the error, or raise another.
"""

from __future__ import annotations

import ast
import dis
import functools
import gc
import inspect
from collections.abc import Coroutine, Iterator, Mapping
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType
from typing import Any, TypeAlias

import attrs

from .chains import code_of, frame_of
from .errors import Unresumable
from .liveness import read_by
from .points import Outline, outline_for, outline_of
from .reading import read
from .sketches import BEGUN, TRY, Exit, handlers_of, sketch_of, tries_of
from .standins import AsyncEntered, Entered
from .syntax import header_of, own_nodes
from .twins import FUNCTION, make_cleanup, twins_by_code

_EXIT_METHODS = ("__exit__", "__aexit__")


@attrs.frozen(eq=False)
class ManagerExit:
    """The end of a `with` or an `async with`."""

    manager: Any
    is_async: bool

    async def run(self, error: BaseException) -> None:
        if self.is_async:
            async with AsyncEntered(self.manager):  # type: ignore[misc]
                raise error
        else:
            with Entered(self.manager):
                raise error


@attrs.frozen(eq=False)
class TryCleanup:
    """A `finally`, or the handlers that may catch a cancellation. Those of one frame share their cells."""

    function: Any
    number: int
    cells: Mapping[str, CellType]

    @property
    def outline(self) -> Outline:
        return outline_for(self.function)

    @property
    def needs(self) -> frozenset[str]:
        return _needs(self.outline, self.number)

    @property
    def code(self) -> CodeType:
        return _code(self.outline, self.number)

    def named(self) -> Iterator[tuple[str, object]]:
        """The variables and globals that it mentions, with their values."""
        sketch = sketch_of(self.outline)
        _, first, end = sketch.cleanups[self.number]
        paths = (path for statement in sketch.statements[first:end] for path in statement.mentions)
        for name in dict.fromkeys(path.partition(".")[0] for path in paths):
            if name not in self.cells:
                yield name, self.function.__globals__.get(name)
            elif self.cells[name] != CellType():
                yield name, self.cells[name].cell_contents

    def run(self, error: BaseException) -> Coroutine[Any, Any, object]:
        function, code = self.function, self.code
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        closure = tuple([cells.get(name) or self.cells.get(name) or CellType() for name in code.co_freevars])
        return FunctionType(code, function.__globals__, None, None, closure)(error)  # type: ignore[no-any-return]


FrameCleanup: TypeAlias = ManagerExit | TryCleanup


@functools.cache
def _needs(outline: Outline, number: int) -> frozenset[str]:
    return read_by(outline, [handlers_of(tries_of(outline)[number])])


@functools.cache
def _code(outline: Outline, number: int) -> CodeType:
    return make_cleanup(outline, handlers_of(tries_of(outline)[number]))


def cleanups_of(coroutine: object) -> dict[Exit, FrameCleanup | None]:
    """From the inside out. None stands for one that cannot be had alone."""
    try:
        point, function, variables, held = read(coroutine)
        outline, number = point.outline, point.number
    except Unresumable:
        if (found := _read_roughly(coroutine)) is None:
            raise
        outline, number, function, variables, held = found
    sketch = sketch_of(outline)
    cells = outline.as_cells(variables)
    cleanups: dict[Exit, FrameCleanup | None] = {}
    for each in reversed(sketch.sites[number].exits):
        if each.kind == TRY:
            cleanups[each] = TryCleanup(function, each.number, cells)
        else:
            cleanups[each] = (
                None if each.kind == BEGUN else ManagerExit(held[each.number], each.kind != "with")
            )
    return cleanups


def _read_roughly(coroutine: Any) -> tuple[Outline, int, Any, dict[str, Any], Any] | None:
    """For an await that cannot be continued, such as one in a comprehension. Its statement is enough here."""
    code, frame, seen = code_of(coroutine), frame_of(coroutine), gc.get_referents(coroutine)
    outline = twin.outline if (twin := twins_by_code.get(id(code))) else outline_of(code)
    begun = [
        each
        for each in own_nodes(outline.body)
        if isinstance(each, ast.stmt) and each.lineno <= frame.f_lineno
    ]
    inside = [*ast.walk(header_of(begun[-1]))] if begun else []
    awaits = [each.number for each in outline.suspensions if each.node in inside]
    targets = [each.target for each in inside if isinstance(each, ast.comprehension)]
    shadowed = {each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)}
    if not awaits or shadowed.intersection(outline.plain + outline.cells):
        return None
    variables = dict(frame.f_locals)
    function = variables.get(FUNCTION) or next(each for each in seen if type(each) is FunctionType)
    places = [each.number for each in sketch_of(outline).sites[awaits[0]].exits if "with" in each.kind]
    managers = [*_managers_among(seen)]
    if len(managers) != len(places) or function.__code__ is not outline.code:
        return None
    return outline, awaits[0], function, variables, dict(zip(places, managers, strict=True))


def _managers_among(seen: list[Any]) -> Iterator[object]:
    """A `with` keeps its exit method on the stack: bound, or followed by its manager."""
    for each, following in zip(seen, [*seen[1:], None], strict=True):
        if type(each) in (MethodType, BuiltinMethodType) and each.__name__ in _EXIT_METHODS:
            yield each.__self__
        elif any(
            inspect.getattr_static(type(following), name, _EXIT_METHODS) is each for name in _EXIT_METHODS
        ):
            yield following


def is_in_a_block(coroutine: Any) -> bool:
    """Whether an error at its await would meet a `try` or a `with`. This needs no source."""
    code, offset = code_of(coroutine), frame_of(coroutine).f_lasti
    if not code.co_exceptiontable:
        return False
    if (known := _in_a_block.get((id(code), offset))) is None:
        known = _in_a_block[id(code), offset] = code, _has_handler(code, offset)
    return known[1]


_in_a_block: dict[tuple[int, int], tuple[CodeType, bool]] = {}  # by the id of the code, which it keeps alive


def _has_handler(code: CodeType, offset: int) -> bool:
    entries = vars(dis.Bytecode(code))["exception_entries"]
    for _ in entries:  # the compiler's own handlers pass the error on
        found = [entry.target for entry in entries if entry.start <= offset < entry.end]
        if not found:
            break
        offset = found[0]
        if dis.opname[code.co_code[offset]] in ("PUSH_EXC_INFO", "COPY"):  # COPY: it is in a handler already
            return True
    return False
