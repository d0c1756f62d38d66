"""Keeps Ctrl-C from landing in the middle of the loop's bookkeeping, as trio does for its own."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType

import trio

from .compiler import FILE_NAME

_OUR_CODE = (str(Path(__file__).parent), str(Path(__file__).parent.with_name("_nodes")), FILE_NAME)


@contextlib.contextmanager
def deferring_ctrl_c(defer: Callable[[BaseException], None]) -> Iterator[None]:
    """In a leaf, and on a second press, it is raised on the spot. Otherwise `defer` gets it."""
    pressed = False

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal pressed
        again, pressed = pressed, True
        in_our_code = frame is not None and frame.f_code.co_filename.startswith(_OUR_CODE)
        if again or not (in_our_code or trio.lowlevel.currently_ki_protected()):
            raise KeyboardInterrupt
        defer(KeyboardInterrupt())

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    taken = [number for number in numbers if signal.getsignal(number) is signal.default_int_handler]
    for number in taken:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in taken:
            if (other := signal.signal(number, signal.default_int_handler)) is not handle:
                signal.signal(number, other)  # a leaf has put in its own
