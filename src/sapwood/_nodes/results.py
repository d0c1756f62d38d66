"""Decorators that change their child's result."""

from __future__ import annotations

from typing import final

import attrs

from .._runtime.compiler import Source
from .._runtime.context import Context
from .._runtime.node import S
from .._runtime.position import Position
from .._runtime.status import FAILURE, SUCCESS, Status
from .fields import Decorator


@final
@attrs.frozen
class Inverter(Decorator[S]):
    """Swaps success and failure."""

    async def run(self, ctx: Context[S]) -> Status:
        return FAILURE if await ctx.run(self.child) else SUCCESS

    def _fuse(self, source: Source, position: Position) -> None:
        source.child(position.children[0])
        source.line("ok = not ok")


@final
@attrs.frozen
class ForceSuccess(Decorator[S]):
    """Succeeds whatever its child gives."""

    async def run(self, ctx: Context[S]) -> Status:
        await ctx.run(self.child)
        return SUCCESS

    def _fuse(self, source: Source, position: Position) -> None:
        source.child(position.children[0])
        source.line("ok = True")


@final
@attrs.frozen
class ForceFailure(Decorator[S]):
    """Fails whatever its child gives."""

    async def run(self, ctx: Context[S]) -> Status:
        await ctx.run(self.child)
        return FAILURE

    def _fuse(self, source: Source, position: Position) -> None:
        source.child(position.children[0])
        source.line("ok = False")
