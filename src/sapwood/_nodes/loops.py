"""Decorators that run their child again."""

from __future__ import annotations

from typing import Any, final

import attrs

from .._runtime.checks import check_count
from .._runtime.compiler import Source
from .._runtime.context import Context
from .._runtime.node import Node, S
from .._runtime.position import Position
from .._runtime.status import FAILURE, SUCCESS, Status
from .fields import Decorator, checked_by


def _none_for_ever(count: int | None) -> int | None:
    return None if type(count) is int and count == -1 else count


def _check_passes(count: Any, what: str) -> None:
    try:
        check_count(count, what)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{error} (None or -1 means for ever)") from None


_is_count = checked_by(_check_passes, optional=True)


async def _repeat(
    ctx: Context[S], child: Node[S], times: int | None, stop: tuple[bool, bool]
) -> Status | None:
    """Give the result that stopped the loop, if one did. `stop` is indexed by status."""
    pacer = ctx.pacer()
    passes = 0
    while passes != times:
        status = await ctx.run(child)
        if stop[status]:
            return status
        passes += 1
        if times is None:
            await pacer.pace()
    return None


@final
@attrs.frozen
class Repeater(Decorator[S]):
    """Runs its child `times` times, or for ever, and succeeds. A stop flag ends it with that result."""

    times: int | None = attrs.field(default=None, converter=_none_for_ever, validator=_is_count)
    stop_on_success: bool = attrs.field(default=False, kw_only=True, converter=bool)
    stop_on_failure: bool = attrs.field(default=False, kw_only=True, converter=bool)

    async def run(self, ctx: Context[S]) -> Status:
        status = await _repeat(ctx, self.child, self.times, (self.stop_on_failure, self.stop_on_success))
        return SUCCESS if status is None else status

    def _fuse(self, source: Source, position: Position) -> None:
        if self.stop_on_success:
            until = "True" if self.stop_on_failure else "ok"
        else:
            until = "not ok" if self.stop_on_failure else ""
        source.repeat(position.children[0], self.times, until, exhausted=True)


@final
@attrs.frozen
class Retry(Decorator[S]):
    """Succeeds at its child's first success, and fails after `attempts` runs in all."""

    attempts: int | None = attrs.field(default=None, converter=_none_for_ever, validator=_is_count)

    async def run(self, ctx: Context[S]) -> Status:
        return await _repeat(ctx, self.child, self.attempts, (False, True)) or FAILURE

    def _fuse(self, source: Source, position: Position) -> None:
        source.repeat(position.children[0], self.attempts, "ok", exhausted=False)
