"""Fuses a subtree into one coroutine function.

Each node writes statements that leave its result in the local `ok`. Functions, numbers and nodes reach
the code as globals with made-up names, so nothing that a user wrote enters the source.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Coroutine, Iterator
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from trio.lowlevel import disable_ki_protection

from .checks import truth_of
from .context import Context
from .scope import Scope
from .status import FAILURE, SUCCESS, Status
from .waits import rest
from .walk import node_result

if TYPE_CHECKING:
    from .agent import Agent
    from .position import Position

FILE_NAME = "<sapwood tree>"
POSITIONS = "positions_by_line"  # the global through which a frame tells where it is

# Python refuses 100 indents and 20 nested blocks, so deeper subtrees get functions of their own.
_MAX_LEVELS = 24
_MAX_INDENT = 48
_MAX_BLOCKS = 12


class Source:
    """The body of one function, as it is being written."""

    def __init__(self, root: Position) -> None:
        self._root = self._position = root
        self._lines: list[str] = []
        self._positions: list[Position] = [root]  # lines count from 1
        self._globals: dict[str, Any] = {
            "SUCCESS": SUCCESS,
            "FAILURE": FAILURE,
            "Context": Context,
            "node_result": node_result,
            "rest": rest,
            "truth_of": truth_of,
            POSITIONS: self._positions,
        }
        self._indent = 0
        self._blocks = 0
        self._scopes: list[str] = []

    def line(self, *lines: str) -> None:
        for text in lines:
            self._lines.append("    " * self._indent + text)
            self._positions.append(self._position)

    @contextlib.contextmanager
    def block(self, header: str) -> Iterator[None]:
        counts = header.startswith(("while", "for", "with", "try"))
        self.line(header)
        self._indent += 1
        self._blocks += counts
        yield
        self._blocks -= counts
        self._indent -= 1

    def unless_traced(self, position: str) -> contextlib.AbstractContextManager[None]:
        """A block that gives way to the plain walk of that position, once tracing has been switched on."""
        # Asking the loop first spares most crowds a look at each agent's memory.
        self.line(f"if loop.traced and agent._observers: ok = await {position}._start(agent)")
        return self.block("else:")

    def local(self, stem: str) -> str:
        """A variable for the node that is being written, which its children leave alone."""
        return f"{stem}{self._position.depth - self._root.depth}"

    def scope(self, make: Callable[[Agent[Any], Position], Scope] = Scope) -> str:
        """The name of this node's scope. It is made on first use and then kept, to spare the allocator."""
        name = f"scope{len(self._scopes)}"
        self._scopes.append(name)
        self.line(
            f"if {name} is None: {name} = {self.constant(make)}(agent, {self.constant(self._position)})"
        )
        return name

    def truth(self, condition: Callable[[Any], object]) -> str:
        """An expression for the truth of a condition that may not wait."""
        fn = self.constant(condition)
        return f"((ok := {fn}(subject)) is True or ok is not False and truth_of(ok, {fn}))"

    def constant(self, value: object) -> str:
        name = f"c{len(self._globals)}"
        self._globals[name] = value
        return name

    def start(self) -> None:
        """No node starts in a cancelled branch. Only those with an effect of their own need to ask."""
        self.line("if fiber.cancelled: fiber.checkpoint()")

    def child(self, position: Position) -> None:
        outer, self._position = self._position, position
        too_deep = position.depth - self._root.depth > _MAX_LEVELS
        if too_deep or self._indent > _MAX_INDENT or self._blocks >= _MAX_BLOCKS:
            self._await_position(position)
        else:
            position._runs._fuse(self, position)
        self._position = outer

    def chain(self, children: tuple[Position, ...], go_on: bool) -> None:
        """Run children one after another for as long as each gives `go_on`."""
        if not children:
            self.start()
            self.line(f"ok = {go_on}")
            return
        indent = self._indent
        self.child(children[0])
        for child in children[1:]:
            if self._indent - indent >= 4:  # nesting skips the rest in one jump, but only so much fits
                self._indent = indent
            self.line("if ok:" if go_on else "if not ok:")
            self._indent += 1
            self.child(child)
        self._indent = indent

    def switch(self, index: str, children: tuple[Position, ...]) -> None:
        """Run the one child whose number the expression gives."""
        self.line(f"choice = {index}")
        self._bisect(children, 0, len(children))

    def _bisect(self, children: tuple[Position, ...], low: int, high: int) -> None:
        if high - low == 1:
            self.child(children[low])
            return
        middle = (low + high) // 2
        with self.block(f"if choice < {middle}:"):
            self._bisect(children, low, middle)
        with self.block("else:"):
            self._bisect(children, middle, high)

    def repeat(self, child: Position, times: int | None, until: str, exhausted: bool) -> None:
        """Run `child` until the expression is true, or else `times` times and give `exhausted`."""
        tick, wakes = self.local("tick"), self.local("wakes")
        header = "while True:" if times is None else f"for _ in {self.constant(range(times))}:"
        if times == 0:
            self.start()
        with self.block(header):
            if times is None:
                self.line(f"{tick} = loop.tick", f"{wakes} = fiber.wakes")
            with self.unless_traced(self.constant(child)):
                self.child(child)
            if until:
                self.line(f"if {until}: break")
            if times is None:
                self.line(f"if loop.tick == {tick}: await rest(fiber, {wakes})")
        if times is not None:
            self.line(f"else: ok = {exhausted}")

    def call_node(self, position: Position) -> None:
        run, here = self.constant(position._runs.run), self.constant(position)
        self.start()
        self.line(
            f"ok = await {run}(Context(agent, {here}))",
            f"if ok is not SUCCESS and ok is not FAILURE: ok = node_result(ok, {here})",
        )

    def _await_position(self, position: Position) -> None:
        self.line(f"ok = await {self.constant(position._start)}(agent)")


def compile_position(position: Position) -> Callable[[Agent[Any]], Coroutine[Any, Any, Status]]:
    source = Source(position)
    with source.block("async def sapwood_tree(agent):"):
        source.line("loop = agent._loop", "fiber = loop.current", "subject = agent._subject")
        opening = len(source._lines)
        source.line("pass")
        with source.block("try:"):
            source.child(position)
            source.line("return SUCCESS if ok else FAILURE")
        with source.block("finally:"):
            source.line("pass", *[f"if {name} is not None: {name}._retire()" for name in source._scopes])
        source._lines[opening] += "".join(f"; {name} = None" for name in source._scopes)
    # A copy of the code, because the interpreter tunes each code object to one set of globals.
    function = FunctionType(_compile("\n".join(source._lines)).replace(), source._globals)
    return disable_ki_protection(function)


@functools.lru_cache(maxsize=256)
def _compile(text: str) -> CodeType:
    module = compile(text, FILE_NAME, "exec")
    return next(constant for constant in module.co_consts if isinstance(constant, CodeType))
