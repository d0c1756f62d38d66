"""Quotes the user's own line among frames."""

from __future__ import annotations

import linecache
from collections.abc import Iterable
from pathlib import PurePath
from types import FrameType

from .._diagnostics.users_frames import users_frame
from ._values import clip


def users_line(frames: Iterable[FrameType]) -> str | None:
    """`frames` go from the outside in."""
    if (frame := users_frame(frames)) is None:
        return None
    code, number = frame.f_code, frame.f_lineno
    text = clip(linecache.getline(code.co_filename, number or 0).strip(), 100)
    return f"{PurePath(code.co_filename).name}:{number} in {code.co_name}" + f": {text}" * bool(text)
