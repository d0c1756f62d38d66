from __future__ import annotations

from typing import Any, final

import attrs

from .._runtime.checks import holds
from .._runtime.compiler import Source
from .._runtime.context import Context
from .._runtime.node import S
from .._runtime.position import Position
from .._runtime.scope import Scope
from .._runtime.status import FAILURE, SUCCESS, Status
from .brake import Brake
from .fields import Composite
from .guard import Guard
from .priority_code import MOST_CHILDREN, fuse_priority
from .timing import Cooldown, cooldown_left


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
        brake = Brake(ctx, len(children))
        index = 0
        while index < len(children):
            child = children[index]
            rival = _Rival(ctx, child, index) if type(child) is Guard else None
            if rival is not None and not rival.is_true(subject):
                rivals.append(rival)
                index += 1
                continue
            status = None
            with ctx.scope() as scope:
                for other in rivals:
                    other.watch_over(scope)
                status = await ctx.run(child)
            if status and not scope.interrupted:
                return SUCCESS
            if status is not None:  # an interrupt may have waited for the child to end
                if rival is not None:
                    rivals.append(rival)
                index += 1
            await brake.apply()
            for place, other in enumerate(rivals):
                if other.has_risen(subject):
                    index = other.index
                    del rivals[place:]
                    break
            else:
                if status:
                    return SUCCESS
        return FAILURE

    def _fuse(self, source: Source, position: Position) -> None:
        if 0 < len(self.children) <= MOST_CHILDREN:
            fuse_priority(source, position)
        else:
            source.call_node(position)
