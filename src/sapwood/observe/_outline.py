"""What every picture shows of a tree: one row for each position, with its live state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, TypeAlias

import attrs

from .._agents.agent import Agent
from .._agents.events import Event, EventKind
from .._checks import as_text, brief
from .._diagnostics.where import Activity
from .._trees.node import Node
from .._trees.position import Position
from ._history import History

Drawable: TypeAlias = Node[Any] | Agent[Any]

RUNNING = "running"


@attrs.frozen
class Look:
    mark: str  # so that a state can be told without its colour
    fill: str
    line: str


IDLE = Look("", "#f6f7f4", "#9aa39a")
LOOKS = {
    RUNNING: Look("▶", "#dcecff", "#1f6fd0"),
    "success": Look("✓", "#def5e0", "#27843b"),
    "failure": Look("✗", "#fde4e1", "#c43d2f"),
    "interrupt": Look("↯", "#fff0cf", "#a86a00"),
    "error": Look("!", "#f5defa", "#9b2fb5"),
}


@attrs.frozen
class Row:
    position: Position
    state: str | None = None  # a key of LOOKS
    note: str = ""

    @property
    def kind(self) -> str:
        return as_text(type(self.position.node).__name__)

    @property
    def label(self) -> str:
        return as_text(self.position.node.label)

    @property
    def title(self) -> str:
        """As in `print(tree)`: the label, after the class unless it says that already."""
        kind, label = self.kind, self.label
        return label if label.partition("(")[0] == kind else f"{kind} {label}"

    @property
    def status(self) -> str:
        return "" if self.state is None else f"{LOOKS[self.state].mark} {self.note or self.state}"


def outline(source: Drawable, history: History | None) -> list[Row]:
    """The rows, parents before their children."""
    if history is not None and not (isinstance(history, History) and isinstance(source, Agent)):
        raise TypeError(f"history= takes a History, with an agent to draw; got {brief(history)}")
    if isinstance(source, Node):
        return [Row(position) for position in Position.of(source)]
    if not isinstance(source, Agent):
        raise TypeError(f"a picture needs a tree or an agent; got {brief(source)}")
    root = Position.of(source.tree)
    states = {} if history is None else _last_endings(history.events(source))
    if source.done:
        states[root] = ending_of(source)
    waits: defaultdict[Position, list[str]] = defaultdict(list)
    for activity in source.where():
        waits[activity.position].append(wait_text(activity))
        states.update(dict.fromkeys(lineage(activity.position), RUNNING))
    return [Row(position, states.get(position), ", ".join(waits.get(position, ()))) for position in root]


def lineage(position: Position | None) -> Iterable[Position]:
    """The position and those above it, from the inside out."""
    while position is not None:
        yield position
        position = position.parent


def ending_of(agent: Agent[Any]) -> str:
    if agent.error is not None:
        return "error"
    return "interrupt" if agent.status is None else agent.status.name.lower()


def wait_text(activity: Activity) -> str:
    until = "" if activity.until is None else f" until {activity.until:.10g} s"
    return f"waiting for {as_text(activity.waiting_for)}{until}"


def _last_endings(events: Iterable[Event]) -> dict[Position, str]:
    """How each node ended, unless a node above it has started again since."""
    started: dict[Position, int] = {}
    ended: dict[Position, tuple[int, str]] = {}
    for order, event in enumerate(events):
        if event.kind is EventKind.START:
            started[event.position] = order
        else:
            ended[event.position] = (order, event.kind.value)
    return {
        position: state
        for position, (order, state) in ended.items()
        if all(started.get(above, -1) < order for above in lineage(position))
    }
