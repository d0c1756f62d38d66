"""What the page says of agents that have crashed."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from .._agents.agent import Agent
from .._checks import as_text
from .._diagnostics.users_frames import is_a_librarys, is_sapwoods
from .._trees.position import Position
from ..observe._values import clip, error_text
from ._keys import key_of
from ._roster import name_of

_MOST_LINES = 6  # of notes, and of the traceback
_MOST_ERRORS = 8  # of a group's members, and of causes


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
    notes = _notes(error)
    path = map(key_of, _path(agent, notes))
    return {"heading": error_text(error), "lines": _lines(error, notes), "path": list(path)}


def _notes(error: BaseException) -> list[str]:
    notes = getattr(error, "__notes__", None)
    return [note for note in notes if isinstance(note, str)] if isinstance(notes, list) else []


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
    """Its notes, and the innermost lines that it came through, as did its cause or its members."""
    lines = [*(("note", note) for note in notes[:_MOST_LINES]), *_calls(error)]
    behind = [*islice(_errors_behind(error, {id(error)}), _MOST_ERRORS + 1)]
    for word, each in behind[:_MOST_ERRORS]:
        lines.append((word, error_text(each)))
        lines += [("note", note) for note in _notes(each)[:_MOST_LINES] if note not in notes]
        lines += _calls(each)
    if behind[_MOST_ERRORS:]:
        lines.append(("and", "more errors, left out here"))
    return [(word, as_text(clip(text, 400))) for word, text in lines]


def _errors_behind(error: BaseException, seen: set[int]) -> Iterator[tuple[str, BaseException]]:
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for word, each in [*(("raised", member) for member in members), ("cause", error.__cause__)]:
        if each is not None and id(each) not in seen:
            seen.add(id(each))
            if not isinstance(each, BaseExceptionGroup) or _calls(each):
                yield word, each
            yield from _errors_behind(each, seen)


def _calls(error: BaseException) -> list[tuple[str, str]]:
    """A library's lines must not push the user's out, so of those only the one that raised is given."""
    calls = [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_sapwoods(frame)
    ]
    own = [call for call in calls if call is calls[-1] or not is_a_librarys(call[0].co_filename)]
    shown = own if own[1:] else calls  # the game may itself be installed as a library
    return [
        ("line", f"{Path(code.co_filename).name}:{line} in {code.co_name}")
        for code, line in shown[-_MOST_LINES:]
    ]
