"""Stands in for the `__cause__` or `__context__` of an exception, where that cannot be saved itself."""

from collections.abc import Callable
from typing import Any

import attrs

from .errors import dotted_name, expect, require
from .kind import Kind
from .vocabulary import is_standard

_NEED_MORE_THAN_TEXT = (UnicodeDecodeError, UnicodeEncodeError, UnicodeTranslateError, BaseExceptionGroup)


@attrs.frozen(eq=False)
class LostError:
    base: type  # the nearest built-in class
    text: str
    field: str | None  # what is reported as lost, such as "game.Refused.__cause__"


class Causes:
    """What led to an error is not worth a failed save, so it may be replaced by its text."""

    def __init__(self, can_save: Callable[[object], bool], is_named: Callable[[object], bool]) -> None:
        self._can_save = can_save
        self._is_named = is_named
        self._given_up: dict[int, object] = {}  # both by id
        self._stand_ins: dict[int, LostError] = {}

    def give_up(self, cause: object) -> bool:
        """For one that has turned out to hold something unsavable. False if that was known."""
        is_new = id(cause) not in self._given_up
        self._given_up[id(cause)] = cause
        return is_new

    def savable(self, error: BaseException, name: str, cause: Any) -> object:
        key = id(cause)
        if cause is None or self._is_named(cause) or (key not in self._given_up and self._can_save(cause)):
            return cause
        if key not in self._stand_ins:
            self.give_up(cause)
            bases = filter(is_standard, type(cause).__mro__)
            base = next(
                b for b in bases if issubclass(b, BaseException) and not issubclass(b, _NEED_MORE_THAN_TEXT)
            )
            is_wanted = name == "__cause__" or not error.__suppress_context__  # `from None` has disowned it
            field = f"{dotted_name(type(error))}.{name}" if is_wanted else None
            self._stand_ins[key] = LostError(base, f"{type(cause).__name__}: {cause}", field)
        return self._stand_ins[key]


def lost_error_kind(report: Callable[[str], None]) -> Kind:
    def make(base: Any, text: Any, field: Any) -> Any:
        require(is_standard(expect(base, type)) and issubclass(base, BaseException), "an error has no class")
        if field is not None:
            report(expect(field, str))
        return base(expect(text, str))

    return Kind("lost-error", (LostError,), lambda lost: ((lost.base, lost.text, lost.field), ()), make)
