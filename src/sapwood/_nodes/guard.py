from __future__ import annotations

from collections.abc import Callable
from typing import final

import attrs

from .._runtime.checks import holds
from .._runtime.compiler import Source
from .._runtime.context import Context
from .._runtime.node import S
from .._runtime.position import Position
from .._runtime.scope import Scope
from .._runtime.status import FAILURE, Status
from .._runtime.watch import Watch, Watchable, as_sources, is_steady
from .fields import Decorator, is_plain_function, maybe_interval, maybe_plain_function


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
    watch: tuple[Watchable, ...] = attrs.field(default=(), kw_only=True, converter=as_sources)
    every: float | None = attrs.field(default=None, kw_only=True, validator=maybe_interval)

    async def run(self, ctx: Context[S]) -> Status:
        if not holds(self.when, ctx.subject):
            return FAILURE
        with ctx.scope() as scope:
            scope.interrupt_unless(self.hold or self.when, watch=self.watch, every=self.every)
            status = await ctx.run(self.child)
        return FAILURE if scope.interrupted else status

    def _fuse(self, source: Source, position: Position) -> None:
        source.start()
        with source.block(f"if {source.truth(self.when)}:"):
            scope = source.scope()
            with source.block(f"with {scope}:"):
                source.line(
                    f"fiber.holds += {scope}._standing or {source.constant(self._watch_over)}({scope})"
                )
                source.child(position.children[0])
            source.line(f"if {scope}.interrupted: ok = False")
        source.line("else: ok = False")

    def _watch_over(self, scope: Scope) -> tuple[Watch]:
        watches = (Watch(scope, self.hold or self.when, False, self.watch, self.every, scope._position),)
        if is_steady(self.watch, self.every):
            scope._standing = watches
        else:
            scope._attached += watches
        return watches
