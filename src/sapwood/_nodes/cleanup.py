"""Decorators that keep an interrupt away for a while."""

from __future__ import annotations

from typing import final

import attrs

from .._agents.context import Context, unwrap
from .._agents.waits import shield
from .._agents.walk import is_dropped
from .._trees.node import Node, S
from .._trees.status import Status
from .fields import Amount, Decorator, amount_for, is_node, maybe_amount


@final
@attrs.frozen
class Ensure(Decorator[S]):
    """Runs `cleanup` once however its child ends, shielded for at most `grace`. Gives the child's result."""

    cleanup: Node[S] = attrs.field(validator=is_node)
    grace: Amount[S] | None = attrs.field(default=None, kw_only=True, validator=maybe_amount)

    async def run(self, ctx: Context[S]) -> Status:
        grace = None if self.grace is None else amount_for(ctx.subject, self.grace, "Ensure's `grace`")
        dropped = False
        try:
            return await ctx.run(self.child)
        except GeneratorExit as error:
            dropped = is_dropped(unwrap(ctx)[0], error)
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
