"""Writes agents, and all that they hold, as one document. It disturbs nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import attrs

from .._agents.agent import Agent, face_over, own_random, state_of
from .._agents.fields import field_of
from .._agents.records import VARIABLES, Json
from .._agents.signal import Signal, subscribed_fields, subscriptions_to
from .._agents.state import UNSTARTED, AgentState, Storage
from .._agents.world import World
from .._checks import brief
from .._kernel.agenda import read_agenda, read_pause
from .._kernel.fiber import COMMITTED, FOREVER, READY, Fiber, Park
from .._kernel.signals import listeners_of
from .._kernel.watcher import Poll
from .._objects import Encoder, Unsavable
from .._trees.position import Position, graft_of, lineage, order_of, running_node
from ._kinds import Split, for_saving
from ._moved import Outside
from ._node_writer import Cut, NodeWriter
from ._references import References, Tree
from ._report import Restart
from ._shapes import rows_of


@attrs.frozen
class Journey:
    """What sets travelling to another zone apart from being packed."""

    why_it_stays: Callable[[int], str | None]  # both are given an object's id
    is_subject: Callable[[int], bool]
    parts: list[
        tuple[object, Json]
    ]  # of what stays: a variable may hold them, as the other zone has its like
    branches: set[Fiber]  # must not restart
    party: set[AgentState]  # all who set out together, of whom some may be tried without the others


@attrs.define
class Findings:
    """What a careful pass has found out, so that a later one need not read any object to know it."""

    cuts: dict[Fiber, Cut] = attrs.Factory(dict)
    unsavable: dict[int, tuple[object, str]] = attrs.Factory(dict)  # of what can be done without, by id
    splits: dict[int, Split] = attrs.Factory(dict)
    names: dict[int, Json] = attrs.Factory(dict)
    stand_ins: list[object] = attrs.Factory(list)  # which `names` has by id
    graph: Encoder | None = None
    own: int = 0  # so many of its objects are the game's state
    numbers: dict[Any, int] = attrs.Factory(dict)
    sources: dict[Any, int] = attrs.Factory(dict)  # signals and agents, with how many of our waiters each has


class Saver:
    """Unless it is `careful`, it reads the objects last and all together, and fails if any is unsavable."""

    fiber: Fiber

    def __init__(
        self,
        world: World,
        agents: list[AgentState],
        references: References,
        *,
        careful: bool = False,
        leaving: bool = False,
        journey: Journey | None = None,
        earlier: Findings | None = None,
    ) -> None:
        self.world = world
        self.careful = careful
        self.vocabulary = references.vocabulary
        self.leaving = leaving  # these agents are taken out of their world
        self.journey = journey
        self.findings = earlier or Findings()
        self.restarts: list[Restart] = []
        self.mailboxes: list[Any] = []
        self.nodes = NodeWriter(self)
        self._agents = dict.fromkeys(agents)
        self._references = references
        self._names, self._fallbacks = references.current()
        self._places = references.meeting_places()
        self._fallbacks += journey.parts if journey else ()
        extensions = [*for_saving(self, references.vocabulary), *self.nodes.generators.extensions()]
        self.encoder = Encoder(
            references.vocabulary, extensions, self._names, journey.why_it_stays if journey else None
        )
        self.value = self.encoder.value
        self.block, self.count = self.nodes.block, self.nodes.count
        self._repeats = earlier is not None
        self._graph = (
            self.encoder if self.findings.graph is None else self.findings.graph
        )  # says what the game's state holds
        self._in_game_state = True
        self._numbers, self._sources = self.findings.numbers, self.findings.sources
        self._trees: dict[str, Tree] = {}
        self._lost: list[Restart] = []
        self._searched: dict[int, tuple[object, Json]] | None = None
        self._variables = {variable: (name, concerns) for name, (variable, concerns) in VARIABLES.items()}

    # The document

    def write(self, state: object) -> Json:
        """All but the objects, which `finish` reads."""
        document: Json = {
            "state": self.value(state, "state"),
            **({"travelled": True} if self.journey else {}),
        }
        roots = [agent for agent in self._agents if agent.fiber and agent.fiber.parent is None]
        for agent in roots:
            if self._references.tree_of(agent.root) is None:
                fix = ", or step until its swap is done" if agent.ties and agent.ties.next_tree else ""
                raise Unsavable(f"{agent}.tree", _not_in_catalog(agent.root) + fix)
            self.value(agent.subject, f"{agent}.subject")
            if agent.storage is not None:
                self.value(agent.storage.lasting, f"{agent}.blackboard")
                self.value(agent.storage.inbox, f"{agent}.inbox")
        if not self.leaving:
            document["contents"] = [*self._contents()]
        self._end_game_state()
        records = [self._agent(agent) for agent in self._agents if self.nodes.keeps(agent)]
        if not self._repeats:
            self._follow_subscriptions()
        numbers = self._numbers
        for record, agent in records:
            if agent.pause is not None:
                timers, jobs = read_pause(agent.pause, numbers)
                record["paused"] = [[[numbers[t], ticks] for t, ticks in timers], [numbers[j] for j in jobs]]
        agenda = attrs.asdict(read_agenda(self.world, numbers), recurse=False)
        by_time = [[ticks, [numbers[each] for each in waiters]] for ticks, waiters in agenda.pop("timers")]
        return document | {
            "agents": [record for record, _ in records],
            "agenda": {
                "timers": by_time,
                **{k: [numbers[each] for each in v] for k, v in agenda.items() if v},
            },
            "listeners": [*self._listeners()],
            "calls": self.nodes.calls_table(),
            "sketches": self.nodes.sketches,
            "lost": [attrs.astuple(lost) for lost in self._lost],
        }

    def finish(self, document: Json) -> Json:
        if self._repeats:
            self._follow_subscriptions()
        objects = self.encoder.table()
        names = [name for group in objects if group["kind"] == "reference" for name in group["keys"]]
        while names:
            for place in name[2:] if (name := names.pop())[0] == "tree" else ():
                if place[0] not in self._trees:
                    self._trees[place[0]] = tree = self._references.trees[place[0]]
                    names.append(tree.name)
        trees = {
            tree.id: {"root": tree.name, "nodes": rows_of(tree.root, self._references)}
            for tree in self._trees.values()
        }
        return document | {"trees": trees, "objects": objects}

    def _contents(self) -> Iterable[Json]:
        """What is in the mailboxes that are named, and not copied."""
        for place in self._places:
            name = self._names[id(place)]
            if hasattr(place, "_refill") and name[0] != "shared":
                label = ".".join(name[1:]) if name[0] == "module" else f"a {name[1]} of {name[2][0]!r}"
                yield [self.value(place), self.encoder.values(place._record(self), f"a message in {label}")]

    def _end_game_state(self) -> None:
        if self._repeats:
            self._names.update(self.findings.names)
        else:
            self._follow_subscriptions()
            fallbacks = {id(obj): name for obj, name in self._fallbacks if obj not in self.encoder}
            self._names.update(fallbacks | self._names)
            self._report_doubles()
            self.findings.names, self.findings.graph = self._names, self.encoder
            self.findings.own = len(self.encoder)
        self._in_game_state = False

    def _report_doubles(self) -> None:
        """After a restore, a tree would go on with its own object, and the game with the copy."""
        for obj, name in self._fallbacks:
            if (
                name[0] == "tree"
                and id(obj) not in self._names
                and type(obj).__hash__ in (None, object.__hash__)
            ):
                reason = (
                    f"it holds a {name[1]} of which the save has a copy, so there would be two: "
                    "let leaves reach it from their subject, or name it in shared="
                )
                self._lost.append(Restart("the tree", name[2][0], reason))
                self.restarts.append(self._lost[-1])

    def _follow_subscriptions(self) -> None:
        """No object of the game's leads to the signal of its field, or to its method's subscription."""
        self.encoder.flush()
        waiting: list[tuple[object, object]] = [
            (field[0], each) for each in [*subscribed_fields.values()] if (field := field_of(each))
        ]
        for signal in self._places:
            for subscription in subscriptions_to(signal) if isinstance(signal, Signal) else ():
                waiting.append((subscription.owner(), subscription))
        while reached := [
            each
            for owner, each in waiting
            if owner in self.encoder and id(owner) not in self._names and each not in self.encoder
        ]:
            for each in reached:
                self.value(each, f"a subscriber to {getattr(each, 'name', None) or 'a signal'}")
            self.encoder.flush()

    def _listeners(self) -> Iterable[Json]:
        for source, count in self._sources.items():
            if count < 2:
                continue
            if isinstance(source, AgentState):
                waiters = [getattr(callback, "__self__", None) for callback in source.tied().on_done or ()]
                source = source.face
            else:
                waiters = [*listeners_of(source)]
            if source in self.encoder or self._is_known(source):
                yield [self.value(source), [self._numbers[each] for each in waiters if each in self._numbers]]

    def _agent(self, agent: AgentState) -> tuple[Json, AgentState]:
        assert agent.fiber is not None
        record = {"agent": self.value(agent.face, str(agent)), "clock": agent.clock(), "fibers": []}
        if agent.fiber.parent is not None:
            record["nested"] = True
        if agent.ties is not None and agent.ties.next_tree is not None:
            if self._references.tree_of(root := agent.ties.next_tree[0]) is None:
                raise Unsavable(f"{agent}.tree", _not_in_catalog(root))
            record["swap_to"] = self.value(root)
        if agent.ties is not None and isinstance(moved := agent.ties.moved, Outside):
            record["moved"] = self.encoder.values(moved.restarted)
        if agent.storage is not None:
            self._storage(agent, record)
        if self.careful:
            self.encoder.flush()
        fibers = [(agent.fiber, agent.root)]
        while fibers:
            fiber, root = fibers.pop()
            record["fibers"].append(self._fiber(agent, fiber, root))
            fibers += self.nodes.branches
        return record, agent

    def _storage(self, agent: AgentState, record: Json) -> None:
        assert agent.storage is not None
        for position, state in (agent.storage.by_position or {}).items():
            graft = graft_of(position)
            if graft is not None and graft.is_forgotten:
                continue
            if all(self._can_keep(agent, position, each, "its ctx.state()") for each in (graft, state)):
                place = order_of(position) if graft is None else self.value(position)
                record.setdefault("states", []).append([place, self.value(state)])
        if agent.storage.failure is not None:
            record["failure"] = self._error_of(agent, agent.storage.failure[0], "in `last_failure`")
        for key, state in (agent.storage.by_key or {}).items():
            what = f"ctx.agent_state({brief(key)})"
            if self._can_keep(agent, agent.root, key, what) and self._can_keep(
                agent, agent.root, state, what
            ):
                record.setdefault("agent_states", []).append([self.value(key), self.value({key: state})])

    def _fiber(self, agent: AgentState, fiber: Fiber, root: Position) -> Json:
        self.fiber = fiber
        record: Json = {"number": self.number(fiber)}
        if (graft := graft_of(root)) is not None:
            record["within"] = self.value(graft)
        is_cut = self.nodes.write(agent, fiber, root, record)
        if fiber.cancel_reason is not None:
            record["cancelled"] = fiber.cancel_reason
        if not is_cut:
            waiting = fiber.waiting
            if fiber.pending is not None:
                pending = fiber.pending
                record["raises"] = self.error(pending) if isinstance(pending, BaseException) else None
            if waiting is FOREVER or waiting is READY or waiting is COMMITTED:
                record["waits"] = waiting
            elif isinstance(waiting, Park) or waiting is None:  # with None, a task is about to take its turn
                record["waits"] = "event" if waiting else "its turn"
        for variable, value in fiber.context.items() if fiber.context else ():
            name, concerns = self._variables.get(variable, (None, None))
            is_saved = concerns(value, agent.face) if concerns else id(variable) in self._names
            if is_saved and self._can_keep(agent, root, value, f"the context variable {variable.name}"):
                record.setdefault("context", []).append([name or self.value(variable), self.value(value)])
        return record

    def _can_keep(self, agent: AgentState, position: Position, obj: object, what: str) -> bool:
        if (problem := self.problem_with(obj)) is not None:
            self._lost.append(Restart(str(agent), position.path, f"{what} is lost: {problem}"))
            self.restarts.append(self._lost[-1])
        return problem is None

    def problem_with(self, obj: object, *, is_likely: bool = False) -> str | None:
        """Unless the saver is careful, or a problem `is_likely`, it is taken that there is none."""
        if (self.careful or is_likely) and id(obj) not in self.findings.unsavable:
            self.encoder.flush()
            mark = self.encoder.mark()
            try:
                self.value(obj)
                self.encoder.flush()
            except Unsavable as error:
                self.encoder.rollback(mark)
                self.findings.unsavable[id(obj)] = obj, str(error)
        return self.findings.unsavable.get(id(obj), (None, None))[1]

    # What records call

    def number(self, waiter: object) -> int:
        return self._numbers.setdefault(waiter, len(self._numbers))

    def listener(self, listener: object, sources: Iterable[Any]) -> int:
        for source in sources:
            self._sources[source] = self._sources.get(source, 0) + 1
        return self.number(listener)

    def error(self, error: BaseException) -> Json:
        return self._error_of(self.fiber.process, error, "on its way")

    def _error_of(self, agent: Any, error: BaseException, where: str) -> Json:
        if not self._can_keep(agent, agent.root, error, f"the class of a {type(error).__name__} {where}"):
            return self.value(RuntimeError(f"{type(error).__name__}: {error}"))
        return self.value(error)

    def watcher(self, watcher: Any) -> Json:
        record = {} if watcher.find_signals is None else self.signals(watcher.signals)
        for timer in watcher.scope.timers or () if watcher.period else ():
            if type(timer) is Poll and timer.watcher is watcher:
                record["poll"] = self.number(timer)
        if watcher.queued == watcher.scope.epoch:
            watcher.scope.put_links_back()  # which tells it of the last firings
            record["check"] = [
                self.number(watcher),
                self.trigger(watcher.fired, watcher.payload, watcher.sender),
            ]
        return record

    def trigger(self, signal: Any, payload: object, sender: object) -> Json:
        """Only traces tell of it, so what cannot be saved of it is left out."""
        if signal is not None and not self._is_known(signal):
            signal = None
        payload = payload if self.problem_with(payload) is None else None
        return [self.value(signal), self.value(payload), None if sender is None else str(sender)]

    def signals(self, signals: Iterable[Any]) -> Json:
        """A copy of one that the game's state does not hold would never fire, so then none is saved."""
        return {"signals": self.encoder.values(signals)} if all(map(self._is_known, signals)) else {}

    def _is_known(self, signal: Signal[Any]) -> bool:
        if signal in self._graph or id(signal) in self._names:
            return True
        field = field_of(signal)
        return field is not None and (field[0] in self._graph or id(field[0]) in self._names)

    def is_of_the_game(self, module: str) -> bool:
        return module in self._references.code_modules or self._references.vocabulary.allows(module)

    def leaves_behind(self, obj: object) -> bool:
        if self.journey is None:
            return False
        number = self._graph.number_of(obj)
        return id(obj) in self._names or number is None or number >= self.findings.own

    def face_of(self, agent: AgentState) -> Agent[Any]:
        face: Agent[Any] = agent.face or face_over(agent)  # one that is done has let go of its own
        return face

    def refusal(self, reason: str) -> Exception:
        return Unsavable("", reason)

    # Our objects among the game's

    def before_cleanup(self, split: Callable[[Any], Split]) -> Callable[[Any], Split]:
        splits = self.findings.splits

        def remembered(obj: object) -> Split:
            if id(obj) not in splits or not self._repeats:
                splits[id(obj)] = split(obj)
            return splits[id(obj)]

        return remembered if self.leaving else split

    def split_agent(self, face: Agent[Any]) -> Split:
        agent = state_of(face)
        goes_too = agent in (self.journey.party if self.journey else self._agents)
        if not (goes_too or agent.done or agent.number == UNSTARTED):
            where = "that stays behind" if agent.loop is self.world else "of another scheduler"
            raise Unsavable("", f"{face!r} is an agent {where}: keep its `id`, or name it in shared=")
        root = agent.root if self._references.tree_of(agent.root) else None
        if root is None and not agent.done:
            raise Unsavable("", _not_in_catalog(agent.root))
        ties, storage = agent.ties, agent.storage or Storage()
        started = agent.number != UNSTARTED
        name, own_id = agent.name, ties and ties.id
        if started and (self.leaving or agent.loop is not self.world):
            name, own_id = str(agent), agent.id
        error = ties and ties.error
        module = type(error).__module__
        if error is not None and module != "builtins" and not self._references.vocabulary.allows(module):
            error = RuntimeError(f"{type(error).__name__}: {error}")
        identity, outcome = (name, agent.number, own_id), (agent.done, agent.status, error)
        belongings = (agent.subject, own_random(face), storage.lasting, storage.inbox)
        return (), (*identity, root, *belongings, *outcome)

    def split_scheduler(self, scheduler: object) -> Split:
        if scheduler is not self.world.face:
            raise Unsavable("", "it is another scheduler: name it in shared=")
        return (), ()

    def split_position(self, position: Position) -> Split:
        graft = graft_of(position)
        root = lineage(position)[0] if graft is None else Position.of(graft.node)
        if (tree := self._references.tree_of(root)) is None:
            raise Unsavable("", _not_in_catalog(root))
        if tree.id not in self._trees:
            self._trees[tree.id] = tree
            self._names.update(self._references.of_trees | self._names)  # it may have been indexed just now
        if graft is None:
            return (tree.id, order_of(position), root.node), ()
        return (tree.id, order_of(position), root.node, graft.parent), ()

    def attached(self, graft: Position) -> Json:
        """Its root runs as a copy, for which the node that it is a copy of stands."""
        self.split_position(graft)
        self._names[id(running_node(graft))] = self._names[id(running_node(Position.of(graft.node)))]
        return self.value(graft)

    def split_signal(self, signal: Signal[Any]) -> Split:
        field = field_of(signal)
        if field is None and (stand_in := self.stand_in_for(signal)) is not None:
            return (None, None, stand_in), ()
        if field is not None and field[0] not in self._graph:
            self._name_if_found(field[0])
        subscriptions = () if field is not None and id(field[0]) in self._names else subscriptions_to(signal)
        return (signal.name and str(signal.name),) if field is None else field, tuple(subscriptions)

    def stand_in_for(self, place: object) -> object:
        """A meeting place may turn out to have a name when it is too late, so another object takes it."""
        if self.journey is None or not hasattr(place, "_gives_up"):  # or the other zone would need its like
            self._name_if_found(place)
        if id(place) in self._names:
            self._names[id(stand_in := object())] = self._names[id(place)]
            self.findings.stand_ins.append(stand_in)
            return stand_in
        if module := self._references.stray_module_of(place):
            raise Unsavable("", f"{place!r} is at the top of {module!r}: add that to modules=")
        return None

    def _name_if_found(self, obj: object) -> None:
        """What only a coroutine holds may be a part of something that both programs have."""
        if not (self._in_game_state or self._repeats):
            if self._searched is None:
                self._searched = self._references.search(self.journey.is_subject if self.journey else None)
            if id(obj) in self._searched:
                self._names.setdefault(id(obj), self._searched[id(obj)][1])


def _not_in_catalog(root: Position) -> str:
    return f"the tree {root.node.label!r} is not in the catalog: add that very object to Catalog(trees)"
