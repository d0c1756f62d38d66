"""Finds the user's own line among frames."""

from __future__ import annotations

import linecache
import sysconfig
from collections.abc import Iterable
from pathlib import PurePath
from types import FrameType

from .._diagnostics.frames import LAYOUT
from ._values import clip

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_INSTALLED = frozenset({"site-packages", "dist-packages"})


def users_line(frames: Iterable[FrameType]) -> str | None:
    """The innermost line that is not a library's or, if the game is installed as one, the outermost.

    `frames` go from the outside in.
    """
    foreign = [frame for frame in frames if not is_sapwoods(frame)]
    own = [frame for frame in foreign if not is_a_librarys(frame.f_code.co_filename)]
    for frame in own[-1:] or foreign[:1]:
        code, number = frame.f_code, frame.f_lineno
        text = clip(linecache.getline(code.co_filename, number or 0).strip(), 100)
        return f"{PurePath(code.co_filename).name}:{number} in {code.co_name}" + f": {text}" * bool(text)
    return None


def is_sapwoods(frame: FrameType) -> bool:
    package, _, rest = frame.f_globals.get("__name__", "").partition(".")
    return LAYOUT in frame.f_globals or (package == "sapwood" and not rest.startswith("_demo"))


def is_a_librarys(path: str) -> bool:
    return path.startswith((_STANDARD_LIBRARY, "<frozen")) or not _INSTALLED.isdisjoint(PurePath(path).parts)
