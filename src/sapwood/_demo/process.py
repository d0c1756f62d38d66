"""What the demo changes in the process that it plays in."""

import contextlib
import gc
import signal
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def ctrl_c() -> Iterator[Callable[[], bool]]:
    """Tells whether it was pressed, so that a match can end between two steps, with a whole world."""
    presses: list[int] = []
    before = signal.signal(signal.SIGINT, lambda number, _: presses.append(number))
    try:
        yield lambda: bool(presses)
    finally:
        signal.signal(signal.SIGINT, before)


@contextlib.contextmanager
def long_lived_objects() -> Iterator[None]:
    """Hide what the block makes from the cycle collector, whose full passes would show as lag."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
