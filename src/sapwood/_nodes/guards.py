"""Nodes that notice the world while a branch runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, final

import attrs

from .._runtime.checks import holds
from .._runtime.context import Context
from .._runtime.node import S
from .._runtime.scope import Scope
from .._runtime.status import FAILURE, SUCCESS, Status
from .._runtime.watch import Source, as_sources
from .fields import Composite, Decorator, is_plain_function, maybe_interval, maybe_plain_function
from .timing import Cooldown, cooldown_left


@final
@attrs.frozen
class Guard(Decorator[S]):
    """Fails unless `when` is true on entry. Interrupts its child and fails once `hold` is false.

    It looks when something in `watch` fires and each `every` seconds; with neither, each frame.
    """

    when: Callable[[S], object] = attrs.field(kw_only=True, validator=is_plain_function)
    hold: Callable[[S], object] | None = attrs.field(
        default=None, kw_only=True, validator=maybe_plain_function
    )
    watch: tuple[Source, ...] = attrs.field(default=(), kw_only=True, converter=as_sources)
    every: float | None = attrs.field(default=None, kw_only=True, validator=maybe_interval)

    async def run(self, ctx: Context[S]) -> Status:
        if not holds(self.when, ctx.subject):
            return FAILURE
        with ctx.scope() as scope:
            scope.interrupt_unless(self.hold or self.when, watch=self.watch, every=self.every)
            status = await ctx.run(self.child)
        return FAILURE if scope.interrupted else status


class _Rival:
    """A Guard that a Priority has passed, and that takes over when it turns from false to true."""

    __slots__ = ("cooldown", "guard", "index", "was_false")

    def __init__(self, ctx: Context[Any], guard: Guard[Any], index: int) -> None:
        self.guard = guard
        self.index = index
        self.cooldown = ctx.at(guard).at(guard.child) if type(guard.child) is Cooldown else None
        self.was_false = False

    def is_true(self, subject: Any) -> bool:
        if (self.cooldown is None or not cooldown_left(self.cooldown)) and holds(self.guard.when, subject):
            return True
        self.was_false = True
        return False

    def has_risen(self, subject: Any) -> bool:
        return self.is_true(subject) and self.was_false

    def watch_over(self, scope: Scope) -> None:
        guard = self.guard
        recheck = scope.interrupt_when(self.has_risen, watch=guard.watch, every=guard.every, by=guard)
        if self.cooldown is not None and (left := cooldown_left(self.cooldown)):
            scope.call_after(left, recheck)


@final
@attrs.frozen(init=False)
class Priority(Composite[S]):
    """A Selector in which a Guard left of the running child takes over when its `when` turns true."""

    async def run(self, ctx: Context[S]) -> Status:
        subject, children = ctx.subject, self.children
        rivals: list[_Rival] = []
        pacer = ctx.pacer()
        index = takeovers = 0
        while index < len(children):
            child = children[index]
            rival = _Rival(ctx, child, index) if type(child) is Guard else None
            if rival is not None and not rival.is_true(subject):
                rivals.append(rival)
                index += 1
                continue
            interrupted = False
            if rivals:
                with ctx.scope() as scope:
                    for other in rivals:
                        other.watch_over(scope)
                    status = await ctx.run(child)
                interrupted = scope.interrupted
            else:
                status = await ctx.run(child)
            if not interrupted:
                if status:
                    return SUCCESS
                if rival is not None:
                    rivals.append(rival)
                index += 1
            if takeovers > len(children):  # branches that only switch each other on must not freeze the rest
                takeovers = 0
                await pacer.pace()
            for place, other in enumerate(rivals):
                if other.has_risen(subject):
                    index = other.index
                    takeovers += 1
                    del rivals[place:]
                    break
        return FAILURE
