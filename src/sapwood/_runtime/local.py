"""Who is running on this thread."""

from __future__ import annotations

import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agent import Agent
    from .loop import Loop


class _Local(threading.local):
    loop: Loop | None = None  # set only while that loop runs a fiber or a callback
    dropping: Loop | None = None  # set while a forgotten scheduler is being collected


local = _Local()

# Tasks that a leaf starts inherit this. It says whose they are, never who is running.
inherited_agent: ContextVar[Agent[Any] | None] = ContextVar("sapwood_agent", default=None)
