"""The node that runs a state machine."""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import Any, final

import attrs

from .._agents.pacing import SwitchLimit
from .._agents.progress import (
    FAILED,
    OFF,
    ON,
    REST,
    SUCCEEDED,
    Progress,
    Watcher,
    alarms_with_argument,
    listen,
    run_by,
    stop_listening,
)
from .._agents.records import Json, Loader, Saver
from .._agents.signal import Signal
from .._agents.sources import NO_SOURCES, signals_of
from .._agents.state import AgentState
from .._checks import brief, call_plain, holds
from .._trees.node import Node, S
from .._trees.position import Position
from .._trees.status import FAILURE, SUCCESS
from .chart import Chart, Exits, Way
from .fields import amount_for
from .states import State, Transition


class _Visiting(Progress):
    """Events are queued for as long as the machine runs, so that none is lost while it changes state."""

    __slots__ = (
        *("chart", "entered", "events", "exits", "heard", "request", "state", "switches", "target"),
        *("triggers", "watchers"),
    )
    scoped = loops = True
    state: int
    exits: Exits
    target: int | None  # the state for which the present one is being left

    def __init__(self, node: StateMachine[Any], agent: AgentState, position: Position) -> None:
        super().__init__(node, agent, position)
        self.chart = node._chart
        self.entered = False  # so the state's `exit` is owed
        self.events: deque[Signal[Any]] | None = None
        self.triggers: dict[Way, tuple[Signal[Any], ...]] = {}
        self.heard: tuple[Signal[Any], ...] = ()  # all of those
        self.watchers: dict[Way | None, Watcher] = {}  # under None, that of the events

    def start(self) -> int:
        subject, field = self.agent.subject, self.node.field
        if field is not None and not hasattr(type(subject), field) and not hasattr(subject, "__dict__"):
            raise TypeError(
                f"StateMachine(field={field!r}) needs that field on {type(subject).__name__}: "
                f'declare it as `{field}: str = sapwood.watched("")`'
            )
        self.switches = SwitchLimit(self.scope.fiber, len(self.chart.states))
        if self.chart.by_event:
            self._listen_for(self.chart.by_event)
        return self._enter(0)

    def advance(self, result: object) -> int:
        if self.target is None:
            if self.chart.states[self.state].result is not None:
                return SUCCEEDED if result else FAILED
            self.target = self.exits.by_result[SUCCESS if result else FAILURE].target
        self.request = self.switches.count()
        return self._enter(self._leave()) if self.request is None else REST

    def go_on(self) -> int:
        self.switches.restart()
        return self._enter(self._leave())

    def stop(self) -> None:
        for signal in self.heard:
            stop_listening(signal, self)
        self.events, self.heard = None, ()
        for way, watcher in self.watchers.items():  # compiled code keeps them for the next run
            watcher.level = ON if way is None else OFF
        if self.entered and not self.agent.has_moved(self.position):
            self.entered = False
            if (hook := self.chart.states[self.state].exit) is not None:
                call_plain(hook, self.agent.subject)

    def release(self) -> None:
        self.watchers.clear()
        self.scope.release()

    def _enter(self, number: int) -> int:
        """Go through states until one has no way out that is open already."""
        chart, subject = self.chart, self.agent.subject
        while True:
            state = chart.states[number]
            self.state, self.target = number, None
            if self.node.field is not None:
                setattr(subject, self.node.field, state.key)
            if state.enter is not None:
                call_plain(state.enter, subject)
            self.entered = True
            self.exits = exits = chart.exits[number] or chart.exits_of(number)
            for way in exits.by_condition:
                if self._try(way, subject):
                    break
            else:
                if not (self.events and self._take_event(subject)):
                    self.scope.guards = ()
                    self._arm(exits.armed)
                    return number
            self.request = self.switches.count()
            if self.request is not None:
                return REST
            number = self._leave()

    def _leave(self) -> int:
        assert self.target is not None
        self.entered = False
        if (hook := self.chart.states[self.state].exit) is not None:
            call_plain(hook, self.agent.subject)
        for way in self.exits.armed:
            if way in self.watchers:
                self.watchers[way].level = OFF
        if self.scope.fiber.cancelled:
            self.scope.fiber.checkpoint()
        return self.target

    # Conditions and timers

    def _arm(self, ways: list[Way]) -> None:
        for way in ways:
            if way.transition.after is None:
                self._watch(way).arm()
            else:
                seconds = amount_for(self.agent.subject, way.transition.after, "Transition's `after`")
                ticks = self.agent.loop.timers.ticks(seconds)
                self.scope.set_alarm(ticks or 1, partial(self._time_is_up, way), False)

    def _watch(self, way: Way) -> Watcher:
        watcher = self.watchers.get(way)
        if watcher is None:
            place = 1 + self.chart.numbers[way]
            watcher = way.lookout.watcher(self.scope, partial(self._look, way), True, self.position, place)
            self.watchers[way] = watcher
        watcher.level = ON
        if watcher.period:
            self.scope.add_guard(watcher)
        return watcher

    def _look(self, way: Way, subject: Any) -> bool:
        if way.target == self.state and way.on_condition and way not in self.exits.by_condition:
            return any(self._try(other, subject) for other in self.exits.outranked_by)
        return self._try(way, subject)

    def _time_is_up(self, way: Way) -> None:
        if self.scope.interrupted:
            return
        if self._try(way, self.agent.subject):
            self.scope.interrupt("interrupted", self.position)
        else:
            self._watch(way).arm()

    def _try(self, way: Way, subject: Any) -> bool:
        when = way.transition.when
        if when is not None and not holds(when, subject):
            return False
        for holder in self.exits.outranked_by.get(way, ()):
            if holder.transition.when is not None and holds(holder.transition.when, subject):
                return False
        self.target = way.target
        return True

    # Events

    def _signals_of(self, way: Way) -> tuple[Signal[Any], ...]:
        return signals_of(way.transition.on, self.agent.subject)  # type: ignore[arg-type]

    def _listen_for(self, ways: list[Way]) -> None:
        for way in ways:
            self.triggers[way] = self._signals_of(way)
        signals = dict.fromkeys([signal for each in self.triggers.values() for signal in each])
        for signal in self.heard:
            if signal not in signals:
                stop_listening(signal, self)
        self.heard = tuple(signals)
        for signal in signals:
            listen(signal, self)
        watcher = self.watchers.get(None)
        if watcher is None:
            watcher = self.watchers[None] = NO_SOURCES.watcher(
                self.scope, self._take_event, True, self.position
            )
        watcher.listen_to(self.heard)

    def notify(self, signal: Any, payload: object) -> None:
        if self.events is None:
            self.events = deque()
        self.events.append(signal)

    def _take_event(self, subject: Any) -> bool:
        while self.events:
            signal = self.events.popleft()
            taken = any(
                signal in self.triggers[way] and self._try(way, subject) for way in self.exits.by_event
            )
            # A function among several sources may give other signals now.
            if following := [way for way in self.chart.following if signal in self.triggers[way]]:
                self._listen_for(following)
            if taken:
                return True
        self.events = None
        return False

    # Saving

    def record(self, saver: Saver) -> Json:
        record: Json = {"state": self.state}
        if (switches := self.switches.record()) != [0, None]:
            record["switches"] = switches
        if self.target is not None:
            record["leaving_for"] = self.target
        ways: dict[Way, Json] = {}
        if self.scope.is_open:
            for way in self.exits.armed:
                if (watcher := self.watchers.get(way)) is not None and watcher.level == ON:
                    found = saver.watcher(watcher)
                    if found or way.transition.after is not None:
                        ways[way] = found
            for alarm, way in alarms_with_argument(self.scope):
                ways[way] = {"timer": saver.number(alarm)}
        if self.triggers:
            for way in self.chart.changeable:
                ways[way] = saver.signals(self.triggers[way])
            record["listener"] = saver.listener(self, self.heard)
            record |= saver.watcher(self.watchers[None])
        if ways:
            record["transitions"] = [[*way.key, found] for way, found in ways.items()]
        if self.events:
            places = {s: [*way.key, n] for way, each in self.triggers.items() for n, s in enumerate(each)}
            record["events"] = [places[signal] for signal in self.events if signal in places]
        return record

    def restore(self, record: Json, loader: Loader, child: int | None) -> None:
        chart = self.chart
        self.state = number = loader.child(record["state"])
        self.target = loader.child(record["leaving_for"]) if "leaving_for" in record else None
        self.exits = chart.exits[number] or chart.exits_of(number)
        self.switches = SwitchLimit(self.scope.fiber, len(chart.states))
        if "switches" in record:
            self.switches.restore(*record["switches"])
        self.entered = True

        def way_at(owner: int, target: int, cause: str) -> Way | None:
            return chart.by_key.get((*loader.children([owner, target]), cause))

        ways = {way_at(*key): found for *key, found in record.get("transitions", ())}
        if chart.by_event:
            for way in chart.by_event:
                self.triggers[way] = loader.signals(ways.get(way, {})) or self._signals_of(way)
            self._listen_for([])
            loader.listener(record.get("listener"), self, self.heard)
            loader.watcher(self.watchers[None], record)
            for *key, place in record.get("events", ()):
                for signal in self.triggers.get(way_at(*key), ())[place : place + 1]:  # type: ignore[arg-type]
                    self.notify(signal, None)
        for way in self.exits.armed if child is not None else ():
            found = ways.get(way)
            if found is not None and "timer" in found:
                loader.alarm(found["timer"], self.scope, partial(self._time_is_up, way), late=False)
            elif found is not None or way.transition.after is None:
                loader.watcher(self._watch(way), found or {})
            elif self.target is None and "interrupt" not in record:  # it has been added since the save
                self._arm([way])


@final
@attrs.frozen(init=False)
class StateMachine(Node[S]):
    """Starts in its first State. A Transition given here, beside the states, leads out of any of them.

    The key of the present state is written to the subject's attribute `field`, for guards to watch.
    """

    states: tuple[State[S], ...]
    transitions: tuple[Transition[S], ...] = attrs.field(repr=False)
    field: str | None = attrs.field(default=None, kw_only=True)
    _chart: Chart = attrs.field(init=False, repr=False, eq=False)

    def __init__(
        self, *parts: State[S] | Transition[S], field: str | None = None, name: str | None = None
    ) -> None:
        for part in parts:
            if not isinstance(part, State | Transition):
                raise TypeError(
                    f"StateMachine takes States and Transitions, not {brief(part)}; "
                    'a tree goes into a state: State("name", tree=...)'
                )
        if field is not None and not isinstance(field, str):
            raise TypeError(f'field= must be the name of an attribute, such as "state"; got {brief(field)}')
        states = tuple(part for part in parts if isinstance(part, State))
        transitions = tuple(part for part in parts if isinstance(part, Transition))
        object.__setattr__(self, "_chart", Chart(states, transitions))
        self.__attrs_init__(states, transitions, field=field, name=name)

    run = run_by(_Visiting)
