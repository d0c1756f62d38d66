"""Decorators that limit how long, and how often, their child runs."""

from __future__ import annotations

from typing import Any, final

import attrs

from .._runtime.alarm import Alarm
from .._runtime.compiler import Source
from .._runtime.context import Context, Countdown
from .._runtime.node import S
from .._runtime.position import Position
from .._runtime.status import FAILURE, Status
from .fields import Amount, Decorator, amount_code, amount_for, is_amount


@final
@attrs.frozen
class Timeout(Decorator[S]):
    """Interrupts its child and fails after that time. A child that ends at the deadline keeps its result."""

    seconds: Amount[S] = attrs.field(validator=is_amount)

    async def run(self, ctx: Context[S]) -> Status:
        with ctx.scope() as scope:
            scope.interrupt_after(amount_for(ctx.subject, self.seconds, "Timeout's `seconds`"))
            status = await ctx.run(self.child)
        return FAILURE if scope.interrupted else status

    def _fuse(self, source: Source, position: Position) -> None:
        seconds = amount_code(source, self.seconds, "Timeout's `seconds`")
        source.start()
        scope = source.scope()
        with source.block(f"with {scope}:"):
            source.line(f"{scope}._attached = ({source.constant(Alarm)}({scope}, {seconds}, None, True),)")
            source.child(position.children[0])
        source.line(f"if {scope}.interrupted: ok = False")


@attrs.define
class _Cooling:
    countdown: Countdown | None = None


def cooldown_left(ctx: Context[Any]) -> float:
    """Seconds until the Cooldown that `ctx` belongs to is ready."""
    countdown = ctx.state(_Cooling).countdown
    return 0.0 if countdown is None else countdown.remaining


@final
@attrs.frozen
class Cooldown(Decorator[S]):
    """Fails at once for that long after its child's success."""

    seconds: Amount[S] = attrs.field(validator=is_amount)

    async def run(self, ctx: Context[S]) -> Status:
        if cooldown_left(ctx):
            return FAILURE
        seconds = amount_for(ctx.subject, self.seconds, "Cooldown's `seconds`")
        status = await ctx.run(self.child)
        if status:
            ctx.state(_Cooling).countdown = ctx.countdown(seconds)
        return status
