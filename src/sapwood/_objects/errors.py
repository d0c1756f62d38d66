from typing import Any


class Unsavable(Exception):
    """An object that cannot be in a save, and the path to it."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason


class Unreadable(Exception):
    """Well-formed data that needs something that the present code lacks."""


class Damaged(Exception):
    """Malformed data."""


def dotted_name(named: Any) -> str:
    return f"{named.__module__}.{named.__qualname__}".removeprefix("builtins.")


def refusal(cls: type, why: str) -> Unsavable:
    return Unsavable(
        "", f"{dotted_name(cls)} cannot be saved, as {why}: name the object in shared=, or give a codec"
    )


def summary(error: BaseException) -> str:
    """An error may hold values from a file, and the repr of those can take exponential time."""
    texts = [arg[:200] for arg in error.args if type(arg) is str]
    return ": ".join([type(error).__name__, *texts[:1]])


def expect(value: Any, *types: type) -> Any:
    """Built-in constructors convert and iterate their arguments, so they get only these exact types."""
    if type(value) not in types:
        raise Damaged(f"the save is malformed: expected {types[0].__name__}, found {type(value).__name__}")
    return value


def expect_list(values: Any, *types: type) -> list[Any]:
    if not set(map(type, expect(values, list))).issubset(types):
        raise Damaged(f"the save is malformed: expected a list of {types[0].__name__}")
    return values  # type: ignore[no-any-return]


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Damaged(f"the save is malformed: {problem}")
