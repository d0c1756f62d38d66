"""Classes that say how they are rebuilt."""

import copyreg
import dataclasses
import functools
import json
import os
import threading
from collections import OrderedDict

import attrs
import pytest

from sapwood._objects import Damaged, Unreadable, Unsavable

from . import game, support

MODULES = [__name__, support.GAME]
encode = functools.partial(support.encode, modules=MODULES)
decode = functools.partial(support.decode, modules=MODULES)
copied = functools.partial(support.copied, modules=MODULES)


class Point:
    """It reduces to whatever the test says."""

    recipe = None

    def __init__(self, x=0, y=0):
        self.x, self.y, self.lock = x, y, threading.Lock()

    def __reduce__(self):
        return Point.recipe(self)

    @classmethod
    def of(cls, pair):
        return cls(*pair)


class Paired(Point):
    def __setstate__(self, state):
        self.x, self.y = state


def build(x, y):
    return Point(x, y)


def move(point, state):
    point.x, point.y = state


ORIGIN = Point.ZERO = Point()


@pytest.mark.parametrize(
    "recipe",
    [
        lambda p: (Point, (p.x, p.y)),
        lambda p: (build, (p.x, p.y), None, None, None),
        lambda p: (Point.of, ([p.x, p.y],)),
        lambda p: (functools.partial(Point, y=p.y), (p.x,)),
        lambda p: (Point, (), {"x": p.x, "y": p.y}),
        lambda p: (Point, (), ({"x": p.x}, {"y": p.y})),
        lambda p: (Point, (), (p.x, p.y), None, None, move),
        lambda p: (copyreg.__newobj__, (Point,), {"x": p.x, "y": p.y}),
        lambda p: (object.__new__, (Point,), {"x": p.x, "y": p.y}),
        lambda p: (copyreg._reconstructor, (Point, object, None), {"x": p.x, "y": p.y}),
        lambda p: (game.Plain, (), {"x": p.x, "y": p.y}),
    ],
)
@pytest.mark.parametrize("upgrade", [None, lambda *_: None])
def test_each_form_of_a_recipe(recipe, upgrade, monkeypatch):
    monkeypatch.setattr(Point, "recipe", recipe)
    point = Point(3, {game.Point(4)})
    one, same, y = copied([point, point, point.y], upgrade=upgrade)
    assert (one.x, one.y, one is same, one.y is y) == (3, {game.Point(4)}, True, True)


def test_setstate_gets_the_state_that_reduce_gave(monkeypatch):
    monkeypatch.setattr(Point, "recipe", lambda p: (Paired, (), (p.x, p.y)))
    copy = copied(Paired(3, 4))
    assert (copy.x, copy.y, copy.lock.locked()) == (3, 4, False)


@pytest.mark.parametrize("recipe", ["ORIGIN", (getattr, (Point, "ZERO"))])
def test_a_singleton(recipe, monkeypatch):
    monkeypatch.setattr(Point, "recipe", lambda _: recipe)
    assert copied(Point()) is ORIGIN


def test_an_object_that_becomes_a_plain_value(monkeypatch):
    monkeypatch.setattr(Point, "recipe", lambda p: (list, ((p.x, p.y),)))
    assert copied(Point(1, 2)) == [1, 2]


class Interned:
    known = {}  # noqa: RUF012

    def __new__(cls, name, *, realm="earth"):
        obj = cls.known.setdefault((name, realm), super().__new__(cls))
        obj.name, obj.realm = name, realm
        return obj

    def __getnewargs__(self):
        return (self.name,)


class InternedByKeyword(Interned):
    def __getnewargs_ex__(self):
        return (self.name,), {"realm": self.realm}


def test_getnewargs():
    for obj in (Interned("a"), InternedByKeyword("b", realm="hell")):
        assert copied(obj) is obj


class Stack(list):
    def __reduce_ex__(self, protocol):
        return super().__reduce_ex__(protocol)


class Table(OrderedDict):
    def __reduce__(self):
        return super().__reduce__()


def test_items_and_entries_may_lead_back():
    stack, table = Stack([1]), Table(b=1)
    stack.append(stack)
    stack.name, table[game.Point(1)] = "a", table
    stack, table = copied([stack, table])
    assert (stack[0], stack[1] is stack, stack.name, table[game.Point(1)] is table) == (1, True, "a", True)


def test_copyreg(monkeypatch):
    monkeypatch.setitem(copyreg.dispatch_table, Point, lambda p: (build, (p.y, p.x)))
    assert copied(Point(1, 2)).x == 2


@dataclasses.dataclass(eq=False)
class Room:
    doors: list

    def __post_init__(self):
        self.doors = list(self.doors)

    def __reduce__(self):
        return Room, (self.doors,)


def test_arguments_that_lead_back_through_an_instance():
    hall = game.Plain()
    hall.room = Room([hall])
    room = copied(hall.room)
    assert room.doors[0].room is room


def test_an_object_among_its_own_arguments_is_saved_by_its_fields(monkeypatch):
    first = Room([])
    first.doors.append(Room([first]))
    copy = copied(first)
    assert copy.doors[0].doors == [copy]
    monkeypatch.setattr(Room, "__setstate__", lambda self, state: None, raising=False)
    with pytest.raises(Unsavable, match="contains the object itself"):
        encode(first)


@attrs.define
class Stats:
    hp: int
    mana: int = 5

    def __getnewargs__(self):
        return ()


def test_fields_may_change_as_those_of_any_class():
    root, table = encode(Stats(1, 2))
    group = next(group for group in table if group["kind"] == "reduced")
    group["fields"]["luck"] = group["fields"].pop("mana")
    group["declared"] = ["hp", "luck"]
    decoder = support.decoder_for(table, modules=MODULES)
    assert (decoder.value(root), decoder.lost_fields) == (Stats(1, 5), [f"{__name__}.Stats.luck"])


class Refused(Exception):
    def __init__(self, code):
        super().__init__(f"refused with {code}")
        self.code = code

    def __reduce__(self):
        return Refused, (self.code,)


def test_an_exception_keeps_its_cause():
    error = Refused(3)
    error.__cause__ = KeyError("a")
    copy = copied(error)
    assert (str(copy), repr(copy.__cause__)) == ("refused with 3", "KeyError('a')")


@pytest.mark.parametrize(
    ("recipe", "reason"),
    [
        (lambda p: (os.getcwd, ()), "calls getcwd, which is not code of a listed module"),
        (lambda p: (getattr, (Point, "of")), "calls getattr"),
        (lambda p: (Point, (), 1, None, None, print), "calls print"),
        (lambda p: (Point, (), 1), "no __setstate__"),
        (lambda p: 1 / 0, "__reduce__ raised ZeroDivisionError"),
    ],
)
def test_a_recipe_that_could_not_be_loaded_is_refused(recipe, reason, monkeypatch):
    monkeypatch.setattr(Point, "recipe", recipe)
    with pytest.raises(Unsavable, match=reason):
        encode(Point())


class Unsafe(threading.Thread):
    pass


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (":build", ":os.getcwd"),
        (f"{__name__}:build", "os:getcwd"),
        (f"{__name__}:build", "builtins:max"),
        (":build", ":Unsafe"),
        (f"{__name__}:Point", f"{support.GAME}:Plain"),
        ('"call"', '"attribute"'),
        ('"call"', '"new"'),
    ],
)
def test_a_forged_file_calls_only_listed_code_for_a_class_that_reduces(old, new, monkeypatch):
    monkeypatch.setattr(Point, "recipe", lambda p: (build, ("a", "b")))
    text = json.dumps(encode(Point()))
    assert old in text
    with pytest.raises((Unreadable, Damaged)):
        decode(json.loads(text.replace(old, new)))


def the_module():
    return json


def test_a_forged_file_sets_no_attribute_of_what_a_function_returns(monkeypatch):
    monkeypatch.setattr(Point, "recipe", lambda p: (the_module, (), {"forged": 1}))
    with pytest.raises(Unreadable, match="to a module"):
        copied(Point())
    assert not hasattr(json, "forged")
