"""Turns an await's slots into places on the stack, for one copy of the await on this interpreter."""

from __future__ import annotations

import ast
import dis
import itertools
from collections.abc import Callable
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any, TypeAlias

from .bytecode import Exits, Passing
from .compiling import children, compile_module, parse
from .points import Outline
from .referents import SEQUENCES_WITHOUT_ITERATOR, Habits, iterator_for
from .slots import Form, Slot, has_names, slots_at
from .standins import Delegating, Fetching
from .syntax import PHASES_OF_EXPRESSIONS, Phase, Suspension

# Gives one held value, from the stack and the frame's variables. The stack ends with the frame's owner.
Getter: TypeAlias = Callable[[list[Any], dict[str, Any]], object]

_HOLDS_THAT_MAY_HIDE_AN_ITERATOR = ("yield from", "for") if SEQUENCES_WITHOUT_ITERATOR else ("yield from",)


class Mismatch(Exception):
    """The stack does not hold what a layout says. A text, if there is one, is a reason for the user."""


def layouts_by_size(
    suspension: Suspension, exits: Exits, code: CodeType, outline: Outline, habits: Habits
) -> dict[int, list[list[Getter]]]:
    """There are several if methods are about to be called, as the syntax does not tell the size of those."""
    layouts: dict[int, list[list[Getter]]] = {}
    slots, awaits = slots_at(suspension), suspension.phase not in (Phase.YIELD, Phase.DELEGATE)
    for sizes in itertools.product(*[(1, 2) if slot.form is Form.METHOD else (1,) for slot in slots]):
        layout = _Layout(exits, code, outline, habits)
        for slot, size in zip(slots, sizes, strict=True):
            layout.add(slot, size)
        layout.settle_handler(layout.size + awaits)  # above the awaited object
        layouts.setdefault(layout.size, []).append(layout.getters)
    return layouts


class _Layout:
    def __init__(self, exits: Exits, code: CodeType, outline: Outline, habits: Habits) -> None:
        self.exits = exits
        self.code = code
        self.outline = outline
        self.habits = habits
        self.size = 0
        self.getters: list[Getter] = []
        self.open_handler: int | None = None  # among the getters

    def add(self, slot: Slot, method_size: int) -> None:
        at, name = self.size, slot.name
        exit_method_size = 1 if slot.stand_in else self.habits.exit_method_size
        match slot.form:
            case Form.ENTRY if slot.hold is None:
                self.size += 1
            case Form.ENTRY if slot.hold == "async for":
                self._hold(
                    1, lambda stack, _: stack[at].iterator if type(stack[at]) is Fetching else stack[at]
                )
            case Form.ENTRY if slot.hold in _HOLDS_THAT_MAY_HIDE_AN_ITERATOR:
                self._hold(1, _iterator_at(at, self.code))
            case Form.METHOD if method_size == 2:
                name = self.outline.mangle(name)
                self._hold(2, lambda stack, _: _bind(stack[at], stack[at + 1], name))
            case Form.ENTRY | Form.METHOD:
                self._hold(1, lambda stack, _: stack[at])
            case Form.EXIT_METHOD if exit_method_size == 2:
                self._hold(2, lambda stack, _: _checked_manager(stack[at + 1], name))
            case Form.EXIT_METHOD:
                self._hold(1, lambda stack, _: _manager_of(stack[at], name))
            case Form.VARIABLE if slot.hold == "value":
                self._hold(0, lambda _, variables: variables[name])
            case Form.VARIABLE:
                self._hold(0, lambda _, variables: variables[name].iterator)
            case Form.HANDLER:
                self.settle_handler(at)
                self.open_handler = len(self.getters)
                self._hold(1, _error_at(at))  # until `settle_handler` has found the place
            case Form.FINALLY | Form.ASYNC_EXIT:
                passing = self.exits[slot.depth]
                if passing == "error" and slot.form is Form.ASYNC_EXIT:
                    self.size += exit_method_size + self.habits.offset_size
                self._add_exit(passing)

    def settle_handler(self, at: int) -> None:
        """A handler's exception is not in its own entry: the next handler further in has put it aside."""
        if self.open_handler is not None:
            self.getters[self.open_handler] = _error_at(at)
            self.open_handler = None

    def _add_exit(self, passing: Passing) -> None:
        at = self.size
        if passing == "error":
            self.settle_handler(at)
            self._hold(2, _error_at(at + 1))
        elif isinstance(passing, ast.Return) and not _is_loaded_last(passing.value):
            self._hold(1, lambda stack, _: ("return", stack[at]))
        else:
            value = _constant_exit(passing)
            self._hold(0, lambda _stack, _variables: value)

    def _hold(self, size: int, getter: Getter) -> None:
        self.size += size
        self.getters.append(getter)


def _error_at(at: int) -> Getter:
    def get(stack: list[Any], _: object) -> object:
        if isinstance(stack[at], BaseException):
            return stack[at]
        raise Mismatch

    return get


def _iterator_at(at: int, code: CodeType) -> Getter:
    def get(stack: list[Any], _: object) -> object:
        if type(stack[at]) is Delegating:
            return stack[at].iterator
        if type(stack[at]) not in SEQUENCES_WITHOUT_ITERATOR:
            return stack[at]
        if (iterator := iterator_for(stack[-1], code, stack, at)) is None:
            raise Mismatch("is in a loop whose place this Python does not show: loop over iter(...) instead")
        return iterator

    return get


def _bind(function: Any, owner: Any, name: str) -> object:
    if issubclass(type(owner), type):  # from Python 3.14, a class method may come as its function and class
        for base in owner.__mro__:
            if type(found := vars(base).get(name)) is classmethod and found.__func__ is function:
                return MethodType(function, owner)
    if not any(vars(base).get(name) is function for base in type(owner).__mro__):
        raise Mismatch
    return (
        MethodType(function, owner)
        if type(function) is FunctionType
        else function.__get__(owner, type(owner))
    )


def _manager_of(method: object, name: str) -> object:
    return _checked_manager(
        method.__self__ if isinstance(method, MethodType | BuiltinMethodType) else None, name
    )


def _checked_manager(manager: object, name: str) -> object:
    if not hasattr(type(manager), name):
        raise Mismatch(f"is in a `with` whose manager cannot be found: make its {name} an ordinary method")
    return manager


def _is_loaded_last(result: ast.expr | None) -> bool:
    """Whether `return result` loads its value only after the `finally`, as it does with a constant.

    Versions differ on whether such things as `-1` are constants by then, so the compiler is asked.
    """
    if result is None:
        return True
    if has_names(result) or any(type(part) in PHASES_OF_EXPRESSIONS for part in ast.walk(result)):
        return False
    module: Any = parse("def probe():\n try: return 0\n finally: del probe.marker", "<probe>")
    module.body[0].body[0].body[0].value = result
    (code,) = children(compile_module(module, "<probe>"))
    operations = [each.opname for each in dis.get_instructions(code) if each.opname != "NOP"]
    return operations[operations.index("DELETE_ATTR") + 1] != "RETURN_VALUE"


def _constant_exit(passing: Passing) -> object:
    match passing:
        case ast.Return(None):
            return "return", None
        case ast.Return(ast.expr() as constant):
            code: CodeType = compile(ast.Expression(constant), "<constant>", "eval")
            return "return", eval(code, {})
        case ast.Break():
            return ("break",)
        case ast.Continue():
            return ("continue",)
    return None
