"""Scripts, turned into closures over the entries of one scope."""

import functools
from collections.abc import Callable
from typing import Any

import attrs

from .._model.blackboard import KeyScope, Memory, Slot
from .._model.errors import Place, quote
from .._model.values import UNSET
from .operators import BINARY, UNARY, Constants, compare, keep_type, truth
from .syntax import Syntax, parse_script

Evaluate = Callable[[Memory], Any]


@attrs.frozen(eq=False)
class Script:
    """A script as it is used at one place in a tree."""

    source: str
    scope: KeyScope
    constants: Constants
    place: Place

    @property
    def assigns(self) -> bool:
        return parse_script(self.source).assigns

    @functools.cached_property
    def _evaluate(self) -> Evaluate:
        return _Compiler(self.scope, self.constants).compile(parse_script(self.source))

    def run(self, memory: Memory) -> Any:
        try:
            return self._evaluate(memory)
        except (ValueError, OverflowError) as error:
            raise self.place.error(f"in script {quote(self.source)}: {error}") from None

    def test(self, memory: Memory) -> bool:
        value = self.run(memory)
        try:
            return truth(value)
        except (ValueError, OverflowError):
            message = f"a condition must give a number or true or false, not {quote(value)}"
            message = message if self.source.strip() else "the script is empty"
            raise self.place.error(f"in script {quote(self.source)}: {message}") from None


ScriptPort = Callable[[Memory], Script]  # a port's script may itself come from an entry


@attrs.frozen
class _Compiler:
    scope: KeyScope
    constants: Constants

    def compile(self, syntax: Syntax) -> Evaluate:
        parts = [self.compile(part) if isinstance(part, Syntax) else part for part in syntax.parts]
        evaluate: Evaluate = getattr(self, f"_{syntax.form}")(*parts)
        return evaluate

    def _script(self, *statements: Evaluate) -> Evaluate:
        if len(statements) < 2:
            return statements[0] if statements else self._constant(None)
        return lambda memory: [statement(memory) for statement in statements].pop()

    def _constant(self, value: object) -> Evaluate:
        return lambda memory: value

    def _name(self, name: str) -> Evaluate:
        if name in self.constants:
            return self._constant(self.constants[name])
        slot = self.scope.slot(name)

        def read(memory: Memory) -> Any:
            if (value := memory.read(slot)) is UNSET:
                raise ValueError(memory.describe_unset(slot))
            return value

        return read

    def _unary(self, symbol: str, operand: Evaluate) -> Evaluate:
        apply = UNARY[symbol]
        return lambda memory: apply(operand(memory))

    def _branch(self, condition: Evaluate, yes: Evaluate, no: Evaluate) -> Evaluate:
        return lambda memory: yes(memory) if truth(condition(memory)) else no(memory)

    def _fold(self, first: Evaluate, *rest: Any) -> Evaluate:
        steps = [(BINARY[symbol], operand) for symbol, operand in zip(rest[::2], rest[1::2], strict=True)]

        def fold(memory: Memory) -> Any:
            value = first(memory)
            for apply, operand in steps:
                value = apply(value, operand(memory))
            return value

        return fold

    def _compare(self, first: Evaluate, *rest: Any) -> Evaluate:
        steps, constants = list(zip(rest[::2], rest[1::2], strict=True)), self.constants

        def chain(memory: Memory) -> float:
            left = first(memory)
            for symbol, operand in steps:
                right = operand(memory)
                if not compare(symbol, left, right, constants):
                    return 0.0
                left = right
            return 1.0

        return chain

    def _assign(self, name: str, symbol: str, operand: Evaluate) -> Evaluate:
        slot, constants = self.scope.slot(name), self.constants
        update = BINARY.get(symbol[0])

        def assign(memory: Memory) -> Any:
            value = operand(memory)
            old = memory.peek(slot)
            if old is UNSET and (update or (symbol == "=" and not slot.declared)):
                raise ValueError(
                    memory.describe_unset(slot).replace(" is not set", " is not set (:= creates it)")
                )
            value = fit(slot, old, update(old, value) if update else value, constants)
            memory.write(slot.name, value)
            return value

        return assign


def fit(slot: Slot, old: Any, new: Any, constants: Constants) -> Any:
    """`new` in the type that the entry has, from its value or else from the ports bound to it."""
    try:
        if isinstance(new, str) and slot.type is not None and not isinstance(old, str):
            return slot.type.parse(new)
        if old is UNSET and slot.type is not None and slot.type.holds in (bool, int, float):
            old = slot.type.holds()
        return new if old is UNSET else keep_type(old, new, constants)
    except ValueError as error:
        raise ValueError(f"cannot assign to {quote(slot.key)}: {error}") from None
