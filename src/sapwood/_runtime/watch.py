"""A condition that is checked again when something may have changed it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from .checks import brief, check_plain_function, check_positive, function_name, truth_of
from .fiber import NOBODY
from .fields import changed
from .local import local
from .signals import Signal
from .timers import FRAME, Timer

if TYPE_CHECKING:
    from .position import Position
    from .scope import Scope

Watchable: TypeAlias = str | Signal[Any] | Callable[[Any], Signal[Any] | Iterable[Signal[Any]]]
Sources: TypeAlias = Watchable | Iterable[Watchable]


def as_sources(watch: Sources) -> tuple[Watchable, ...]:
    several = isinstance(watch, Iterable) and not isinstance(watch, str)
    sources: tuple[Any, ...] = tuple(watch) if several else (watch,)  # type: ignore[arg-type]
    for source in sources:
        if not isinstance(source, str | Signal):
            if not callable(source):
                raise TypeError(
                    "watch= takes names of watched() fields, Signals, "
                    f"or functions of the subject that give Signals; got {brief(source)}"
                )
            check_plain_function(source, "a function in watch=")
    return sources


def signals_of(sources: Sources, subject: Any) -> list[Signal[Any]]:
    signals: list[Signal[Any]] = []
    for source in sources if type(sources) is tuple else as_sources(sources):
        if isinstance(source, str):
            signals.append(changed(subject, source))
        elif isinstance(source, Signal):
            signals.append(source)
        else:
            given = source(subject)
            found: list[Any] = list(given) if isinstance(given, Iterable) else [given]
            if isinstance(given, str) or not all(isinstance(signal, Signal) for signal in found):
                raise TypeError(
                    f"{function_name(source)} in watch= must give Signals, "
                    f'such as changed(squad, "alarm"); it gave {brief(given)}'
                )
            signals += found
    return signals


def is_steady(sources: tuple[Watchable, ...], every: float | None) -> bool:
    """Whether a guard listens to the same signals on every entry, and to nothing else."""
    return every is None and bool(sources) and all(isinstance(source, str | Signal) for source in sources)


class Watch:
    """Interrupts its scope once `condition(subject)` has the truth `trips_on`.

    It listens only while the scope is open, and at a level above its own.
    """

    __slots__ = ("_by", "_condition", "_level", "_queued", "_scope", "_signals", "_timer", "_trips_on")

    def __init__(
        self,
        scope: Scope,
        condition: Callable[[Any], object],
        trips_on: bool,
        sources: Sources,
        every: float | None,
        by: Position,
    ) -> None:
        agent = scope._agent
        self._scope = scope
        self._condition = condition
        self._trips_on = trips_on
        self._by = by
        self._level = -1
        self._queued: _Check | None = None
        self._timer: _Poll | None = None
        self._signals = signals = signals_of(sources, agent._subject) if sources else ()
        if every is not None:
            self._timer = _Poll(self, agent._loop.timers.ticks(check_positive(every, "every=")))
        elif not sources:
            self._timer = _Poll(self, FRAME)
        for signal in signals:
            signal._watches[self] = None

    def cancel(self) -> None:
        for signal in self._signals:
            signal._watches.pop(self, None)
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def notify(self, signal: Signal[Any], payload: Any) -> None:
        self.recheck()
        if self._scope._agent._observers and self._queued is not None:
            loop = local.loop
            writer = None if loop is None or loop.current is NOBODY else loop.current.agent.name
            self._queued.trigger = (signal, payload, writer)

    def recheck(self) -> None:
        """Have the condition checked at this instant, after the caller."""
        scope = self._scope
        if self._queued is None and scope._open:
            check = _Check()
            check.watch, check.trigger = self, None
            scope._agent._loop.post(check)
            self._queued = check
            scope._attached += (check,)

    def has_tripped(self, subject: Any) -> bool:
        value = self._condition(subject)
        if value is not True and value is not False:
            value = truth_of(value, self._condition)
        return value is self._trips_on

    def check(self) -> None:
        scope = self._scope
        if scope.interrupted or not scope._open:
            return
        try:
            tripped = self.has_tripped(scope._agent._subject)
        except BaseException as error:
            scope._crash(error)
            return
        if tripped:
            scope._fiber.note_wake()
            reason = "condition became true" if self._trips_on else "condition became false"
            scope._interrupt(reason, self._by, self._queued and self._queued.trigger)


class _Check:
    """A check that is queued. It hangs on the scope, so that it lapses when the block ends."""

    __slots__ = ("trigger", "watch")
    trigger: tuple[Signal[Any], Any, str | None] | None
    watch: Watch | None
    _timer = None

    def cancel(self) -> None:
        if self.watch is not None:
            self.watch._queued = None
            self.watch = None

    def run(self) -> None:
        watch = self.watch
        if watch is None:
            return
        scope = watch._scope
        agent = scope._agent
        if agent._pause is not None:
            agent._pause.hold(self)
            return
        agent._loop.current = fiber = scope._fiber
        fiber.context.run(watch.check)
        self.cancel()
        scope._detach(self)


class _Poll(Timer):
    __slots__ = ("_period", "_watch")

    def __init__(self, watch: Watch, period: int) -> None:
        self._watch = watch
        self._period = period
        self.agent = watch._scope._agent
        self.agent._loop.schedule(self, period)

    def expire(self) -> None:
        self.agent._loop.schedule(self, self._period)
        self._watch.recheck()

    def cancel(self) -> None:
        super().cancel()
        del self._watch
