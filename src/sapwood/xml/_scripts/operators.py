"""What the script language's operators do. A misuse raises ValueError."""

import enum
import math
import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any

from .._model.errors import quote
from .._model.limits import MAX_TEXT_LENGTH
from .._model.values import BOOL, REAL, to_text

Constants = Mapping[str, Any]

_TOLERANCE = 2.0**-23  # the epsilon of a C float, which BehaviorTree.CPP compares with


class Placeholder(int):
    """What a stubbed node is taken to have written: 1 to arithmetic, and unequal to any text."""

    def __reduce__(self) -> str:
        return "PLACEHOLDER"


PLACEHOLDER = Placeholder(1)


def plain(value: Any) -> Any:
    """Enum members and NumPy scalars as the numbers or strings that they stand for."""
    if type(value) in (float, int, str, bool):
        return value
    if isinstance(value, enum.Enum):
        return value.value
    return value.item() if getattr(value, "shape", None) == () else value


def number(value: Any) -> float:
    if type(value) is float:
        return value
    if type(value) is not int and not isinstance(value := plain(value), numbers.Real):
        raise ValueError(f"expected a number, got {quote(value)}")
    return float(value)


def truth(value: Any) -> bool:
    return value if type(value) is bool else number(value) != 0


def _whole(value: Any) -> int:
    if not number(value).is_integer():
        raise ValueError(f"expected a whole number, got {quote(value)}")
    return int(plain(value))


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, str | Placeholder) and isinstance(right, str | Placeholder):
        return _join(left, right) if isinstance(left, str) or isinstance(right, str) else float(left + right)
    if isinstance(left, str) or isinstance(right, str):
        raise ValueError(f"cannot add {quote(left)} and {quote(right)}; join a string and a number with ..")
    return number(left) + number(right)


def _join(left: Any, right: Any) -> str:
    left, right = plain(left), plain(right)
    if not isinstance(left, str) and not isinstance(right, str):
        raise ValueError(f".. needs a string on one side, got {quote(left)} and {quote(right)}")
    text = to_text(left) + to_text(right)
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(f"the string is longer than {MAX_TEXT_LENGTH:,} characters, the limit")
    return text


def _divide(left: Any, right: Any) -> float:
    top, bottom = number(left), number(right)
    return top / bottom if bottom else top * math.copysign(math.inf, bottom)


BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": _add,
    "-": lambda left, right: number(left) - number(right),
    "*": lambda left, right: number(left) * number(right),
    "/": _divide,
    "..": _join,
    "&": lambda left, right: float(_whole(left) & _whole(right)),
    "|": lambda left, right: float(_whole(left) | _whole(right)),
    "^": lambda left, right: float(_whole(left) ^ _whole(right)),
    "&&": lambda left, right: float(truth(left) & truth(right)),
    "||": lambda left, right: float(truth(left) | truth(right)),
}
UNARY: dict[str, Callable[[Any], Any]] = {
    "+": lambda value: value if isinstance(value, int) else number(value),
    "-": lambda value: -number(value),
    "~": lambda value: float(~int(number(value))),
    "!": lambda value: float(not truth(value)),
}
_ORDERINGS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}


def number_in(text: str, constants: Constants) -> float | None:
    """The number that a string spells: digits, true, false or an enum's name."""
    if text in constants and not isinstance(constants[text], str):
        return number(constants[text])
    if text in ("true", "false"):
        return float(BOOL.parse(text))
    return float(text) if REAL.fullmatch(text) else None


def compare(symbol: str, left: Any, right: Any, constants: Constants) -> bool:
    left, right = plain(left), plain(right)
    sides = (left, right)
    if not all(isinstance(side, str | int | float) for side in sides):
        if symbol in _ORDERINGS:
            return bool(_ORDERINGS[symbol](number(left), number(right)))
        return (left is right or (left == right) is True) == (symbol == "==")
    if isinstance(left, str) != isinstance(right, str):
        left, right = (number_in(side, constants) if isinstance(side, str) else side for side in sides)
        if left is None or right is None:
            if any(isinstance(side, Placeholder) for side in sides):
                return symbol == "!="
            raise ValueError(f"cannot compare {quote(sides[0])} with {quote(sides[1])}")
    if symbol in _ORDERINGS:
        return bool(_ORDERINGS[symbol](left, right))
    equal = left == right or (not isinstance(left, str) and abs(left - right) <= _TOLERANCE)
    return equal == (symbol == "==")


def keep_type(old: Any, new: Any, constants: Constants) -> Any:
    """`new` as a value of the same type as `old`, which a script is about to replace."""
    kind = type(old)
    if kind is type(new) or isinstance(new, Placeholder):
        return new
    if isinstance(old, enum.Enum):
        return kind[new] if isinstance(new, str) and new in kind.__members__ else kind(plain(new))
    if kind is str:
        if not isinstance(new := plain(new), str):
            raise ValueError(f"it holds a string, so it cannot take {quote(new)}")
        return new
    if kind not in (bool, int, float):
        return new
    value = number_in(new, constants) if isinstance(new, str) else plain(new)
    if not isinstance(value, numbers.Real):
        raise ValueError(f"it holds a number, so it cannot take {quote(new)}")
    if kind is float or (kind is bool and value not in (0, 1)):  # to the engine, a truth value is a real
        return float(value)
    if not float(value).is_integer():
        raise ValueError(
            f"it holds a whole number, so it cannot take {quote(new)}; start it as a real, like 1.0"
        )
    return bool(value) if kind is bool else math.trunc(value)
