"""Keeps Ctrl-C from landing in the middle of the loop's bookkeeping, as trio does for its own."""

import inspect
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from types import FrameType

from trio.lowlevel import currently_ki_protected, disable_ki_protection, enable_ki_protection

from .. import _checks
from .._agents import context, groups, waits, walk
from .._kernel import fiber, loop, nursery, process, scope, signals, watcher

_PACKAGE = Path(_checks.__file__).parent
_ROOMS = ("_kernel", "_agents", "_nodes", "_compiler", "_diagnostics", "_hosts", "_checks.py")
OUR_CODE = (*(str(_PACKAGE / room) for room in _ROOMS), "<sapwood tree>")

_BOOKKEEPERS = (
    *(loop.RunLoop, fiber.Fiber, scope.CancelScope, scope.Alarm, nursery.Nursery, process.Pause),
    *(watcher.Watcher, signals.BareSignal, context.Scope, groups.Group, waits.Shield),
)


def mark_for_trio(*others: type) -> None:
    """Trio looks for the innermost marked frame. The rooms below do not know trio, so we mark for them."""
    for kind in (*_BOOKKEEPERS, *others):
        for function in vars(kind).values():
            if inspect.isfunction(function):
                enable_ki_protection(function)
    for entry in (_checks.call_user, _checks.call_plain, _checks.holds, walk.walk):
        disable_ki_protection(entry)


class DeferredCtrlC:
    """In a leaf, and on a second press, it is raised on the spot. Otherwise `defer` gets it."""

    def __init__(self, defer: Callable[[BaseException], None]) -> None:
        self._defer = defer
        self._pressed = False
        self._taken: list[signal.Signals] = []

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is signal.default_int_handler:
                    self._taken.append(number)
                    signal.signal(number, self._handle)

    def __exit__(self, *exception: object) -> None:
        for number in self._taken:
            if (other := signal.signal(number, signal.default_int_handler)) != self._handle:
                signal.signal(number, other)  # a leaf has put in its own

    def _handle(self, number: int, frame: FrameType | None) -> None:
        again, self._pressed = self._pressed, True
        in_our_code = frame is not None and frame.f_code.co_filename.startswith(OUR_CODE)
        if again or not (in_our_code or currently_ki_protected()):
            raise KeyboardInterrupt
        self._defer(KeyboardInterrupt())
