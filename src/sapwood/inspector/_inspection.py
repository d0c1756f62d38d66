"""Answers the page's questions about one world. Between questions it does no work."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence
from typing import Any

from .._agents.agent import Agent
from .._agents.scheduler import Scheduler
from .._trees.node import measure
from .._trees.position import Position
from . import _roster
from ._census import Census
from ._drawings import Drawing, Drawings
from ._question import BadQuestion, Question
from ._watch import Watch

CENSUS_INTERVAL = 0.15  # real seconds, so that more viewers cost no more sampling
_MOST_VIEWERS = 16
_TREES_LISTED = 20


class Inspection:
    """Its methods are called while no agent runs, and hold the world up, so each must be quick."""

    QUESTIONS = ("update", "tree", "search", "leave")

    def __init__(self, world: Scheduler) -> None:
        self._world = world
        self._census = Census()
        self._census_due = 0.0
        self._drawings = Drawings()
        self._watches: dict[str, Watch] = {}  # by viewer
        self._watch_numbers = itertools.count()

    def close(self) -> None:
        while self._watches:
            self._watches.popitem()[1].close()

    def update(self, question: Question) -> object:
        """All that one viewer shows: the world, the crowd on one tree, some rows, and one agent."""
        world = self._world
        statistics, agents = world.statistics(), world.agents
        if time.monotonic() >= self._census_due:
            self._census.take(agents, statistics.wakeups, world.paused)
            self._census_due = time.monotonic() + CENSUS_INTERVAL
        watch = self._watch(question.text("viewer"), question.index("agent"), agents)
        drawing = self._drawings.find(question.index("tree"))
        trees = self._census.trees()[:_TREES_LISTED]
        if watch is not None:
            drawing = self._drawings.of(Position.of(watch.agent.tree)).with_attached(watch.attached())
        elif drawing is not None or trees:
            drawing = self._drawings.of(trees[0][0] if drawing is None else drawing.root)
            stand_ins = self._census.stand_ins
            drawing = drawing.with_attached(stand_ins.roots(), stand_ins.labels())
        edition = "" if drawing is None else drawing.edition
        listed = [(self._drawings.of(root), count) for root, count in trees]
        rows = (_roster.find(agents, number) for number in question.indexes("rows"))
        return {
            "world": {
                "clock": time.monotonic(),
                "now": statistics.now,
                "agents": statistics.agents,
                "wakeups": statistics.wakeups,
                "lag": statistics.lag,
                "errors": statistics.errors,
                "paused": world.paused,
                "speed": world.speed,
            },
            "tree": None if drawing is None else drawing.number,
            "edition": edition,
            # By the time of another question, other trees might be attached.
            "drawing": drawing.as_json()
            if drawing and edition not in ("", question.text("edition"))
            else None,
            "crowd": {
                "trees": [{"id": each.number, "title": each.title, "count": count} for each, count in listed],
                "counts": {} if drawing is None else self._census.counts(drawing),
                "ends": {} if drawing is None else self._census.counts(drawing, innermost=True),
                "sampled": self._census.sampled,
                "exact": self._census.exact,
            },
            "rows": [_roster.row_of(agent) for agent in rows if agent is not None],
            "agent": None if watch is None or drawing is None else _report(watch, drawing, question),
        }

    def tree(self, question: Question) -> object:
        return self._drawings.get(question.index("tree")).as_json()

    def search(self, question: Question) -> object:
        inside = None
        if (node := question.key("node")) is not None:
            root = self._drawings.get(question.index("tree")).root
            if isinstance(node, int) and node >= measure(root.node)[1]:
                raise BadQuestion(f"this tree has no node {node}")
            inside = (root, node)
        start = question.index("start") or 0
        return _roster.search(self._world.agents, question.text("text"), inside, start)

    def leave(self, question: Question) -> object:
        self._watch(question.text("viewer"), None, ())
        return {}

    def _watch(self, viewer: str, number: int | None, agents: Sequence[Agent[Any]]) -> Watch | None:
        """Have this viewer follow that agent and no other. An agent that ends stays on view."""
        for other, watch in tuple(self._watches.items()):
            if watch.expired or (other == viewer and watch.agent.number != number):
                self._watches.pop(other).close()
        if viewer not in self._watches and number is not None and (agent := _roster.find(agents, number)):
            if len(self._watches) == _MOST_VIEWERS:
                self._watches.pop(next(iter(self._watches))).close()
            self._watches[viewer] = Watch(agent, next(self._watch_numbers))
        return self._watches.get(viewer)


def _report(watch: Watch, drawing: Drawing, question: Question) -> object:
    goes_on = question.index("watch") == watch.number and question.index("tree") == drawing.number
    return watch.report(drawing, (question.index("since") or 0) if goes_on else 0)
