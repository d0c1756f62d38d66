"""Says whether two code objects were compiled from the same text.

Equality is too strict for that. A `.pyc` stays valid through all patch releases of a Python, although their
compilers lay out jumps, handlers and positions differently. PYTHONNODEBUGRANGES strips the columns from one
compilation and not from another. A call of an imported name depends on what else was compiled with it.
"""

from __future__ import annotations

import dis
from types import CodeType

_SHAPE = ("co_name", "co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_freevars")
_VARIABLES = frozenset(dis.haslocal + dis.hasfree + dis.hasname)
_OPERATIONS = ("BINARY_", "BUILD_", "CALL", "COMPARE_OP", "CONTAINS_OP", "IS_OP", "RAISE_", "UNARY_")


def is_same(first: CodeType, second: CodeType) -> bool:
    """Whether they are equal but for their place in the file."""
    return _wherever(first) == _wherever(second)


def is_alike(first: CodeType, second: CodeType) -> bool:
    """Whether they use the same names, constants, operations and tests, in the same order."""
    return _work_of(first) == _work_of(second)


def _wherever(code: CodeType, first_line: int | None = None) -> CodeType:
    """The code as if it began on line 1."""
    first_line = first_line or code.co_firstlineno
    constants = [
        _wherever(each, first_line) if isinstance(each, CodeType) else each for each in code.co_consts
    ]
    return code.replace(co_firstlineno=abs(code.co_firstlineno - first_line) + 1, co_consts=tuple(constants))


def _work_of(code: CodeType) -> list[object]:
    work: list[object] = [getattr(code, name) for name in _SHAPE]
    for instruction in dis.get_instructions(code):
        name, operand = instruction.opname, instruction.argval
        if instruction.opcode in _VARIABLES:
            work += operand if type(operand) is tuple else (operand,)  # one instruction may do for two
        elif isinstance(operand, CodeType):
            work.append((operand.co_firstlineno - code.co_firstlineno, _work_of(operand)))
        elif (instruction.opcode in dis.hasconst or name == "LOAD_SMALL_INT") and operand is not None:
            work.append(frozenset(map(repr, operand)) if type(operand) is frozenset else (repr(operand),))
        elif name.startswith(_OPERATIONS):
            work.append((name, operand))
        elif "_IF_" in name:  # a conditional jump, whose direction and distance may differ
            work.append((name.partition("_IF_")[2],))
    return work
