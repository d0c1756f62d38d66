"""Random trees whose leaves and callbacks do deeds: they write what their own guards watch, or raise."""

import contextlib
from collections import Counter

from hypothesis import strategies as st

import sapwood as sw
from tests.core.host_io import wait_on_io
from tests.core.recipes import Builder, FirstOf, Unless, fields, look_options, looks, node, seconds
from tests.hosts import TRIO_HOSTS

MOST_DEEDS_PER_INSTANT = 300_000  # far beyond the livelock budget of the tests

setting = node("set", fields, st.booleans())
writing = st.one_of(st.none(), setting, node("flip", fields))
subscriptions = st.dictionaries(fields, setting).map(lambda deeds: [*deeds.items()])
waits = st.sampled_from(["sleep", "sleep", "frame", "io", "a", "b"])


def meddling_trees(deeds, condition_deeds):
    tests = st.tuples(fields, st.booleans(), looks, condition_deeds)
    leaves = node("steps", deeds, st.lists(st.tuples(waits, deeds), max_size=3), st.booleans())

    def nodes(child):
        return st.one_of(
            node("guarded", tests, child),
            node("preempted", tests, child, child),
            node("states", tests, child, child, deeds, deeds),
            node("unless", tests, child),
            node("served", deeds, child),
            node("forked", st.sampled_from([sw.Parallel, sw.Race, FirstOf]), child, child),
            node("ensured", child, child, seconds),
            st.tuples(st.sampled_from(["Sequence", "Selector"]), st.lists(child, min_size=2, max_size=2)),
            node("Repeater", child, st.none(), st.just(False), st.just(False)),
            node("Timeout", child, seconds),
            node("Delegate", child),
        )

    return nodes(st.recursive(leaves, nodes, max_leaves=5))


class Meddler(Builder):
    """Makes the tree of one agent. Its leaves note each step that a condition above should have prevented."""

    def __init__(self, stage, prefix="L"):
        super().__init__(prefix)
        self.stage = stage
        self.late_steps = []  # after a wait, or at the start of a branch
        self.late_starts = []  # of any leaf
        self._wrote_at = None
        self._causes = ()  # above the node that is being made; each tells if its interrupt is due
        self._deeds_at = Counter()

    def do(self, deed, npc):
        time = self.stage.world.now
        self._deeds_at[time] += 1
        if self._deeds_at[time] > MOST_DEEDS_PER_INSTANT:
            raise SystemExit(f"time stands still at {time} s, and no error says why")
        if deed is not None:
            self._wrote_at = time
        match deed:
            case "set", field, value:
                setattr(npc, field, value)
            case "flip", field:
                setattr(npc, field, not getattr(npc, field))

    def doing(self, deed):
        return lambda npc: self.do(deed, npc)

    def subscribe(self, npc, subscriptions):
        for field, deed in subscriptions:
            sw.changed(npc, field).subscribe(lambda value, deed=deed: self.do(deed, npc))

    def make(self, recipe):
        match recipe:
            case sw.Node():
                return recipe
            case "steps", first_deed, steps, result:
                return self._leaf(first_deed, steps, result)
            case "guarded", test, child:
                return self._guard(test, child, self._condition(test))
            case "preempted", test, urgent, usual:
                return self._priority(test, urgent, usual)
            case "states", test, first, second, on_enter, on_exit:
                return self._machine(test, first, second, on_enter, on_exit)
            case "unless", test, child:
                return Unless(self._beneath(_is_met(test), child), self._condition(test), **_looks(test))
            case "served", deed, child:
                return sw.Service(self.make(child), self.doing(deed), every=1)
            case "forked", fork, first, second:
                return fork(*[sw.Sequence(self._witness(), self.make(child)) for child in (first, second)])
            case "ensured", child, cleanup, grace:
                child = self.make(child)
                with self._causes_set_to(()):
                    return sw.Ensure(child, self.make(cleanup), grace=grace)
        return super().make(recipe)

    @contextlib.contextmanager
    def _causes_set_to(self, causes):
        outer, self._causes = self._causes, causes
        yield
        self._causes = outer

    def _beneath(self, cause, recipe):
        with self._causes_set_to((*self._causes, cause)):
            return self.make(recipe)

    def _condition(self, test):
        def condition(npc):
            self.do(test[-1], npc)
            return _is_met(test)(npc)

        return condition

    def _guard(self, test, child, when):
        child = self._beneath(lambda npc: not _is_met(test)(npc), child)
        return sw.Guard(child, when=when, hold=self._condition(test), **_looks(test))

    def _priority(self, test, urgent, usual):
        """A Guard that has run takes over again only once its `when` has been false."""
        condition, rearmed = self._condition(test), False

        def when(npc):
            nonlocal rearmed
            met = condition(npc)
            rearmed = rearmed or not met
            return met

        def latch(npc):
            nonlocal rearmed
            rearmed = False

        guard = self._guard(test, ("Sequence", [sw.Action(latch), urgent]), when)
        return sw.Priority(guard, self._beneath(lambda npc: rearmed and _is_met(test)(npc), usual))

    def _machine(self, test, first, second, on_enter, on_exit):
        hooks = {"enter": self.doing(on_enter), "exit": self.doing(on_exit)}
        leave = sw.Transition("two", when=self._condition(test), **_looks(test))
        back = [sw.Transition("one", on=sw.Status.SUCCESS), sw.Transition("one", after=2)]
        return sw.StateMachine(
            sw.State("one", leave, tree=self._beneath(_is_met(test), first), **hooks),
            sw.State("two", *back, tree=self.make(second), **hooks),
        )

    def _check_into(self, findings):
        name, causes = self.next_name(), self._causes

        def check(npc):
            if any(cause(npc) for cause in causes):
                findings.append(f"{name}@{sw.now():g}")

        return check

    def _witness(self):
        return sw.Action(self._check_into(self.late_steps))

    def _leaf(self, first_deed, steps, result):
        check, check_start = self._check_into(self.late_steps), self._check_into(self.late_starts)
        host = self.stage.host

        async def take_steps(npc):
            # A leaf's own write does not stop the nodes that follow it before its next wait.
            if self._wrote_at != sw.now():
                check_start(npc)
            self.do(first_deed, npc)
            for wait, deed in steps:
                if wait == "sleep":
                    await sw.sleep(1)
                elif wait == "frame":
                    await sw.next_frame()
                elif wait == "io":
                    await wait_on_io(host, "sleep", 1)
                else:
                    await sw.changed(npc, wait).wait()
                if wait != "io" or host not in TRIO_HOSTS:  # there, completed I/O gives its result
                    check(npc)
                self.do(deed, npc)
            return result

        return sw.Action(take_steps)


def _is_met(test):
    field, wanted, *_ = test
    return lambda npc: getattr(npc, field) is wanted


def _looks(test):
    field, _, how, _ = test
    return look_options(field, how)
