from __future__ import annotations

from collections.abc import Callable
from typing import Any, final

import attrs

from .._agents.context import Context
from .._agents.progress import FAILED, Progress, Watcher, run_by
from .._agents.sources import Lookout, Watchable, as_sources
from .._agents.state import AgentState
from .._checks import holds, truth_of
from .._trees.node import Node, S
from .._trees.position import Position
from .fields import SHARED_LOOKOUT, is_node, is_plain_function, maybe_interval, maybe_plain_function
from .timing import Cooldown, cooldown_left


@attrs.frozen
class Preemptor(Node[S]):
    """A node that, as a child of a Priority, takes over from those to its right when it turns ready.

    It is asked again when something in `watch` fires and each `every` seconds; with neither, each frame.
    """

    watch: tuple[Watchable, ...] = attrs.field(default=(), kw_only=True, converter=as_sources)
    every: float | None = attrs.field(default=None, kw_only=True, validator=maybe_interval)

    def __attrs_post_init__(self) -> None:
        if type(self).is_ready is Preemptor.is_ready:
            raise TypeError(f"{type(self).__name__} needs a method `def is_ready(self, ctx) -> bool`")
        super().__attrs_post_init__()

    def is_ready(self, ctx: Context[S]) -> object:
        """Whether it wants to run. This cannot wait, and should change nothing."""
        raise NotImplementedError

    def ready_in(self, ctx: Context[S]) -> float:
        """Seconds after which to ask again because time alone may have made it ready; 0 for never."""
        return 0.0


class _Holding(Progress):
    __slots__ = ("watcher",)
    scoped = True

    def __init__(self, node: Guard[Any], agent: AgentState, position: Position) -> None:
        # Most guards that are tried are never passed, so the scope is made late.
        self.node, self.agent, self.position = node, agent, position
        self.watcher: Watcher | None = None

    def start(self) -> int:
        node, watcher = self.node, self.watcher
        truth = node.when(self.agent.subject)
        if truth is not True and (truth is False or not truth_of(truth, node.when)):
            return FAILED
        if watcher is None:
            self.scope = scope = self.agent.new_scope(self.position)
            watcher = node._lookout.watcher(scope, node.hold or node.when, False, self.position)
            self.watcher = watcher
            scope.guards = scope.watchers = (watcher,)
        if watcher.period or watcher.find_signals is not None:
            watcher.arm()
        return 0

    def release(self) -> None:
        if hasattr(self, "scope"):
            self.scope.release()


@final
@attrs.frozen
class Guard(Preemptor[S]):
    """Fails unless `when` is true on entry. Interrupts its child and fails once `hold` is false.

    It looks when something in `watch` fires and each `every` seconds; with neither, each frame.
    """

    child: Node[S] = attrs.field(validator=is_node)
    when: Callable[[S], object] = attrs.field(kw_only=True, validator=is_plain_function)
    hold: Callable[[S], object] | None = attrs.field(
        default=None, kw_only=True, validator=maybe_plain_function
    )
    # Declared again, so that labels and reprs give them last.
    watch: tuple[Watchable, ...] = attrs.field(default=(), kw_only=True, converter=as_sources)
    every: float | None = attrs.field(default=None, kw_only=True, validator=maybe_interval)
    _lookout: Lookout = attrs.field(init=False, repr=False, eq=False, default=SHARED_LOOKOUT)

    run = run_by(_Holding)

    def is_ready(self, ctx: Context[S]) -> bool:
        return not self.ready_in(ctx) and holds(self.when, ctx.subject)

    def ready_in(self, ctx: Context[S]) -> float:
        """A Cooldown directly beneath counts as part of `when`."""
        return cooldown_left(ctx) if type(self.child) is Cooldown else 0.0
