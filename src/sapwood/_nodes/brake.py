from __future__ import annotations

from typing import Any

from .._runtime.context import Context, Pacer


class Brake:
    """Keeps branches that switch each other on from freezing the world, and lets short chains run at once."""

    __slots__ = ("_branches", "_ctx", "_pacer", "_switches")

    def __init__(self, ctx: Context[Any], branches: int) -> None:
        self._ctx = ctx
        self._branches = branches
        self._switches = 0
        self._pacer: Pacer | None = None

    async def apply(self) -> None:
        """Call this at each switch. It waits for a frame if many in a row have not suspended."""
        self._switches += 1
        if self._switches > self._branches:
            self._switches = 0
            if self._pacer is None:
                self._pacer = self._ctx.pacer()
            else:
                await self._pacer.pace()
