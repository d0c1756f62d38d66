"""Decorators that run their child again."""

from __future__ import annotations

from typing import Any, final

import attrs

from .._agents.context import Context, unwrap
from .._checks import check_count
from .._diagnostics.frames import walks
from .._trees.node import S
from .._trees.status import FAILURE, SUCCESS, Status
from .fields import Decorator, checked_by


def _none_for_ever(count: int | None) -> int | None:
    return None if type(count) is int and count == -1 else count


def _check_passes(count: Any, what: str) -> None:
    try:
        check_count(count, what)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{error} (None or -1 means for ever)") from None


_is_count = checked_by(_check_passes, optional=True)


@attrs.frozen
class LoopRule:
    """The rule of a Repeater or a Retry."""

    times: int | None  # None is for ever, and such a loop is paced
    stops: tuple[bool, bool]  # whether a failure, and whether a success, ends it with that result
    exhausted: Status  # the result after the last pass


@attrs.define
class Passes:
    """The progress of a loop with a count."""

    done: int = 0

    def record(self) -> dict[str, Any]:
        return {"done": self.done}


def loop_of(node: Repeater[Any] | Retry[Any]) -> LoopRule:
    if isinstance(node, Retry):
        return LoopRule(node.attempts, (False, True), FAILURE)
    return LoopRule(node.times, (node.stop_on_failure, node.stop_on_success), SUCCESS)


@walks
async def _repeat(self: Any, ctx: Context[Any]) -> Status:
    loop, (agent, position) = loop_of(self), unwrap(ctx)
    if loop.times is None:
        pacer = ctx.pacer()
        while not loop.stops[status := await agent.start(position.children[0])]:
            await pacer.pace()
        return status
    progress = Passes()
    while progress.done < loop.times:
        if loop.stops[status := await agent.start(position.children[0])]:
            return status
        progress.done += 1
    return loop.exhausted


@final
@attrs.frozen
class Repeater(Decorator[S]):
    """Runs its child `times` times, or for ever, and succeeds. A stop flag ends it with that result."""

    times: int | None = attrs.field(default=None, converter=_none_for_ever, validator=_is_count)
    stop_on_success: bool = attrs.field(default=False, kw_only=True, converter=bool)
    stop_on_failure: bool = attrs.field(default=False, kw_only=True, converter=bool)

    run = _repeat


@final
@attrs.frozen
class Retry(Decorator[S]):
    """Succeeds at its child's first success, and fails after `attempts` runs in all."""

    attempts: int | None = attrs.field(default=None, converter=_none_for_ever, validator=_is_count)

    run = _repeat
