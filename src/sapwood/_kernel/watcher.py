"""A watcher interrupts its scope when a condition, asked again on a signal or a timer, has turned."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .._checks import holds
from .fiber import NOBODY, Fiber
from .loop import local
from .process import Timer
from .scope import CancelScope, Trigger
from .signals import Signal, stop_listening, watch

Signals = tuple[Signal[Any], ...]
_REASONS = ("condition became false", "condition became true")


class Watcher:
    """It hears while it is `active` and its scope is open. It lives until the scope is released."""

    __slots__ = (
        *("active", "condition", "find_signals", "latched", "period", "process", "queued", "rank", "scope"),
        *("signals", "tag", "trigger", "trips_on"),
    )

    def __init__(
        self, scope: CancelScope, condition: Callable[[Any], object], trips_on: bool, tag: Any, rank: int
    ) -> None:
        self.scope = scope
        self.process = process = scope.fiber.process
        self.condition = condition
        self.trips_on = trips_on
        self.tag = tag  # named as the cause
        self.rank = process.number << 48 | rank  # of those that one signal reaches, the lowest is first
        self.active = False
        self.latched = False  # it trips only after it has seen the condition the other way
        self.signals: Signals = ()
        self.find_signals: Callable[[Any], Signals] | None = None  # if they may change; given the subject
        self.period = 0  # ticks between polls, or FRAME
        self.queued = 0  # the entry of the scope for which a check is queued
        self.trigger: Trigger | None = None  # of that check
        if isinstance(scope.watchers, tuple):
            scope.watchers = []
        scope.watchers.append(self)

    def arm(self) -> None:
        """For each entry of the scope. One that neither polls nor finds signals need only be `active`."""
        self.active = True
        if self.find_signals is not None:
            self.listen_to(self.find_signals(self.process.subject))
        if self.period:
            _Poll(self)

    def listen_to(self, signals: Signals) -> None:
        if signals != self.signals:
            for signal in self.signals:
                stop_listening(signal, self)
            for signal in signals:
                watch(signal, self)
            self.signals = signals

    def release(self) -> None:
        self.active = False
        self.listen_to(())

    def notify(self, signal: Signal[Any] | None = None, payload: Any = None) -> None:
        """Have the condition checked at this instant, after the caller."""
        scope, process, caller = self.scope, self.process, local.loop
        if not (self.active and scope.is_open):
            return
        if self.queued != scope.entries:
            job, loop = partial(self.check, scope.entries), process.loop
            if caller is loop and loop.inside:  # `call_soon`, spelt out
                loop.ready.append(job)
            else:
                loop.call_soon(job)
            self.queued, self.trigger = scope.entries, None
            process.checks += 1
        if signal is not None:
            sender = None if caller is None or caller.current is NOBODY else caller.current.process
            self.trigger = (signal, payload, sender)

    def check(self, entry: int = 0) -> None:
        """Ask the condition: as the job that was queued for that entry, or else before a fiber resumes."""
        scope, process = self.scope, self.process
        if entry:
            if process.pause is not None:
                process.pause.hold(partial(self.check, entry))
                return
            process.checks -= 1
            if entry != scope.entries:
                return
        if scope.is_open and not scope.interrupted:
            try:
                if entry:
                    process.loop.current = scope.fiber
                    truth = scope.fiber.context.run(holds, self.condition, process.subject)
                else:
                    truth = holds(self.condition, process.subject)
                if truth is self.trips_on and not self.latched:
                    if self.queued == scope.entries:  # else no event led here, and the fiber was idle
                        fiber: Fiber | None = scope.fiber
                        while fiber is not None:
                            fiber.wakes += 1
                            fiber = fiber.parent
                    scope.interrupt(_REASONS[truth], self.tag, self.trigger)
                else:
                    self.latched = self.latched and truth is self.trips_on
                    if entry and self.find_signals is not None:
                        self.listen_to(scope.fiber.context.run(self.find_signals, process.subject))
            except BaseException as error:
                scope.crash(error)
        if entry:  # only now, so that a condition that writes what it watches does not call itself
            self.queued, self.trigger = 0, None


class _Poll(Timer):
    __slots__ = ("_watcher",)

    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self.process, scope = watcher, watcher.process, watcher.scope
        scope.timers = scope.timers or {}
        scope.timers[self] = None
        self.process.loop.schedule(self, watcher.period)

    def expire(self) -> None:
        self.process.loop.schedule(self, self._watcher.period)
        self._watcher.notify()

    def cancel(self) -> None:
        super().cancel()
        del self._watcher
