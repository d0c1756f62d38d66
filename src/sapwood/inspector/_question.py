"""What the page sends: a JSON object, whose values are checked as they are read."""

from __future__ import annotations

import json

from .._checks import brief

MOST_ROWS = 500


class BadQuestion(Exception):
    pass


class Question:
    def __init__(self, body: bytes) -> None:
        try:
            self._values = json.loads(body)
        except (ValueError, RecursionError):
            raise BadQuestion("the body is not JSON") from None
        if not isinstance(self._values, dict):
            raise BadQuestion("the body must be a JSON object")

    def text(self, name: str) -> str:
        value = self._values.get(name, "")
        if not isinstance(value, str):
            raise _wrong(name, "a string", value)
        return value

    def index(self, name: str) -> int | None:
        value = self._values.get(name)
        if value is None or (type(value) is int and value >= 0):
            return value
        raise _wrong(name, "a whole number of zero or more", value)

    def key(self, name: str) -> int | str | None:
        value = self._values.get(name)
        return value if isinstance(value, str) else self.index(name)

    def indexes(self, name: str) -> list[int]:
        values = self._values.get(name, [])
        if type(values) is not list or len(values) > MOST_ROWS or any(type(v) is not int for v in values):
            raise _wrong(name, f"a list of at most {MOST_ROWS} whole numbers", values)
        return values

    def amount(self, name: str, least: float, most: float) -> float:
        value = self._values.get(name)
        if type(value) not in (int, float) or not least <= value <= most:
            raise _wrong(name, f"a number from {least:g} to {most:g}", value)
        return float(value)


def _wrong(name: str, wanted: str, value: object) -> BadQuestion:
    return BadQuestion(f"{name} must be {wanted}; got {brief(value)}")
