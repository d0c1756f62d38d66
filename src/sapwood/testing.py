"""Test an agent on game time, with scripted leaves and a log of what started and how it ended."""

from __future__ import annotations

import contextvars
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self

import attrs

from ._agents.agent import Agent
from ._agents.events import Event, EventKind
from ._agents.scheduler import Scheduler
from ._agents.waits import current_agent, now, shield, sleep
from ._checks import as_text, brief, check_amount, check_function, check_plain_function, is_awaitable
from ._nodes.leaves import Action
from ._trees.node import Node
from ._trees.status import Status

__all__ = ["Entry", "Stage", "scripted"]

_Outcome = Status | bool | Exception

_LONGEST_RUN = 3600.0
_MARKS = {
    EventKind.START: "+",
    EventKind.SUCCESS: "=",
    EventKind.FAILURE: "-",
    EventKind.INTERRUPT: "x",
    EventKind.ERROR: "!",
}


@attrs.frozen
class Entry:
    """One line of a stage's log. As text: + start, = success, - failure, x interrupt, ! error."""

    kind: EventKind
    leaf: str
    time: float
    agent: str

    def __str__(self) -> str:
        return f"{_MARKS[self.kind]}{as_text(self.leaf)}@{round(self.time, 9):.12g}"


_entries: contextvars.ContextVar[list[Entry] | None] = contextvars.ContextVar("sapwood_log", default=None)


class Stage:
    """A world for a test, which logs the leaves of the agents that it spawns.

    It makes a stepped scheduler with seed 0 unless it is given one. With `trace=False` it logs only
    scripted leaves, and the agents run compiled, as they do in production.
    """

    def __init__(self, world: Scheduler | None = None, *, trace: bool = True) -> None:
        self.world = Scheduler(seed=0) if world is None else world
        self.entries: list[Entry] = []
        self._trace = trace
        self._agents: weakref.WeakKeyDictionary[Agent[Any], None] = weakref.WeakKeyDictionary()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.world.close()

    @property
    def log(self) -> str:
        """Such as "+Patrol@0 xPatrol@3 +Flee@3 =Flee@5"."""
        return " ".join(map(str, self.entries))

    def log_of(self, agent: Agent[Any]) -> str:
        return " ".join(str(entry) for entry in self.entries if entry.agent == agent.name)

    def spawn(
        self, tree: Node[Any], subject: Any = None, *, name: str | None = None, delay: float = 0
    ) -> Agent[Any]:
        token = _entries.set(self.entries)
        try:
            agent = self.world.spawn(tree, subject, name=name, delay=delay)
        finally:
            _entries.reset(token)
        if self._trace:
            agent.observe(_record_leaf)
        self._agents[agent] = None
        return agent

    def at(self, time: float, fn: Callable[[], object]) -> None:
        """Call `fn()` at that game time, as the rest of the game would."""
        check_plain_function(fn, "the function to call")
        if check_amount(time, "the time") < self.world.now:
            raise ValueError(f"it is already {self.world.now:g} s, so nothing can happen at {time:g} s")

        def call(_: None) -> None:
            fn()

        self.world.spawn(Action(call), name=f"at {time:g}", delay=time - self.world.now)

    def run(self, seconds: float | None = None) -> None:
        """Play that much game time; or else until the agents are done, which must be within an hour."""
        if seconds is not None:
            self.world.advance(seconds)
            return
        was_paused = self.world.paused
        usher = self.world.spawn(Action(self._pause_at_the_end), name="usher")
        try:
            self.world.advance(_LONGEST_RUN)
        finally:
            usher.cancel()
            if not was_paused:
                self.world.resume()
        self.world.advance(0)
        for agent in self._agents:
            if not agent.done:
                raise AssertionError(
                    f"{agent!r} is still running after {_LONGEST_RUN:g} s, at {agent.where()[0]}; "
                    "for a tree that never ends, pass the time to play: stage.run(10)"
                )

    async def _pause_at_the_end(self, _: None) -> None:
        while running := [agent for agent in self._agents if not agent.done]:
            for agent in running:
                await agent.wait()
        self.world.resume()  # advance() plays a paused world too, and only a change of pace stops it
        self.world.pause()


def _record(kind: EventKind, leaf: str) -> None:
    if (entries := _entries.get()) is not None:
        entries.append(Entry(kind, leaf, now(), current_agent().name))


def _record_leaf(event: Event) -> None:
    node = event.position.node
    if not event.position.children and not (isinstance(node, Action) and isinstance(node.fn, _Script)):
        _record(event.kind, node.label)


def scripted(
    name: str,
    seconds: float = 0,
    result: _Outcome | Iterable[_Outcome] = Status.SUCCESS,
    *,
    effect: Callable[[Any], object] | None = None,
    cleanup: float = 0,
) -> Node[Any]:
    """A leaf that takes `seconds`, calls `effect(subject)`, and gives `result` or raises it.

    Several results are given in turn, for each agent, and the last one from then on. When it is
    interrupted, the leaf spends `cleanup` seconds behind a shield.
    """
    results = tuple(result) if isinstance(result, Iterable) else (result,)
    if not results or not all(isinstance(each, _Outcome) for each in results):
        raise TypeError(
            f"result= takes a Status, a bool, an exception, or a list of them; got {brief(result)}"
        )
    if effect is not None:
        check_function(effect, "effect=")
    script = _Script(
        name, check_amount(seconds, "seconds"), results, effect, check_amount(cleanup, "cleanup=")
    )
    return Action(script, name=name)


@attrs.frozen(eq=False)
class _Script:
    name: str
    seconds: float
    results: tuple[_Outcome, ...]
    effect: Callable[[Any], Any] | None
    cleanup: float
    runs: weakref.WeakKeyDictionary[Agent[Any], int] = attrs.Factory(weakref.WeakKeyDictionary)

    async def __call__(self, subject: Any) -> bool:
        _record(EventKind.START, self.name)
        ending: EventKind | None = EventKind.INTERRUPT
        try:
            succeeded = await self._play(subject)
            ending = EventKind.SUCCESS if succeeded else EventKind.FAILURE
            return succeeded
        except Exception:
            ending = EventKind.ERROR
            raise
        except GeneratorExit:
            ending = None
            raise
        finally:
            try:
                if ending is EventKind.INTERRUPT and self.cleanup:
                    with shield():
                        await sleep(self.cleanup)
            finally:
                if ending is not None:
                    _record(ending, self.name)

    async def _play(self, subject: Any) -> bool:
        if self.seconds:
            await sleep(self.seconds)
        if self.effect is not None and is_awaitable(effect := self.effect(subject)):
            await effect
        agent = current_agent()
        run = self.runs[agent] = self.runs.get(agent, -1) + 1
        result = self.results[min(run, len(self.results) - 1)]
        if isinstance(result, Exception):
            raise result
        return bool(result)
