from __future__ import annotations

from types import CodeType

OWN_LINE = "give the await a line of its own"


class Unresumable(Exception):
    """A coroutine or function cannot be continued exactly. The text is a reason for the user."""


def refusal(code: CodeType, reason: str, line: int | None = None) -> Unresumable:
    return Unresumable(f"{code.co_qualname} ({code.co_filename}:{line or code.co_firstlineno}) {reason}")
