"""Nodes that do several things at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, final

import attrs

from .._runtime.checks import check_count, check_positive, refuse_awaitable
from .._runtime.context import Context
from .._runtime.node import Node, S
from .._runtime.status import FAILURE, SUCCESS, Status
from .fields import Amount, Composite, Decorator, amount_for, is_amount, is_plain_function


def _is_threshold(node: Parallel[Any], field: attrs.Attribute[Any], value: int | None) -> None:
    if value is not None and check_count(value, f"Parallel's `{field.name}`", 1) > len(node.children):
        raise ValueError(
            f"{field.name}={value} can never be reached with {len(node.children)} children: "
            "lower it, or add children"
        )


@final
@attrs.frozen(init=False)
class Parallel(Composite[S]):
    """Runs its children side by side until enough have succeeded or failed, and interrupts the rest."""

    min_success: int | None = attrs.field(default=None, kw_only=True, validator=_is_threshold)
    min_failure: int | None = attrs.field(default=None, kw_only=True, validator=_is_threshold)

    def __init__(
        self,
        *children: Node[S],
        min_success: int | None = None,
        min_failure: int | None = None,
        name: str | None = None,
    ) -> None:
        self.__attrs_init__(children, min_success=min_success, min_failure=min_failure, name=name)

    async def run(self, ctx: Context[S]) -> Status:
        needed = self.min_success or len(self.children)
        out_of_reach = len(self.children) - needed + 1
        async with ctx.group() as group:
            branches = [group.start(child) for child in self.children]
            await group.wait(successes=needed, failures=min(self.min_failure or out_of_reach, out_of_reach))
            successes = [branch.status for branch in branches].count(SUCCESS)
        return SUCCESS if successes >= needed else FAILURE


@final
@attrs.frozen(init=False)
class Race(Composite[S]):
    """Runs its children side by side. The first to end decides; at one instant, the leftmost."""

    def __attrs_post_init__(self) -> None:
        if not self.children:
            raise ValueError("a Race without children would never end: give it at least one")
        super().__attrs_post_init__()

    async def run(self, ctx: Context[S]) -> Status:
        async with ctx.group() as group:
            branches = [group.start(child) for child in self.children]
            await group.wait(successes=1, failures=1)
            results = [branch.status for branch in branches if branch.status is not None]
        return results[0] if results else FAILURE


@final
@attrs.frozen
class Service(Decorator[S]):
    """Calls `fn(subject)` on entry and then each `every` ± `jitter` seconds, while its child runs."""

    fn: Callable[[S], object] = attrs.field(validator=is_plain_function)
    every: Amount[S] = attrs.field(kw_only=True, validator=is_amount)
    jitter: Amount[S] = attrs.field(default=0, kw_only=True, validator=is_amount)

    def __attrs_post_init__(self) -> None:
        if not callable(self.every):
            _check_interval(self.every, 0 if callable(self.jitter) else self.jitter)
        super().__attrs_post_init__()

    async def run(self, ctx: Context[S]) -> Status:
        every = amount_for(ctx.subject, self.every, "Service's `every`")
        jitter = amount_for(ctx.subject, self.jitter, "Service's `jitter`")
        _check_interval(every, jitter)
        with ctx.scope() as scope:
            _Beat(self.fn, ctx, scope.call_after, every, jitter)()
            status = await ctx.run(self.child)
        return status


@attrs.define
class _Beat:
    """Not a closure: one that schedules itself is a cycle, which would keep the subject alive."""

    fn: Callable[[Any], object]
    ctx: Context[Any]
    call_after: Callable[[float, Callable[[], object]], None]
    every: float
    jitter: float

    def __call__(self) -> None:
        refuse_awaitable(self.fn(self.ctx.subject), self.fn)
        offset = self.ctx.agent.random.uniform(-self.jitter, self.jitter) if self.jitter else 0
        self.call_after(self.every + offset, self)


def _check_interval(every: float, jitter: float) -> None:
    if jitter > check_positive(every, "Service's `every`"):
        raise ValueError(f"Service's jitter={jitter} must not be more than every={every}")
