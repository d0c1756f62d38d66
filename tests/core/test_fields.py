"""`watched()` in each kind of class, and copies of subjects that are being watched."""

import copy
import dataclasses
import pickle

import attrs
import pytest

from sapwood import Scheduler, State, StateMachine, Transition, WaitForSignal, WaitUntil, changed, watched
from tests.hosts import Npc, is_a

KINDS = {
    "attrs": attrs.define,
    "attrs with a dict": attrs.define(slots=False),
    "dataclass": dataclasses.dataclass,
    "slotted dataclass": dataclasses.dataclass(slots=True, weakref_slot=True),
    "plain": lambda kind: kind,
}


@pytest.fixture(params=KINDS)
def deer_class(request):
    @KINDS[request.param]
    class Deer:
        danger: bool = watched(False)
        trail: list = watched(factory=list)

    return Deer


def test_a_watched_field_has_its_default_and_announces_writes(deer_class):
    deer, other, seen = deer_class(), deer_class(), []
    assert (deer.danger, deer.trail) == (False, []) and deer.trail is deer.trail is not other.trail
    changed(deer, "danger").subscribe(seen.append)
    deer.danger = other.danger = False
    deer.danger = other.danger = True
    assert (seen, deer.danger, deer_class().danger) == ([True], True, False)


@pytest.mark.parametrize("first", [0, 1])
def test_a_subclass_announces_each_write_once(deer_class, first):
    herd, seen = [deer_class(), type("Stag", (deer_class,), {})()], []
    for deer in herd[first:] + herd[:first]:
        changed(deer, "danger").subscribe(seen.append)
    for deer in herd:
        deer.danger = True
    assert seen == [True, True]


def test_an_option_that_only_attrs_has_is_refused_elsewhere():
    class Deer:
        hp: int = watched(1, converter=int)

    with pytest.raises(TypeError, match=r"converter=.*'hp'.*@attrs.define"):
        changed(Deer(), "hp")
    with pytest.raises(TypeError, match=r"converter=.*'hp'.*@attrs.define"):
        dataclasses.dataclass(Deer)


@pytest.mark.parametrize("slots", [True, False])
def test_decorators_of_an_attrs_field_work_on_a_watched_one(slots):
    @attrs.define(slots=slots)
    class Deer:
        hp: int = watched()
        speed: int = watched("2", converter=int)

        @hp.default
        def _full(self):
            return 9

        @hp.validator
        def _is_alive(self, field, value):
            if value < 0:
                raise ValueError("dead")

    deer = Deer()
    with pytest.raises(ValueError, match="dead"):
        deer.hp = -1
    assert (deer.hp, deer.speed) == (9, 2)


def hit(npc):
    return npc.hit


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda npc: pickle.loads(pickle.dumps(npc))])
@pytest.mark.parametrize(
    "tree",
    [
        WaitForSignal(hit),
        WaitUntil(is_a, watch=(hit, "a")),
        StateMachine(State("one", Transition("two", on=hit)), State("two", enter=lambda _: 1 / 0)),
    ],
    ids=["waiter", "watcher", "machine"],
)
def test_a_subject_is_copied_without_the_agents_that_listen_to_it(tree, clone):
    with Scheduler() as world:
        npc = Npc(state="busy")
        npc.hit.subscribe(npc.notes.append)
        agent = world.spawn(tree, npc)
        world.step(0)
        twin = clone(npc)
        twin.a = True
        twin.hit.fire("ouch")
        world.step(1)
        assert (twin.state, twin.notes + npc.notes, agent.done) == ("busy", ["ouch"], False)


def test_a_dataclass_inherits_the_default_of_a_field_that_is_being_watched():
    @dataclasses.dataclass
    class Deer:
        hp: int = watched(7)

    changed(Deer(), "hp")

    @dataclasses.dataclass
    class Stag(Deer):
        hp: int

    assert Stag().hp == 7


def test_watched_outside_a_class_body_is_no_true_value():
    with pytest.raises(TypeError, match="body of a class"):
        bool(watched(False))


@pytest.mark.parametrize("slots", [True, False])
def test_an_object_that_changes_its_class_still_announces(slots):
    @attrs.define(slots=slots)
    class Being:
        rage: int = watched(0)

    @attrs.define(slots=slots)
    class Man(Being): ...

    @attrs.define(slots=slots)
    class Wolf(Being): ...

    man, seen = Man(), []
    changed(man, "rage").subscribe(seen.append)
    man.__class__ = Wolf
    man.rage = 7
    assert seen == [7]
