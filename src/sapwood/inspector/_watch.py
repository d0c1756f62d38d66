"""The one agent that a viewer follows."""

from __future__ import annotations

import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from .._agents.agent import Agent, state_of
from .._agents.events import Event
from .._checks import as_text
from .._trees.position import Position, graft_of
from ..observe._interrupts import Explanation, Log
from ..observe._likeness import without_numbers
from ..observe._outline import attached_now, ending_of, last_endings, lineage, wait_text
from ..observe._values import clip, error_text, fields_of, preview
from ._drawings import Drawing
from ._keys import key_of
from ._roster import name_of

LEASE = 90.0  # real seconds; a tab in the background may ask only once a minute
_MOST_EVENTS = 1000
_MOST_INTERRUPTS = 8
_MOST_LINES = 60  # of fields, or of active paths


class Watch:
    """Traces the agent for as long as the viewer keeps asking. Events only go into a ring here."""

    def __init__(self, agent: Agent[Any], number: int) -> None:
        self.agent = agent
        self.number = number
        self._log = Log(_MOST_EVENTS)
        self._seen = 0
        self._ends = time.monotonic() + LEASE
        agent.observe(self)

    def __call__(self, event: Event) -> None:
        if self.expired:
            self.close()
        else:
            self._log.add(event)
            self._seen += 1

    @property
    def expired(self) -> bool:
        return time.monotonic() > self._ends

    def close(self) -> None:
        self.agent.unobserve(self)

    def attached(self) -> list[Position]:
        """The roots of the attached trees to draw."""
        events = self._log.events
        any_attached = any(graft_of(event.position) for event in events)
        return attached_now(self.agent.where(), last_endings(events) if any_attached else ())

    def report(self, drawing: Drawing, since: int) -> dict[str, object]:
        """The agent now, and its events after the first `since`."""
        self._ends = time.monotonic() + LEASE
        agent, events = self.agent, self._log.events
        dropped = self._seen - len(events)
        activities = agent.where()
        active = {above for each in activities for above in lineage(each.position)}
        return {
            "watch": self.number,
            "number": agent.number,
            "name": name_of(agent),
            "state": ending_of(agent) if agent.done else "paused" if agent.paused else "running",
            "done": agent.done,
            "error": None if agent.error is None else error_text(agent.error),
            "active": [key_of(position) for position in drawing.positions if position in active],
            "waits": [[clip(a.position.node.label, 60), wait_text(a)] for a in activities[:_MOST_LINES]],
            "fields": _fields(agent),
            "seen": self._seen,
            "gap": since < dropped,
            "events": [
                _event(event)
                for event in islice(events, min(max(0, since - dropped), len(events)), None)
                if event.position in drawing.indexes
                or (graft_of(event.position) and drawing.holds(event.position))
            ],
            "interrupts": [
                _interrupt(case.explanation()) for case in islice(reversed(self._log.cases), _MOST_INTERRUPTS)
            ],
        }


def _event(event: Event) -> list[object]:
    position = event.position
    told: list[object] = [event.time, key_of(position), event.kind.value]
    if graft_of(position) is None:
        return told
    # Its tree may have come and gone between two updates, and so be in no drawing.
    label = as_text(clip(position.node.label, 60))
    node = {
        "label": label,
        "lane": without_numbers(label),
        "place": key_of(position, loose=True),
        "childless": not position.children,
    }
    return [*told, node]


def _fields(agent: Agent[Any]) -> list[list[str]]:
    subject = agent.subject
    try:
        lines = _lines(fields_of(subject))
    except Exception as error:  # a mapping of the user's own may raise anything
        lines = [["fields", error_text(error)]]
    if not lines and subject is not None:
        lines = [["subject", preview(subject)]]
    if (storage := state_of(agent).storage) is not None and storage.lasting is not None:
        from ..xml import blackboard

        lines += _lines((f"{{{key}}}", value) for key, value in blackboard(agent).items())
    return lines


def _lines(fields: Iterable[tuple[str, object]]) -> list[list[str]]:
    lines = [[clip(name, 60), preview(value)] for name, value in islice(fields, _MOST_LINES + 1)]
    return lines if len(lines) <= _MOST_LINES else [*lines[:-1], ["…", "and more"]]


def _interrupt(explanation: Explanation) -> dict[str, object]:
    steps = explanation._steps(lambda position: clip(position.node.label, 80))
    return {"time": explanation.time, "steps": steps[:_MOST_LINES]}
