"""Tells the user's own frames from those of sapwood and of libraries."""

from __future__ import annotations

import functools
import sysconfig
from collections.abc import Iterable
from pathlib import PurePath
from types import FrameType

from .frames import LAYOUT

_INSTALLED = frozenset({"site-packages", "dist-packages"})


def users_frame(frames: Iterable[FrameType]) -> FrameType | None:
    """The innermost that is not a library's or, if the game is installed as one, the outermost.

    `frames` go from the outside in.
    """
    foreign = [frame for frame in frames if not is_sapwoods(frame)]
    own = [frame for frame in foreign if not is_a_librarys(frame.f_code.co_filename)]
    return own[-1] if own else next(iter(foreign), None)


def is_sapwoods(frame: FrameType) -> bool:
    package, _, rest = frame.f_globals.get("__name__", "").partition(".")
    return LAYOUT in frame.f_globals or (package == "sapwood" and not rest.startswith("_demo"))


def is_a_librarys(path: str) -> bool:
    return path.startswith((_stdlib_path(), "<frozen")) or not _INSTALLED.isdisjoint(PurePath(path).parts)


@functools.cache
def _stdlib_path() -> str:
    return sysconfig.get_path("stdlib")
