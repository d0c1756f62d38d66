"""Keeps Ctrl-C from landing in the middle of the loop's bookkeeping, as trio does for its own."""

import _signal  # type: ignore[import-not-found]
import inspect
from collections.abc import Callable
from pathlib import Path
from signal import SIGINT, SIGTERM, default_int_handler
from types import FrameType

from trio.lowlevel import currently_ki_protected, disable_ki_protection, enable_ki_protection

from .. import _checks
from .._agents import context, groups, mailbox, slots, waits, walk
from .._kernel import fiber, loop, nursery, process, scope, signals, watcher

_PACKAGE = Path(_checks.__file__).parent
_ROOMS = ("_kernel", "_agents", "_nodes", "_compiler", "_diagnostics", "_hosts", "_checks.py")
OUR_CODE = (*(str(_PACKAGE / room) for room in _ROOMS), "<sapwood tree>")

_BOOKKEEPERS = (
    *(loop.RunLoop, fiber.Fiber, scope.CancelScope, scope.Alarm, nursery.Nursery, process.Pause),
    *(watcher.Watcher, signals.BareSignal, context.Scope, groups.Group, waits.Shield),
    *(mailbox.Mailbox, slots.Slots),
)

_NUMBERS = (int(SIGINT), int(SIGTERM))
# Those of `signal` try to make an enum of each handler, which takes ten times as long as the rest.
_get_handler, _set_handler = _signal.getsignal, _signal.signal


def mark_for_trio(*others: type) -> None:
    """Trio looks for the innermost marked frame. The rooms below do not know trio, so we mark for them."""
    for kind in (*_BOOKKEEPERS, *others):
        for function in vars(kind).values():
            if inspect.isfunction(function):
                enable_ki_protection(function)
    for entry in (_checks.call_user, _checks.call_plain, _checks.holds, walk.walk):
        disable_ki_protection(entry)


class DeferredCtrlC:
    """In a leaf, and on a second press, it is raised on the spot.

    Otherwise `defer` gets it or, without that, it is raised at the end of the block.
    """

    __slots__ = ("_defer", "_held", "_pressed", "_taken")

    def __init__(self, defer: Callable[[BaseException], None] | None = None) -> None:
        self._defer = defer
        self._pressed = self._held = False
        self._taken: tuple[int, ...] = ()

    def __enter__(self) -> None:
        try:
            for number in _NUMBERS:
                if _get_handler(number) is default_int_handler:
                    self._taken += (number,)
                    _set_handler(number, self._handle)
        except ValueError:  # this is not the main thread, where alone handlers run
            self._taken = ()
        except BaseException:  # by the handler that was yet to be replaced
            self.__exit__()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            self._put_handlers_back()
        except BaseException:  # by the one that is back already
            self._put_handlers_back()
            raise
        if self._held:
            raise KeyboardInterrupt

    def _put_handlers_back(self) -> None:
        for number in self._taken:
            if _get_handler(number) == self._handle:  # or a leaf has put in its own
                _set_handler(number, default_int_handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        again, self._pressed = self._pressed, True
        in_our_code = frame is not None and frame.f_code.co_filename.startswith(OUR_CODE)
        if again or not (in_our_code or currently_ki_protected()):
            self._held = False
            raise KeyboardInterrupt
        if self._defer is None:
            self._held = True
        else:
            self._defer(KeyboardInterrupt())
