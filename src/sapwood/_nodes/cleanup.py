"""Decorators that keep an interrupt away for a while."""

from __future__ import annotations

from typing import Any, final

import attrs

from .._agents.context import Context, unwrap
from .._agents.waits import shield
from .._agents.walk import is_dropped
from .._diagnostics.frames import walks
from .._trees.node import Node, S
from .._trees.status import Status
from .fields import Amount, Decorator, amount_for, is_node, maybe_amount


@attrs.define
class _Ensuring:
    """The progress of an Ensure."""

    grace: float | None
    result: Status | None = None  # the child's, once the cleanup runs; None if it gave none

    def record(self) -> dict[str, Any]:
        return {"grace": self.grace, "result": None if self.result is None else bool(self.result)}


@final
@attrs.frozen
class Ensure(Decorator[S]):
    """Runs `cleanup` once however its child ends, shielded for at most `grace`. Gives the child's result."""

    cleanup: Node[S] = attrs.field(validator=is_node)
    grace: Amount[S] | None = attrs.field(default=None, kw_only=True, validator=maybe_amount)

    @walks
    async def run(self, ctx: Context[S]) -> Status:
        agent, position = unwrap(ctx)
        grace = None if self.grace is None else amount_for(ctx.subject, self.grace, "Ensure's `grace`")
        progress, dropped = _Ensuring(grace), False
        try:
            progress.result = await agent.start(position.children[0])
            return progress.result
        except GeneratorExit as error:
            dropped = is_dropped(agent, error)
            raise
        finally:
            if not dropped:
                with shield(grace):
                    await agent.start(position.children[1])


@final
@attrs.frozen
class Uninterruptible(Decorator[S]):
    """An interrupt waits until the child has ended."""

    async def run(self, ctx: Context[S]) -> Status:
        with shield():
            status = await ctx.run(self.child)
        return status
