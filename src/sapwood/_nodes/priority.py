from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, final

import attrs

from .._agents.context import Context
from .._agents.pacing import SwitchLimit
from .._agents.progress import FAILED, REST, SUCCEEDED, Progress, Watcher, run_by
from .._agents.sources import Lookout
from .._agents.state import AgentState
from .._checks import check_amount, holds, truth_of
from .._trees.node import Node, S
from .._trees.position import Position, running_node
from .fields import Composite
from .guard import Guard, Preemptor
from .timing import Cooldown


class _Lineup:
    """What all agents share about the children of one Priority."""

    def __init__(self, children: tuple[Node[Any], ...]) -> None:
        preemptors = {number: node for number, node in enumerate(children) if isinstance(node, Preemptor)}
        self.lookouts = {number: Lookout(node.watch, node.every) for number, node in preemptors.items()}
        # For each child: a function of the subject that says whether it is ready, if there is one.
        self.tests = [
            node.when if type(node) is Guard and type(node.child) is not Cooldown else None
            for node in children
        ]
        self.need_context = [number for number in preemptors if self.tests[number] is None]
        self.need_arming = [
            number for number, each in self.lookouts.items() if not each.steady or self.tests[number] is None
        ]


def _is_ready(node: Preemptor[Any], ctx: Context[Any], subject: object) -> object:
    return node.is_ready(ctx)


class _Choosing(Progress):
    """One scope serves all children. Each preemptor left of the running child has an active watcher in it.

    A preemptor that has failed is *latched*: it takes over only after it has been seen not to be ready.
    """

    __slots__ = (
        *("any_latched", "child", "following", "lineup", "request", "result", "switches", "tests", "watched"),
        "watchers",
    )
    scoped = loops = True

    def __init__(self, node: Priority[Any], agent: AgentState, position: Position) -> None:
        super().__init__(node, agent, position)
        self.lineup = lineup = node._lineup
        self.tests: list[Callable[[Any], object] | None] = lineup.tests
        if lineup.need_context:
            self.tests = lineup.tests.copy()
            for number in lineup.need_context:
                child = position.children[number]
                self.tests[number] = partial(_is_ready, running_node(child), Context(agent, child))
        self.watchers: list[Watcher | None] = [None] * len(self.tests)
        self.watched = 0  # the watchers of the children before this one are active
        self.any_latched = False

    def record(self) -> dict[str, Any]:
        return {"latched": [number for number, each in enumerate(self.watchers) if each and each.latched]}

    def start(self, first: int = 0, afresh: bool = True) -> int:
        """Pick the first child from there on that is ready, or that does not say."""
        if afresh:
            self.switches: SwitchLimit | None = None
            if self.any_latched:
                self._unlatch_from(0)
        tests, subject, child = self.tests, self.agent.subject, first
        while child < len(tests):
            test = tests[child]
            if (
                test is None
                or (truth := test(subject)) is True
                or (truth is not False and truth_of(truth, test))
            ):
                break
            child += 1
        else:
            return FAILED
        if child != self.watched or self.lineup.need_arming:
            self._watch_left_of(child)
        self.child = child
        return child

    def advance(self, result: object) -> int:
        if result and not self.scope.interrupted:
            return SUCCEEDED
        self.result, self.following = result, self.child
        if result is not None:  # an interrupt may have waited for the child to end
            self.following += 1
            if self.tests[self.child] is not None:
                self._watcher(self.child).latched = self.any_latched = True
        self.switches = self.switches or SwitchLimit(self.scope.fiber, len(self.tests))
        self.request = self.switches.count()
        return self._switch() if self.request is None else REST

    def go_on(self) -> int:
        assert self.switches is not None
        self.switches.restart()
        return self._switch()

    def _switch(self) -> int:
        for number in range(self.following):
            if (watcher := self.watchers[number]) is None:
                continue
            if not holds(watcher.condition, self.agent.subject):
                watcher.latched = False
            elif not watcher.latched:
                if self.any_latched:
                    self._unlatch_from(number)
                return self.start(number, afresh=False)
        return SUCCEEDED if self.result else self.start(self.following, afresh=False)

    def _unlatch_from(self, first: int) -> None:
        self.any_latched = first > 0
        for watcher in self.watchers[first:]:
            if watcher is not None:
                watcher.latched = False

    def _watcher(self, number: int) -> Watcher:
        watcher, test = self.watchers[number], self.tests[number]
        if watcher is None:
            assert test is not None
            watcher = self.lineup.lookouts[number].watcher(
                self.scope, test, True, self.position.children[number]
            )
            self.watchers[number] = watcher
        return watcher

    def _watch_left_of(self, child: int) -> None:
        watchers, scope, before, self.watched = self.watchers, self.scope, self.watched, child
        for number in range(child, before) if child < before else range(before, child):
            if self.tests[number] is not None:
                (watchers[number] or self._watcher(number)).active = number < child
        polled = []
        for number in self.lineup.need_arming:
            if number >= child:
                break
            watcher = watchers[number]
            assert watcher is not None
            watcher.arm()
            if watcher.period:
                polled.append(watcher)
            if self.lineup.tests[number] is None:
                node, ctx = watcher.condition.args  # type: ignore[attr-defined]
                if seconds := check_amount(node.ready_in(ctx), "what ready_in() gives"):
                    scope.set_alarm(self.agent.loop.timers.ticks(seconds), watcher.notify, late=False)
        scope.guards = tuple(polled)


@final
@attrs.frozen(init=False)
class Priority(Composite[S]):
    """A Selector in which a Guard, or another Preemptor, left of the running child takes over."""

    _lineup: _Lineup = attrs.field(init=False, repr=False, eq=False)

    def __init__(self, *children: Node[S], name: str | None = None) -> None:
        self.__attrs_init__(children, name=name)
        object.__setattr__(self, "_lineup", _Lineup(children))

    run = run_by(_Choosing)
