"""Finds agents in the crowd. Lists of agents are in the order of their numbers."""

from __future__ import annotations

import bisect
import time
from collections.abc import Sequence
from typing import Any

from .._agents.agent import Agent
from .._checks import as_text
from .._trees.position import Position, lineage
from ..observe._values import clip
from ._keys import Key, key_of

PAGE = 50
_LONGEST_SEARCH = 0.005  # real seconds; a search then gives what it has, and where to go on


def _number(agent: Agent[Any]) -> int:
    return agent.number or 0


def find(agents: Sequence[Agent[Any]], number: int) -> Agent[Any] | None:
    index = bisect.bisect_left(agents, number, key=_number)
    return agents[index] if index < len(agents) and agents[index].number == number else None


def name_of(agent: Agent[Any]) -> str:
    return as_text(clip(agent.name, 80))


def row_of(agent: Agent[Any]) -> dict[str, object]:
    labels = (as_text(clip(activity.position.node.label, 40)) for activity in agent.where()[:3])
    return {"number": agent.number, "name": name_of(agent), "doing": " + ".join(labels)}


def search(
    agents: Sequence[Agent[Any]], text: str, inside: tuple[Position, Key] | None, start: int
) -> dict[str, object]:
    """One page of those, from number `start` on, whose name holds `text` and who are `inside` a node.

    That node is given by the root of its tree and its loose key.
    """
    text, rows = text.casefold(), list[dict[str, object]]()
    deadline = time.perf_counter() + _LONGEST_SEARCH
    for index in range(bisect.bisect_left(agents, start, key=_number), len(agents)):
        agent = agents[index]
        if len(rows) == PAGE or time.perf_counter() > deadline:
            return {"rows": rows, "next": agent.number}
        if text in agent.name.casefold() and not agent.done and (inside is None or _is_in(agent, *inside)):
            rows.append(row_of(agent))
    return {"rows": rows, "next": None}


def _is_in(agent: Agent[Any], root: Position, key: Key) -> bool:
    paths = (lineage(activity.position) for activity in agent.where())
    return any(key_of(above, loose=True) == key for path in paths if path[0] is root for above in path)
