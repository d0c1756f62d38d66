"""The one agent that a viewer follows."""

from __future__ import annotations

import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from .._agents.agent import Agent, state_of
from .._agents.events import Event
from ..observe._interrupts import Explanation, Log
from ..observe._outline import ending_of, wait_text
from ..observe._values import clip, error_text, fields_of, preview
from ._drawings import Drawing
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

    def report(self, drawing: Drawing, since: int) -> dict[str, object]:
        """The agent now, and its events after the first `since`."""
        self._ends = time.monotonic() + LEASE
        agent, events = self.agent, self._log.events
        dropped = self._seen - len(events)
        activities = agent.where()
        return {
            "watch": self.number,
            "number": agent.number,
            "name": name_of(agent),
            "state": ending_of(agent) if agent.done else "paused" if agent.paused else "running",
            "done": agent.done,
            "error": None if agent.error is None else error_text(agent.error),
            "active": sorted({index for each in activities for index in drawing.path_to(each.position)}),
            "waits": [[clip(a.position.node.label, 60), wait_text(a)] for a in activities[:_MOST_LINES]],
            "fields": _fields(agent),
            "seen": self._seen,
            "gap": since < dropped,
            "events": [
                [event.time, drawing.indexes[event.position], event.kind.value]
                for event in islice(events, min(max(0, since - dropped), len(events)), None)
                if event.position in drawing.indexes
            ],
            "interrupts": [
                _interrupt(case.explanation()) for case in islice(reversed(self._log.cases), _MOST_INTERRUPTS)
            ],
        }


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
