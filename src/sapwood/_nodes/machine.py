"""The node that runs a state machine."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any, final

import attrs

from .._runtime.checks import brief, holds, refuse_awaitable
from .._runtime.context import Context
from .._runtime.node import Node, S
from .._runtime.scope import Scope
from .._runtime.signals import Signal
from .._runtime.status import Status
from .._runtime.watch import signals_of
from .brake import Brake
from .fields import amount_for
from .states import State, Transition, key_text


@final
@attrs.frozen(init=False)
class StateMachine(Node[S]):
    """Starts in its first State. A Transition given here, beside the states, leads out of any of them.

    The key of the present state is written to the subject's attribute `field`, for guards to watch.
    """

    states: tuple[State[S], ...]
    transitions: tuple[Transition[S], ...] = attrs.field(repr=False)
    field: str | None = attrs.field(default=None, kw_only=True)

    def __init__(
        self, *parts: State[S] | Transition[S], field: str | None = None, name: str | None = None
    ) -> None:
        for part in parts:
            if not isinstance(part, State | Transition):
                raise TypeError(
                    f"StateMachine takes States and Transitions, not {brief(part)}; "
                    'a tree goes into a state: State("name", tree=...)'
                )
        if field is not None and not isinstance(field, str):
            raise TypeError(f'field= must be the name of an attribute, such as "state"; got {brief(field)}')
        states = tuple(part for part in parts if isinstance(part, State))
        transitions = tuple(part for part in parts if isinstance(part, Transition))
        _check_wiring(states, transitions)
        self.__attrs_init__(states, transitions, field=field, name=name)

    async def run(self, ctx: Context[S]) -> Status:
        subject, state = ctx.subject, self.states[0]
        if (
            self.field is not None
            and not hasattr(subject, "__dict__")
            and not hasattr(type(subject), self.field)
        ):
            raise TypeError(
                f"StateMachine(field={self.field!r}) needs that field on {type(subject).__name__}: "
                f'declare it as `{self.field}: str = sapwood.watched("")`'
            )
        brake = Brake(ctx, len(self.states))
        with contextlib.closing(_Switch(self, subject)) as switch:
            while True:
                if self.field is not None:
                    setattr(subject, self.field, state.key)
                _call_hook(state.enter, subject)
                try:
                    switch.enter(state)
                    if switch.target is None:
                        with ctx.scope() as scope:
                            switch.arm(scope)
                            status = await ctx.run(state)
                        if switch.target is None:
                            if state.result is not None:
                                return status
                            switch.target = next(way.to for way in state.transitions if way.on is status)
                    await brake.apply()
                finally:
                    _call_hook(state.exit, subject)
                ctx.checkpoint()
                state = next(other for other in self.states if other.key == switch.target)


def _call_hook(hook: Callable[[Any], object] | None, subject: Any) -> None:
    if hook is not None:
        refuse_awaitable(hook(subject), hook)


class _Switch:
    """Picks the next state, for one run of a machine.

    Events are queued for as long as the machine runs, so that none is lost while it changes state.
    """

    def __init__(self, machine: StateMachine[Any], subject: Any) -> None:
        self.target: str | Enum | None = None
        self._machine = machine
        self._subject = subject
        self._ways: list[Transition[Any]] = []
        self._events: list[Signal[Any]] = []
        every_way = [*machine.transitions, *(way for state in machine.states for way in state.transitions)]
        self._triggers = {id(w): signals_of(w.on, subject) for w in every_way if w.on and type(w.on) is tuple}
        self._signals = tuple(dict.fromkeys(s for signals in self._triggers.values() for s in signals))
        self._unsubscribe = [s.subscribe(partial(_note, self._events, s)) for s in self._signals]

    def close(self) -> None:
        for unsubscribe in self._unsubscribe:
            unsubscribe()

    def enter(self, state: State[Any]) -> None:
        """Find the ways out of `state`, and take one that is open already."""
        # Only an event leads from anywhere into the present state again, and nothing out of a last state.
        shared = () if state.result is not None else self._machine.transitions
        self._ways = [way for way in shared if way.on or way.to != state.key]
        self._ways += [way for way in state.transitions if not isinstance(way.on, Status)]
        self.target = None
        if not any(self._take(way, self._subject) for way in self._ways if not way.on and way.after is None):
            self._take_event(self._subject)

    def arm(self, scope: Scope) -> None:
        if self._signals:
            scope.interrupt_when(self._take_event, watch=self._signals)
        for way in self._ways:
            if way.after is not None:
                seconds = amount_for(self._subject, way.after, "Transition's `after`")
                scope.call_after(seconds, partial(self._time_is_up, way, scope))
            elif not way.on:
                self._watch(way, scope)

    def _watch(self, way: Transition[Any], scope: Scope) -> None:
        scope.interrupt_when(partial(self._take, way), watch=way.watch, every=way.every)

    def _time_is_up(self, way: Transition[Any], scope: Scope) -> None:
        if scope.interrupted:
            return
        if self._take(way, self._subject):
            scope.interrupt()
        else:
            self._watch(way, scope)

    def _take(self, way: Transition[Any], subject: Any) -> bool:
        if way.when is not None and not holds(way.when, subject):
            return False
        self.target = way.to
        return True

    def _take_event(self, subject: Any) -> bool:
        while self._events:
            signal = self._events.pop(0)
            if any(
                way.on and signal in self._triggers[id(way)] and self._take(way, subject)
                for way in self._ways
            ):
                return True
        return False


def _note(events: list[Signal[Any]], signal: Signal[Any], payload: object) -> None:
    events.append(signal)


def _check_wiring(states: tuple[State[Any], ...], shared: tuple[Transition[Any], ...]) -> None:
    if not states:
        raise ValueError('a StateMachine needs at least one state: StateMachine(State("idle"))')
    keys = [state.key for state in states]
    for key in keys:
        if keys.count(key) > 1:
            raise ValueError(f"two states are called {key_text(key)!r}: rename one")
    for way in shared:
        if isinstance(way.on, Status):
            raise ValueError(f"the Transition on {way.on!r} follows a tree's result: move it into that State")
    for way in (*shared, *(way for state in states for way in state.transitions)):
        if way.to not in keys:
            known = {key_text(key): key for key in keys}
            close = difflib.get_close_matches(key_text(way.to), known, 1)
            fix = (
                f"did you mean {known[close[0]]!r}?"
                if close
                else f"the states are {', '.join(map(repr, keys))}"
            )
            raise ValueError(f"a Transition leads to {way.to!r}, which is not a state; {fix}")
