"""A condition that is checked again when something may have changed it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from .checks import brief, check_plain_function, check_positive, function_name, holds
from .fiber import NOBODY
from .fields import changed
from .local import local
from .signals import Signal
from .timers import FRAME, Timer

if TYPE_CHECKING:
    from .position import Position
    from .scope import Scope

Source: TypeAlias = str | Signal[Any] | Callable[[Any], Signal[Any] | Iterable[Signal[Any]]]
Sources: TypeAlias = Source | Iterable[Source]


def as_sources(watch: Sources) -> tuple[Source, ...]:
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


class Watch:
    """Interrupts its scope once `condition(subject)` has the truth `trips_on`."""

    __slots__ = (
        "_by",
        "_condition",
        "_period",
        "_queued",
        "_scope",
        "_signals",
        "_timer",
        "_trigger",
        "_trips_on",
    )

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
        self._queued = False
        self._trigger: tuple[Signal[Any], Any, str | None] | None = None
        self._timer: Timer | None = None
        self._signals = signals_of(sources, agent._subject) if sources else ()
        if every is not None or not sources:
            self._period = (
                FRAME if every is None else agent._loop.timers.ticks(check_positive(every, "every="))
            )
            self._timer = Timer(agent, self._period, self._poll)
        for signal in self._signals:
            signal._listeners[self] = None

    def cancel(self) -> None:
        for signal in self._signals:
            signal._listeners.pop(self, None)
        if self._timer is not None:
            self._timer.cancel()

    def notify(self, signal: Signal[Any], payload: Any) -> None:
        self.recheck()
        if self._scope._agent._observers:
            loop = local.loop
            writer = None if loop is None or loop.current is NOBODY else loop.current.agent.name
            self._trigger = (signal, payload, writer)

    def recheck(self) -> None:
        """Have the condition checked at this instant, after the caller."""
        if not self._queued:
            self._scope._agent._loop.post(self)
            self._queued = True

    def _poll(self) -> None:
        assert self._timer is not None
        self._scope._agent._loop.schedule(self._timer, self._period)
        self.recheck()

    def run(self) -> None:
        scope = self._scope
        if not scope._open:
            return
        agent = scope._agent
        if agent._pause is not None:
            agent._pause.hold(self)
            return
        self._queued = False
        agent._loop.current = fiber = scope._fiber
        fiber.context.run(self.check)

    def check(self) -> None:
        scope = self._scope
        if scope.interrupted or not scope._open:
            return
        try:
            tripped = holds(self._condition, scope._agent._subject) is self._trips_on
        except BaseException as error:
            scope._crash(error)
            return
        if tripped:
            scope._fiber.note_wake()
            reason = "condition became true" if self._trips_on else "condition became false"
            scope._interrupt(reason, self._by, self._trigger)
        self._trigger = None
