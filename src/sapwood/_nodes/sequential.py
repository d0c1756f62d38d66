"""Nodes that run their children one after another."""

from __future__ import annotations

from typing import final

import attrs

from .._runtime.compiler import Source
from .._runtime.context import Context
from .._runtime.node import S
from .._runtime.position import Position
from .._runtime.status import FAILURE, SUCCESS, Status
from .fields import Composite


@final
@attrs.frozen(init=False)
class Sequence(Composite[S]):
    """And: runs its children from left to right until one fails."""

    async def run(self, ctx: Context[S]) -> Status:
        for child in self.children:
            if not await ctx.run(child):
                return FAILURE
        return SUCCESS

    def _fuse(self, source: Source, position: Position) -> None:
        source.chain(position.children, True)


@final
@attrs.frozen(init=False)
class Selector(Composite[S]):
    """Or: runs its children from left to right until one succeeds."""

    async def run(self, ctx: Context[S]) -> Status:
        for child in self.children:
            if await ctx.run(child):
                return SUCCESS
        return FAILURE

    def _fuse(self, source: Source, position: Position) -> None:
        source.chain(position.children, False)


@attrs.define
class _Progress:
    done: int = 0


@final
@attrs.frozen(init=False)
class ResumingSequence(Composite[S]):
    """A Sequence that, after an interrupt, begins with the child that was interrupted."""

    async def run(self, ctx: Context[S]) -> Status:
        progress = ctx.state(_Progress)
        status = SUCCESS
        while status and progress.done < len(self.children):
            status = await ctx.run(self.children[progress.done])
            progress.done += 1
        progress.done = 0
        return status
