"""What no event tells of an agent, and so is known only as of an update."""

from __future__ import annotations

from typing import Any

from .._agents.agent import Agent
from .._checks import as_text
from ..observe._outline import lineage
from ..observe._stuck import Wait, waits_of
from ..observe._values import clip, error_text
from . import _belongings
from ._belongings import MOST_LINES
from ._drawings import Drawing
from ._keys import key_of

_OF_THE_BRANCH = ("since", "code", "slot", "mailbox")  # other lines of a wait tell of the nodes above it


def reading_of(agent: Agent[Any], drawing: Drawing) -> dict[str, object]:
    waits = waits_of(agent)[:MOST_LINES]
    active = dict.fromkeys(above for wait in waits for above in lineage(wait.position))
    values = {position: text for wait in waits for position, text in wait.values.items()}
    failure = agent.last_failure
    return {
        "active": [key_of(position) for position in drawing.positions if position in active],
        "waits": list(map(_wait, waits, [None, *waits])),
        "values": [[key_of(at), text] for at, text in values.items() if at in drawing.indexes],
        "failure": None if failure is None else error_text(failure),
        "shared": _belongings.shared(agent, active),
        "fields": _belongings.fields(agent),
    }


def _wait(wait: Wait, before: Wait | None) -> dict[str, object]:
    """The panel is narrow. The picture has the path, and what is above two branches need be told once."""
    position, lines = wait.position, wait.lines
    above = [line for line in lines if line[0] not in _OF_THE_BRANCH]
    if before is not None and above[1:] and above == before.lines[-len(above) :]:
        lines = [*lines[: -len(above)], ("above", "as for the branch before")]
    heading = wait.heading.replace(position.path, as_text(clip(position.node.label, 60)), 1)
    return {"heading": heading, "lines": lines[:MOST_LINES]}
