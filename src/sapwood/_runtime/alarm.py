"""What a scope does later."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from .checks import refuse_awaitable
from .timers import Timer

if TYPE_CHECKING:
    from .scope import Scope


class Alarm(Timer):
    """Calls `fn`, or else interrupts the scope: with the instant's timers or, if `late`, after all else."""

    __slots__ = ("_fn", "_late", "_scope")

    def __init__(self, scope: Scope, seconds: float, fn: Callable[[], object] | None, late: bool) -> None:
        self._scope: Scope | None = scope
        self._fn = fn
        self._late = late
        self.agent = agent = scope._agent
        if seconds:
            agent._loop.schedule(self, agent._loop.timers.ticks(seconds))
        else:
            self.expire()

    @property
    def _timer(self) -> Timer:
        return self

    def cancel(self) -> None:
        self._scope = self._fn = None
        Timer.cancel(self)

    def expire(self) -> None:
        assert self._scope is not None
        self.waiting = None
        if self._late:
            self.agent._loop.decide_late(self, self.agent._depth(self._scope._position))
        else:
            self.run()

    def run(self) -> None:
        scope, fn = self._scope, self._fn
        if scope is None:
            return
        agent = scope._agent
        if agent._pause is not None:
            agent._pause.hold(self)
        elif fn is None:
            scope._interrupt("timeout", scope._position)
        else:
            scope._detach(self)  # a block may set alarms for ever
            agent._loop.current = scope._fiber
            try:
                refuse_awaitable(scope._fiber.context.run(fn), fn)
            except BaseException as error:
                scope._crash(error)
