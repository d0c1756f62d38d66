"""Gathers the events of one agent into explanations of its interrupts."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice, takewhile
from typing import final

import attrs

from .._agents.events import Cause, Event, EventKind
from .._agents.fields import field_of
from .._agents.groups import Branch
from .._checks import as_text
from .._trees.position import Position, lineage
from ._values import preview


@final
@attrs.frozen
class Explanation:
    """One interrupt: its cause, what it ended, and what began in its place."""

    cause: Cause
    ended: tuple[Event, ...]  # in the order of ending, so the innermost node is first
    began: tuple[Event, ...]  # from the top of the new branch to its leaf; empty if none has begun
    _triggers: tuple[str, ...] = attrs.field(repr=False)  # as they were then: a value may have changed since
    _checked: tuple[Event, ...] = attrs.field(default=(), repr=False)  # the leaves whose results decided it

    @property
    def time(self) -> float:
        """When the first node ended, which is after its cleanup."""
        return self.ended[0].time

    def __str__(self) -> str:
        first = self.ended[0]
        heading = (
            f"{as_text(first.agent.name)}: {as_text(first.position.node.label)} "
            f"was interrupted at {self.time:.10g} s"
        )
        steps = self._steps(lambda position: position.path)
        return "\n".join([heading, *(f"  {word:<8}{text}" for word, text in steps)])

    def _steps(self, name: Callable[[Position], str]) -> list[tuple[str, str]]:
        cause = self.cause
        steps = [("trigger" if number == 0 else "or", text) for number, text in enumerate(self._triggers)]
        steps += [("checked", f"{name(event.position)}: {event.kind.value}") for event in self._checked]
        steps.append(
            ("cause", cause.reason + ("" if cause.position is None else f" at {name(cause.position)}"))
        )
        parents = {event.position.parent for event in self.ended}
        leaves = [("ended", event) for event in self.ended if event.position not in parents]
        leaves += [("began", event) for event in self.began[-1:]]
        steps += [(word, f"{name(event.position)} at {event.time:.10g} s") for word, event in leaves]
        return [(word, as_text(text)) for word, text in steps]


def trigger_texts(cause: Cause) -> tuple[str, ...]:
    """The writes and signals that came before the check. Which of several it was is not known."""
    texts = []
    for each in (*cause.earlier, cause):
        if each.signal is not None:
            has_value = each.payload is not None or field_of(each.signal) is not None
            value = f" = {preview(each.payload)}" if has_value else ""
            sender = "" if each.sender is None else f", from {each.sender}"
            texts.append(as_text(f"{each.signal.name or 'a signal'}{value}{sender}"))
    return tuple(dict.fromkeys(texts))


class Case:
    """An interrupt whose consequences may still be unfolding."""

    __slots__ = (
        "_above",
        "_began",
        "_began_first",
        "_branches",
        "_cause",
        "_checked",
        "_ended",
        "_gave_way",
        "_old_child",
        "_triggers",
    )

    def __init__(self, first: Event, cause: Cause, before: Iterable[Event]) -> None:
        """`before` has the events that came before `first`, the latest first."""
        self._cause = cause
        self._triggers = trigger_texts(cause)
        self._ended = {first.position: first}
        self._began: list[Event] = []
        self._gave_way = False  # the branch that began failed at once, so the next one counts
        # What comes next is a child of the node that owns the decision, or of one above it. Cleanup
        # trees and parallel branches start nodes too, but never there.
        deciding = () if cause.position is None else lineage(cause.position)
        self._above: set[Position | None] = {None, *set(deciding) & set(lineage(first.position)[:-1])}
        # If tracing began midway, that child may start unseen. The branch then tells what follows on.
        self._old_child = lineage(first.position)[len(self._above) - 1]
        self._branches: list[Branch | None] = [first.branch]
        while (branch := self._branches[-1]) is not None:
            self._branches.append(branch.parent)
        self._checked: list[Event] = []
        self._look_back(first, before)
        self._began_first = bool(self._began)

    def _look_back(self, first: Event, before: Iterable[Event]) -> None:
        """XML's reactive nodes run their other children first, and halt the old one only then."""
        decider = self._cause.position
        if (
            decider is None
            or decider is not self._old_child.parent
            or not getattr(decider.node, "reacts", False)
        ):
            return
        tick = [
            *takewhile(
                lambda event: event.time == first.time and decider in lineage(event.position)[:-1], before
            )
        ]
        others = [event for event in reversed(tick) if self._old_child not in lineage(event.position)]
        results = {event.position: event for event in others if not event.position.children}
        self._checked = [event for event in results.values() if event.kind is not EventKind.START]
        starts = {event.position: event for event in others}
        self._began = [event for event in starts.values() if event.kind is EventKind.START]

    def explanation(self) -> Explanation:
        return Explanation(
            self._cause, tuple(self._ended.values()), tuple(self._began), self._triggers, tuple(self._checked)
        )

    def absorb(self, event: Event, cause: Cause) -> bool:
        """Take in an interrupted node, if this is what interrupted it."""
        same = cause.reason == self._cause.reason and cause.position is self._cause.position
        has_gone_on = self._began and not self._began_first
        if not same or has_gone_on or event.position in self._ended:
            return False
        self._ended[event.position] = event
        return True

    def follow(self, event: Event) -> bool:
        """Look for the branch that begins. False once there is no more to learn."""
        began, position = self._began, event.position
        if began and event.time > began[0].time:
            return False
        if event.kind is not EventKind.START:
            if began and position is began[0].position:
                self._gave_way = event.kind is EventKind.FAILURE
                return self._gave_way
        elif not began or self._gave_way:
            if position.parent in self._above or self._follows_on(event):
                self._began, self._gave_way = [event], False
            elif position in self._ended:  # a node of the user's own started it again
                return False
        else:
            level = position.depth - began[0].position.depth
            if 0 < level <= len(began) and position.parent is began[level - 1].position:
                began[level:] = [event]
        return True

    def _follows_on(self, start: Event) -> bool:
        return start.branch in self._branches and self._old_child not in lineage(start.position)


class Log:
    """The last events and the last interrupts of one agent."""

    __slots__ = ("_unfolding", "cases", "events")

    def __init__(self, limit: int) -> None:
        self.events: deque[Event] = deque(maxlen=limit)
        self.cases: deque[Case] = deque(maxlen=limit)
        self._unfolding: list[Case] = []

    def add(self, event: Event) -> None:
        self.events.append(event)
        if self._unfolding:
            self._unfolding = [case for case in self._unfolding if case.follow(event)]
        if (cause := event.cause) is not None and not any(c.absorb(event, cause) for c in self._unfolding):
            case = Case(event, cause, islice(reversed(self.events), 1, None))
            self.cases.append(case)
            self._unfolding = [*self._unfolding[-(self.cases.maxlen or 0) :], case]
