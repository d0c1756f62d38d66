"""What the page says of agents that have crashed."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._agents.agent import Agent
from .._checks import as_text
from ..observe._values import clip, error_text
from ._roster import name_of

_MOST_LINES = 6  # of notes, and of the traceback
_OUR_FILES = (str(Path(__file__).parents[1] / "_"), "<sapwood")


def listed(crashes: Sequence[Agent[Any]]) -> list[dict[str, object]]:
    """The latest first."""
    return [
        {"number": agent.number, "name": name_of(agent), "error": clip(error_text(agent.error), 120)}
        for agent in reversed(crashes)
        if agent.error is not None
    ]


def details(error: BaseException) -> list[tuple[str, str]]:
    """Its notes, which name the node, and the innermost lines of the user's code that it came through."""
    notes = getattr(error, "__notes__", None)
    lines = [("note", note) for note in notes[:_MOST_LINES]] if isinstance(notes, list) else []
    calls = [
        ("line", f"{Path(frame.f_code.co_filename).name}:{line} in {frame.f_code.co_name}")
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(_OUR_FILES)
    ]
    lines += calls[-_MOST_LINES:]
    if error.__cause__ is not None:
        lines.append(("cause", error_text(error.__cause__)))
    return [(word, as_text(clip(text, 400))) for word, text in lines if isinstance(text, str)]
