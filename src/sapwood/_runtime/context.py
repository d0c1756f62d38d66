"""What a node is given when it runs."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Hashable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from .checks import check_amount
from .group import Group
from .scope import Scope
from .status import Status
from .waits import rest

if TYPE_CHECKING:
    import typing_extensions

    from .agent import Agent
    from .node import Node
    from .position import Position

    S_co = typing_extensions.TypeVar("S_co", covariant=True, default=Any)
else:
    S_co = TypeVar("S_co", covariant=True)

T = TypeVar("T")


class Context(Generic[S_co]):
    """One agent at one position in its tree."""

    __slots__ = ("_position", "agent")

    def __init__(self, agent: Agent[Any], position: Position) -> None:
        self.agent = agent
        self._position = position

    @property
    def subject(self) -> S_co:
        return self.agent._subject  # type: ignore[no-any-return]

    def run(self, child: Node[S_co]) -> Coroutine[Any, Any, Status]:
        """Run one of this node's children to its end: `status = await ctx.run(child)`."""
        return self._position._child(child)._start(self.agent)

    def at(self, child: Node[S_co]) -> Context[S_co]:
        """The context that a child gets, for a look at its state."""
        return Context(self.agent, self._position._child(child))

    def state(self, factory: Callable[[], T]) -> T:
        """This agent's state at this position, made by `factory()` on first use. A swap drops it.

        A position has one state, so keep several things in one object.
        """
        more = self.agent._more()
        if more.node_state is None:
            more.node_state = {}
        return _get_or_make(more.node_state, self._position, factory)

    def agent_state(self, key: Hashable, factory: Callable[[], T]) -> T:
        """State that all nodes of this agent share under `key`. It survives a swap."""
        more = self.agent._more()
        if more.agent_state is None:
            more.agent_state = {}
        return _get_or_make(more.agent_state, key, factory)

    def checkpoint(self) -> None:
        """Raise here if this branch has been interrupted. It never waits."""
        fiber = self.agent._loop.current
        if fiber.cancelled:
            fiber.checkpoint()

    def scope(self) -> Scope:
        return Scope(self.agent, self._position)

    def group(self) -> Group:
        return Group(self.agent, self._position)

    def pacer(self) -> Pacer:
        return Pacer(self.agent)

    def countdown(self, seconds: float) -> Countdown:
        return Countdown(self.agent, check_amount(seconds, "the length of a countdown"))


def _get_or_make(store: dict[Any, Any], key: Hashable, factory: Callable[[], T]) -> T:
    if key not in store:
        store[key] = factory()
    return store[key]  # type: ignore[no-any-return]


class Pacer:
    """Keeps an endless loop from freezing the world: `await pacer.pace()` after every pass."""

    __slots__ = ("_fiber", "_loop", "_tick", "_wakes")

    def __init__(self, agent: Agent[Any]) -> None:
        self._loop = loop = agent._loop
        self._fiber = loop.current
        self._tick = loop.tick
        self._wakes = self._fiber.wakes

    async def pace(self) -> None:
        """Wait for the next frame if the pass never suspended."""
        if self._loop.tick == self._tick:
            await rest(self._fiber, self._wakes)
        self._tick = self._loop.tick
        self._wakes = self._fiber.wakes


class Countdown:
    """Runs down on the agent's clock, which stands while the agent is paused. It needs no timer."""

    __slots__ = ("_agent", "_end")

    def __init__(self, agent: Agent[Any], seconds: float) -> None:
        self._agent = agent
        self._end = agent._clock() + agent._loop.timers.ticks(seconds)

    @property
    def remaining(self) -> float:
        """Seconds left; 0.0 once it has run out."""
        return max(0, self._end - self._agent._clock()) / self._agent._loop.timers.per_second
