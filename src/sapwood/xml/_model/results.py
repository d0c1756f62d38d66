"""The results that nodes of this package know besides SUCCESS and FAILURE."""

import enum
from typing import Final, Literal

from ... import Status


class _Other(enum.Enum):
    SKIPPED = "skipped"
    RUNNING = "running"


SUCCESS: Final = Status.SUCCESS
FAILURE: Final = Status.FAILURE
SKIPPED: Final = _Other.SKIPPED
RUNNING: Final = _Other.RUNNING

Result = Status | Literal[_Other.SKIPPED]
Progress = Result | Literal[_Other.RUNNING]

PROGRESS_BY_NAME: dict[str, Progress] = {value.name: value for value in (SUCCESS, FAILURE, RUNNING, SKIPPED)}
