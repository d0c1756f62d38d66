"""A watcher interrupts its scope when a condition, asked again on a signal or a timer, has turned."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._checks import holds
from .heard import Heard
from .links import Link
from .loop import local
from .process import Timer
from .scope import CLOSED, CancelScope
from .signals import BareSignal

ON, OFF = CLOSED, 1 << 29  # levels that are below that of every open scope, and of none

Signals = tuple[BareSignal[Any], ...]
REASONS = ("condition became false", "condition became true")


class Watcher(Link):
    """It hears while its level is below its scope's. It lives until the scope is released.

    It is its own link to its first signal, as most have only one.
    """

    __slots__ = (
        *(
            "argument",
            "condition",
            "find_signals",
            "fired",
            "heard",
            "jobs",
            "latched",
            "level",
            "more_links",
        ),
        *("payload", "period", "place", "process", "queued", "rank", "scope", "sender", "tag", "trips_on"),
    )

    def __init__(
        self,
        scope: CancelScope,
        condition: Callable[[Any], object],
        trips_on: bool,
        tag: Any,
        rank: float,
        place: int,
    ) -> None:
        self.scope = scope
        self.process = process = scope.fiber.process
        self.condition = condition
        self.argument = process.subject  # what the condition is asked about
        self.trips_on = trips_on
        self.tag = tag  # named as the cause
        self.rank, self.place = rank, place  # of a process's that one signal reaches, the lowest is first
        self.level = ON
        self.latched = False  # it trips only after it has seen the condition the other way
        self.signal = None
        self.more_links: tuple[Link, ...] = ()
        self.find_signals: Callable[[Any], Signals] | None = None  # if they may change; given the subject
        self.period = 0  # ticks between polls, or FRAME
        self.queued = 0  # the epoch of the scope for which a check is queued
        self.jobs = 0  # in the loop's queues; all but the last are left over from earlier entries
        self.fired: BareSignal[Any] | None = None  # the last signal that led to that check,
        self.payload: Any = None  # its payload,
        self.sender: object = None  # and the process that fired it
        self.heard: Heard | None = None  # those three for every signal, if the process is observed
        if isinstance(scope.watchers, tuple):
            scope.watchers = []
        scope.watchers.append(self)

    def arm(self) -> None:
        """For each entry of the scope. One that neither polls nor finds signals can do without."""
        if self.scope.aside is not None:
            self.scope.put_links_back()
        if self.find_signals is not None:
            self.listen_to(self.find_signals(self.process.subject))
        if self.period:
            Poll(self, self.period)

    @property
    def signals(self) -> Signals:
        return tuple(link.signal for link in (self, *self.more_links) if link.signal is not None)

    def listen_to(self, signals: Signals) -> None:
        if len(signals) == 1 and signals[0] is self.signal and not self.more_links:
            return
        if self.signal is not None:
            if self.scope.aside is not None:
                self.scope.put_links_back()
            for link in (self, *self.more_links):
                link.untie()
            self.more_links = ()
        if signals:
            self.tie(self, signals[0])
        if len(signals) > 1:
            self.more_links = tuple(Link() for _ in signals[1:])
            for link, signal in zip(self.more_links, signals[1:], strict=True):
                link.tie(self, signal)

    def release(self) -> None:
        self.level = OFF
        self.listen_to(())

    def notify(self, signal: BareSignal[Any] | None = None, payload: Any = None) -> None:
        """Have the condition checked at this instant, after the caller."""
        scope, caller, process = self.scope, local.loop, self.process
        if self.queued != scope.epoch:
            if self.level >= scope.level:
                return
            loop = process.loop
            queue = loop.ready if caller is loop.open_to else loop.open_inbox()  # `call_soon`, spelt out
            # Python raises Ctrl-C only at a call or a backward jump, so it cannot part these lines.
            self.queued, scope.busy = scope.epoch, True
            self.jobs += 1
            process.checks += 1
            queue.append(self.run_check)
        elif signal is None:
            return
        elif caller is not process.loop.open_to:
            process.loop.host.wake()
        self.fired, self.payload = signal, payload
        self.sender = None if caller is None else caller.current.process
        if process.observers and signal is not None:
            if self.heard is None or self.heard.epoch != scope.epoch:
                self.heard = Heard(scope.epoch)
            self.heard.add((signal, payload, self.sender))

    def check(self) -> None:
        """Ask the condition before a fiber resumes, in that fiber's context."""
        scope = self.scope
        if scope.interrupted or scope.level == CLOSED:
            return
        try:
            if holds(self.condition, self.argument) is not self.trips_on:
                self.latched = False
            elif self.latched:
                pass
            elif self.queued == scope.epoch:
                scope.put_links_back()
                scope.fiber.note_wake()
                trigger, self.heard = (self.fired, self.payload, self.sender, self.heard), None
                scope.interrupt(REASONS[self.trips_on], self.tag, trigger)
            else:  # no event led here, so a loop that was idle must still rest
                scope.interrupt(REASONS[self.trips_on], self.tag)
        except BaseException as error:
            scope.crash(error)

    def run_check(self) -> None:
        scope, process = self.scope, self.process
        if process.pause is not None:
            process.pause.hold(self.run_check)
            return
        process.checks -= 1
        self.jobs -= 1
        if self.jobs:
            return
        if scope.aside is not None:
            scope.put_links_back()
        if self.queued == scope.epoch and not scope.interrupted:
            process.loop.current = fiber = scope.fiber
            try:
                if fiber.context.run(holds, self.condition, self.argument) is not self.trips_on:
                    self.latched = False
                elif not self.latched:
                    if fiber.parent is None:
                        fiber.wakes += 1
                    else:
                        fiber.note_wake()
                    trigger = (self.fired, self.payload, self.sender, self.heard)
                    scope.interrupt(REASONS[self.trips_on], self.tag, trigger)
                if self.find_signals is not None and not scope.interrupted:
                    self.listen_to(fiber.context.run(self.find_signals, process.subject))
            except BaseException as error:
                scope.crash(error)
            self.heard = None  # what comes during an interrupt stays, as it may choose the next branch
        # Only now, so that a condition that writes what it watches does not call itself.
        self.queued, self.payload, self.sender = 0, None, None


class Poll(Timer):
    __slots__ = ("watcher",)

    def __init__(self, watcher: Watcher, ticks: int) -> None:
        self.watcher, self.process, scope = watcher, watcher.process, watcher.scope
        scope.timers = scope.timers or {}
        scope.timers[self], scope.busy = None, True
        self.process.loop.schedule(self, ticks)

    def expire(self) -> None:
        self.process.loop.schedule(self, self.watcher.period)
        self.watcher.notify()

    def cancel(self) -> None:
        super().cancel()
        del self.watcher
