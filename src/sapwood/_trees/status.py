from enum import IntEnum


class Status(IntEnum):
    """How a node ended. `SUCCESS` is true and `FAILURE` is false."""

    FAILURE = 0
    SUCCESS = 1

    def __repr__(self) -> str:
        return f"Status.{self.name}"

    def __str__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(self.name, spec)


SUCCESS = Status.SUCCESS
FAILURE = Status.FAILURE
