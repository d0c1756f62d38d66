"""What the page says of agents that have crashed."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._agents.agent import Agent
from .._checks import as_text
from .._trees.position import Position
from ..observe._values import clip, error_text
from ._keys import key_of
from ._roster import name_of

_MOST_LINES = 6  # of notes, and of the traceback
_OUR_FILES = (f"{Path(__file__).parents[1]}{os.sep}", "<sapwood")


def listed(crashes: Sequence[Agent[Any]]) -> list[dict[str, object]]:
    """The latest first."""
    return [
        {"number": agent.number, "name": name_of(agent), "error": clip(error_text(agent.error), 120)}
        for agent in reversed(crashes)
        if agent.error is not None
    ]


def report(agent: Agent[Any]) -> dict[str, object] | None:
    """`path` has the keys of the nodes that the error came through, for a page that did not see it happen."""
    if (error := agent.error) is None:
        return None
    notes = getattr(error, "__notes__", None)
    notes = [note for note in notes if isinstance(note, str)] if isinstance(notes, list) else []
    path = map(key_of, _path(agent, notes))
    return {"heading": error_text(error), "lines": _lines(error, notes), "path": list(path)}


def _path(agent: Agent[Any], notes: list[str]) -> Iterator[Position]:
    """The runtime's note on an error ends with the id of the node."""
    yield (position := Position.of(agent.tree))
    pattern = rf"in agent {re.escape(repr(agent.name))} at .* \(0\.([\d.]+)\)"
    found = next(filter(None, (re.fullmatch(pattern, note) for note in notes)), None)
    for index in map(int, found[1].split(".") if found else ()):
        if index >= len(position.children):  # an attached tree
            break
        yield (position := position.children[index])


def _lines(error: BaseException, notes: list[str]) -> list[tuple[str, str]]:
    """Its notes, and the innermost lines of the user's code that it came through."""
    lines = [("note", note) for note in notes[:_MOST_LINES]]
    calls = [
        ("line", f"{Path(frame.f_code.co_filename).name}:{line} in {frame.f_code.co_name}")
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_OUR_FILES)
    ]
    lines += calls[-_MOST_LINES:]
    if error.__cause__ is not None:
        lines.append(("cause", error_text(error.__cause__)))
    return [(word, as_text(clip(text, 400))) for word, text in lines]
