"""Pydantic's models and plain classes are loaded by code that has changed since."""

import functools
from typing import Generic

import pydantic
import pytest
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from sapwood._objects import Unreadable

from . import game
from .support import copied, decoder_for, encode, entry

MODULES = [__name__]


def load_as(cls, obj, **options):
    root, table = encode(obj, modules=MODULES)
    renamed = {f"{__name__}.{type(obj).__name__}": cls}
    decoder = decoder_for(table, modules=MODULES, renamed=renamed, **options)
    return decoder.value(root), sorted(name.rpartition(".")[2] for name in decoder.lost_fields)


class User(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str = "guest"
    level: int = 1
    friends: list = []
    _token: str = "t"
    _unset: int

    @functools.cached_property
    def title(self):
        return self.name.title()


class Tags(pydantic.RootModel[list[str]]):
    _seen: int = 0


class Spot(BaseModel, frozen=True):
    x: int


class Loose(BaseModel, extra="allow"):
    x: int


@pytest.mark.parametrize("upgrade", [None, lambda *_: None])
def test_models_come_back_whole(upgrade):
    user, tags = User(name="ann", mood="glad"), Tags(["a"])
    user._token, tags._seen = user.title, 3
    for model in (user, tags, Spot(x=1), Spot.model_construct()):
        copy, lost = load_as(type(model), model, upgrade=upgrade)
        assert (copy.__getstate__(), lost) == (model.__getstate__(), [])
    user.friends += [user, {Spot(x=1)}]
    copy = copied(user, modules=MODULES)
    assert (copy.friends[0] is copy, Spot(x=1) in copy.friends[1]) == (True, True)


class Page(BaseModel, Generic[game.T]):
    items: list[game.T]


def test_a_generic_model():
    page = copied(Page[Spot](items=[{"x": 1}]), modules=MODULES)
    assert (type(page), page.items) == (Page[Spot], [Spot(x=1)])


def test_a_model_gains_fields():
    class New(User):
        mood: str = "calm"
        locale: str = "en"
        bag: list = Field(default_factory=lambda data: [data["name"]])
        gold: int = Field("5", validate_default=True)
        _cache: dict = PrivateAttr(default_factory=dict)

    copy, lost = load_as(New, User(name="ann", mood="glad"))
    expected = New(name="ann", mood="glad")
    assert (copy, copy.model_fields_set, copy._cache, lost) == (expected, {"name", "mood"}, {}, [])
    assert copy.model_dump_json() == expected.model_dump_json()


def test_a_model_loses_fields():
    class New(BaseModel):
        name: str

    copy, lost = load_as(New, User(name="ann", level=3, mood="glad"))
    assert (copy.__getstate__(), lost) == (
        New(name="ann").__getstate__(),
        ["_token", "friends", "level", "mood"],
    )


@pytest.mark.parametrize("extra", ["allow", "forbid"])
def test_a_model_changes_only_its_mind_about_extras(extra):
    new = pydantic.create_model("New", x=int, __config__=ConfigDict(extra=extra))
    assert load_as(new, Spot(x=1)) == (new(x=1), [])
    copy, lost = load_as(new, Loose(x=1, y=2))
    assert (copy, lost) == ((new(x=1, y=2), []) if extra == "allow" else (new(x=1), ["y"]))


def test_a_new_field_of_a_model_needs_a_default_or_an_upgrade():
    class New(BaseModel):
        z: int

    with pytest.raises(Unreadable, match=r"New\.z: give that field a default"):
        load_as(New, Spot(x=1))
    copy, lost = load_as(New, Spot(x=1), upgrade=lambda cls, fields, _: fields.update(z=fields.pop("x")))
    assert (copy.z, lost) == (1, [])


def test_a_model_in_format_1():
    fields = {"__dict__": [[1]], "__pydantic_extra__": [[2]], "__pydantic_fields_set__": [[3]]}
    table = [
        entry(0, "object", fields=fields | {"__pydantic_private__": [[4]]}, **{"class": f"{__name__}:User"}),
        entry(1, "dict", state=["name", "ann", "age", 30]),
        entry(2, "dict", state=["mood", "glad"]),
        entry(3, "set", state=["name", "mood", "age"]),
        entry(4, "dict", state=["_token", "t"]),
    ]
    decoder = decoder_for(table, modules=MODULES)
    assert decoder.value([0]).__getstate__() == User(name="ann", mood="glad").__getstate__()
    assert decoder.lost_fields == [f"{__name__}.User.age"]


@pydantic.dataclasses.dataclass
class Order:
    number: int


def test_a_pydantic_dataclass_gains_a_field():
    @pydantic.dataclasses.dataclass
    class New:
        number: int
        lines: list = Field(default_factory=list)

    assert load_as(New, Order(1)) == (New(1), [])


class Orc:
    def __init__(self, is_chief=False):
        self.hp, self.scratch = 10, 0
        del self.scratch
        if is_chief:
            self.tribe = []


@pytest.mark.parametrize("upgrade", [None, lambda *_: None])
def test_an_attribute_that_init_has_gained_is_reported(upgrade):
    class New(Orc):
        speed = 1

        def __init__(self, other):
            super().__init__()
            self.rage = other.theirs = self.speed = self.armour = 0
            self.rest()

        def rest(self):
            self.stamina = 3

        def fight(self):
            self.target = None

        @property
        def armour(self):
            return self._armour

        @armour.setter
        def armour(self, value):
            self._armour = value

    assert load_as(Orc, Orc(), upgrade=upgrade)[1] == []
    assert load_as(New, Orc(), upgrade=upgrade)[1] == ["_armour", "rage", "stamina"]
    upgrade = lambda cls, fields, _: fields.update(rage=0, stamina=0, _armour=0)  # noqa: E731
    assert load_as(New, Orc(), upgrade=upgrade)[1] == []
