"""Keeps what sapwood has warned of, for the page."""

from __future__ import annotations

import itertools
import logging
from collections import deque
from collections.abc import Iterator

from ..observe._values import clip, error_text

_MOST = 20
_LONGEST = 1000  # characters


class Warnings(logging.Handler):
    """Listens to the logger "sapwood" until it is closed. A record may come from any thread."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._kept: deque[tuple[int, float, str]] = deque(maxlen=_MOST)
        self._numbers = itertools.count()
        logging.getLogger("sapwood").addHandler(self)

    def close(self) -> None:
        logging.getLogger("sapwood").removeHandler(self)
        super().close()

    def emit(self, record: logging.LogRecord) -> None:
        self._stand_in_for_last_resort(record)
        try:
            text = record.getMessage()
            if record.exc_info and (error := record.exc_info[1]) is not None:
                text += f"\n{error_text(error)}"
        except Exception:
            self.handleError(record)
        else:
            self._kept.append((next(self._numbers), record.created, clip(text, _LONGEST)))

    def since(self, number: int) -> list[dict[str, object]]:
        """Oldest first."""
        return [
            {"number": n, "time": time, "text": text} for n, time, text in self._kept.copy() if n >= number
        ]

    def _stand_in_for_last_resort(self, record: logging.LogRecord) -> None:
        """Logging prints a record that finds no handler, and it would take this for one."""
        handlers, last_resort = list(_handlers_of(logging.getLogger(record.name))), logging.lastResort
        alone = handlers[:1] == [self] and all(isinstance(handler, Warnings) for handler in handlers)
        if alone and last_resort is not None and record.levelno >= last_resort.level:
            last_resort.handle(record)


def _handlers_of(logger: logging.Logger | None) -> Iterator[logging.Handler]:
    while logger is not None:
        yield from logger.handlers
        logger = logger.parent if logger.propagate else None
