"""Decorators that keep an interrupt away for a while."""

from __future__ import annotations

from typing import final

import attrs
from trio.lowlevel import enable_ki_protection

from .._runtime.context import Context
from .._runtime.node import Node, S
from .._runtime.status import Status
from .._runtime.waits import shield
from .fields import Amount, Decorator, amount_for, is_node, maybe_amount


@final
@attrs.frozen
class Ensure(Decorator[S]):
    """Runs `cleanup` once however its child ends, shielded for at most `grace`. Gives the child's result."""

    cleanup: Node[S] = attrs.field(validator=is_node)
    grace: Amount[S] | None = attrs.field(default=None, kw_only=True, validator=maybe_amount)

    @enable_ki_protection
    async def run(self, ctx: Context[S]) -> Status:
        grace = None if self.grace is None else amount_for(ctx.subject, self.grace, "Ensure's `grace`")
        dropped = False
        try:
            return await ctx.run(self.child)
        except GeneratorExit:  # the scheduler was dropped, so nothing can run any more
            dropped = True
            raise
        finally:
            if not dropped:
                with shield(grace):
                    await ctx.run(self.cleanup)


@final
@attrs.frozen
class Uninterruptible(Decorator[S]):
    """An interrupt waits until the child has ended."""

    async def run(self, ctx: Context[S]) -> Status:
        with shield():
            status = await ctx.run(self.child)
        return status
