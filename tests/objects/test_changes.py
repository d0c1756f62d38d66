"""A save is loaded by code that has changed since."""

import dataclasses
import enum
from typing import NamedTuple

import attrs
import pytest

from sapwood._objects import Unreadable

from . import game
from .support import GAME, decode, decoder_for, encode


def load_as(cls, obj, **options):
    root, table = encode(obj)
    decoder = decoder_for(table, renamed={f"{GAME}.{type(obj).__name__}": cls}, **options)
    return decoder.value(root), [name.rpartition(".")[2] for name in decoder.lost_fields]


def test_new_fields_get_their_defaults():
    @attrs.define
    class WithAttrs:
        x: int
        y: int
        mana: int = attrs.field(default="5", converter=int)
        bag: list = attrs.Factory(lambda self: [self.x], takes_self=True)

    @dataclasses.dataclass(frozen=True)
    class WithDataclass:
        x: int
        y: int
        mana: int = 5
        bag: list = dataclasses.field(default_factory=lambda: [1])

    for cls in (WithAttrs, WithDataclass):
        assert load_as(cls, game.Point(1, 2)) == (cls(1, 2), [])


@pytest.mark.parametrize(
    "cls",
    [
        attrs.make_class("New", ["x", "y", "mana"]),
        dataclasses.make_dataclass("New", ["x", "y", "mana"]),
        type("New", (), {"__slots__": ("x", "y", "mana")}),
    ],
)
def test_a_new_field_without_a_default(cls):
    with pytest.raises(Unreadable, match=r"New\.mana: give that field a default"):
        load_as(cls, game.Point(1, 2))


@pytest.mark.parametrize("upgrade", [None, lambda *_: None])
@pytest.mark.parametrize(
    "cls",
    [
        attrs.make_class("New", ["x"], slots=True),
        dataclasses.make_dataclass("New", ["x"]),
        type("New", (), {"__slots__": ("x",)}),
    ],
)
def test_a_lost_field_is_dropped_even_if_its_class_is_gone(cls, upgrade, monkeypatch):
    root, table = encode([game.Point(1, [game.Orc("a")]), game.Point(2, 3)])
    monkeypatch.delattr(game, "Orc")
    decoder = decoder_for(table, renamed={f"{GAME}.Point": cls}, upgrade=upgrade)
    assert [(each.x, hasattr(each, "y")) for each in decoder.value(root)] == [(1, False), (2, False)]
    assert decoder.lost_fields == [f"{cls.__module__}.New.y"]


def test_an_attribute_that_was_never_a_field_is_kept():
    troll = game.Troll()
    troll.extra = 1
    assert decode(encode(troll)).extra == 1


def test_a_named_tuple_is_matched_by_name():
    class New(NamedTuple):
        right: int
        middle: int = 5

    assert load_as(New, game.Pair(1, 2)) == (New(2, 5), ["left"])


def test_an_enum_is_matched_by_name():
    new = enum.Enum("New", {"GREEN": 7})
    assert load_as(new, game.Colour.GREEN)[0] is new.GREEN
    with pytest.raises(Unreadable, match="no member 'RED'"):
        load_as(new, game.Colour.RED)


def test_a_class_with_another_base():
    with pytest.raises(Unreadable, match="saved as 'list'"):
        load_as(game.Ledger, game.Bag())


def test_an_upgrade():
    new, calls = attrs.make_class("New", ["total"], slots=True), []

    def upgrade(cls, fields, version):
        calls.append((cls, version))
        fields["total"] = sum(fields.pop("x")) + fields.pop("y")

    assert load_as(new, game.Point([1, 2], 3), upgrade=upgrade) == (new(6), [])
    assert calls == [(new, 3)]
    with pytest.raises(Unreadable) as caught:
        load_as(new, game.Point(1), upgrade=upgrade)
    assert type(caught.value.__cause__) is TypeError


def test_only_what_reaches_a_broken_entry_is_broken(monkeypatch):
    def resolve(key):
        raise Unreadable(f"no {key}")

    sound, missing = game.Plain(points={game.Point(1)}), object()
    holders = [game.Plain(held=({"a": game.Orc("a")},), sound=sound), [sound, missing], sound]
    _, table = encode(holders, references={id(missing): "db"})
    monkeypatch.delattr(game, "Orc")
    decoder = decoder_for(table, resolve=resolve)
    with pytest.raises(Unreadable, match=r"game\.Orc.*renamed="):
        decoder.value([1])
    with pytest.raises(Unreadable, match="no db"):
        decoder.value([2])
    assert decoder.value([3]).points == {game.Point(1)}
