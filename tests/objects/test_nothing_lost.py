"""What could be lost without a sign is either kept or refused."""

import dataclasses
import functools
import json
import os
import pathlib
import subprocess
import sys
import threading
import types
import weakref

import attrs
import pytest

from sapwood._objects import Encoder, Unreadable, Unsavable, seal

from . import game, support

MODULES = [__name__, support.GAME]
encode = functools.partial(support.encode, modules=MODULES)
copied = functools.partial(support.copied, modules=MODULES)


@pytest.mark.parametrize("container", [set, frozenset, dict.fromkeys, weakref.WeakSet])
@pytest.mark.parametrize("wrap", [lambda key: key, game.Tag, lambda key: game.Named(name=(key, 1))])
def test_keys_that_have_become_equal(container, wrap):
    first, second = game.Named(name="a"), game.Named(name="b")
    keyed = container(keys := [wrap(first), wrap(second)])
    copies = copied([keyed, keys])
    assert len(copies[0]) == 2
    second.name = "a"
    with pytest.raises((Unsavable, Unreadable), match="equal"):
        copied([keyed, keys])


def test_a_key_that_has_changed():
    members = {key := game.Named(name=1)}
    key.name = 2
    with pytest.raises(Unsavable, match="Named has changed since it became a key"):
        encode(members)


@pytest.mark.parametrize("container", [set, frozenset, dict.fromkeys])
def test_keys_that_a_patch_makes_equal(container):
    new = dataclasses.make_dataclass("New", ["x"], frozen=True)
    document = encode(container([game.Point(1, 1), game.Point(1, 2)]))
    with pytest.raises(Unreadable, match=r"two keys \(.*New\) .* are equal"):
        support.decode(document, renamed={f"{support.GAME}.Point": new})


def test_two_keys_that_are_not_numbers():
    assert len(copied({float("nan"): 1, float("nan"): 2})) == 2


class Key:
    def __init__(self, name, level=1):
        self.name, self.level = name, level

    def __eq__(self, other):
        return (self.name, self.level) == (other.name, other.level)


class Eager(Key):
    def __init__(self, name):
        super().__init__(name)
        self._hash = hash((self.level, name))

    def __hash__(self):
        return self._hash


class Lazy(Key):
    def __init__(self, name):
        super().__init__(name)
        self.__code = None

    def __hash__(self):
        if self.__code is None:
            self.__code = hash(self.name.lower())
        return self.__code


class Cached(Key):
    @functools.cached_property
    def code(self):
        return hash(f"key {self.name}")

    def __hash__(self):
        return self.code


class Frozen(dict):
    __slots__ = ("_hash",)

    def __init__(self, name):
        super().__init__(name=name)

    def __hash__(self):
        if getattr(self, "_hash", None) is None:
            self._hash = hash(frozenset(self.items()))
        return self._hash


@dataclasses.dataclass(frozen=True)
class Record:
    name: str

    def __post_init__(self):
        object.__setattr__(self, "_hash", hash(self.name))

    def __hash__(self):
        return self._hash


class Numbered(Key):
    def __init__(self, name):
        super().__init__(name)
        self.id = 2**40 + len(name)

    def __hash__(self):
        return self.id


CACHING = [Eager, Lazy, Cached, Frozen, Record, Numbered]


def test_a_cached_hash_is_right_in_another_process(tmp_path):
    (tmp_path / "save").write_bytes(seal(encode([{cls("a"): 1, cls("bb"): 2} for cls in CACHING])))
    script = f"""if True:
        import sys
        from sapwood._objects import read_file, unseal
        from {__name__} import CACHING, MODULES, support
        tables = support.decode(unseal(read_file(sys.argv[1])), modules=MODULES)
        for cls, table in zip(CACHING, tables):
            assert (table.get(cls("a")), table.get(cls("bb"))) == (1, 2), cls
    """
    environment = os.environ | {"PYTHONHASHSEED": "77"}
    root = pathlib.Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script, tmp_path / "save"], env=environment, cwd=root, check=True)


class Obscure(Key):
    def __init__(self, name):
        super().__init__(name)
        self._hash = hash(f"key {name}")

    def __hash__(self):
        return self._hash


def test_a_cached_hash_that_cannot_be_made_again():
    with pytest.raises(Unsavable, match="keeps a hash in '_hash'"):
        encode(Obscure("a"))


@pytest.mark.parametrize("upgrade", [None, lambda *_: None])
@pytest.mark.parametrize("cls", [game.Plain, game.Forgetful, game.Stateful, types.SimpleNamespace])
def test_vars_stays_attached(cls, upgrade):
    obj = cls(name="a", held=[])
    next(loop := iter(vars(obj).items()))
    for order in (1, -1):
        copy, (attributes,), twin = copied([obj, (vars(obj),), loop][::order], upgrade=upgrade)[::order]
        attributes["name"] = "b"
        assert (vars(copy) is attributes, copy.name) == (True, "b")
        if cls is not game.Stateful:  # its `__setstate__` adds an attribute
            assert next(twin)[1] is copy.held


def test_instances_that_share_their_attributes():
    first, second = game.Plain(gold=1), game.Child()
    second.__dict__ = vars(first)
    first, second = copied([first, second])
    first.gold += 1
    assert second.gold == 2


def test_attributes_that_belong_to_the_program():
    obj, settings = game.Plain(speed=1), {"speed": 2}
    document = encode(obj, references={id(vars(obj)): "settings"})
    assert vars(support.decode(document, resolve=lambda key: settings)) is settings
    assert settings == {"speed": 2}


class Bunch(dict):
    def __init__(self, **fields):
        super().__init__(fields)
        self.__dict__ = self


def test_a_dict_that_is_its_own_attributes():
    bunch = copied(Bunch(gold=1))
    bunch.gold += 1
    assert bunch == {"gold": 2}


@attrs.define(getstate_setstate=False)
class Map:
    size: int

    @functools.cached_property
    def paths(self):
        raise AssertionError

    def __setstate__(self, state):
        self.size = state[1]["size"]


def test_a_cached_property_is_not_computed():
    assert copied(Map(3)).size == 3


def raised(error, cause=None, context=None):
    error.__context__ = context
    if cause is not None:
        error.__cause__ = cause
    return error


def test_causes_and_contexts():
    first = KeyError("a")
    last = raised(game.Defeat("orc", where=1), cause=raised(ValueError("b"), context=first), context=first)
    first.__context__ = last
    copy = copied(last)
    assert (repr(copy.__cause__), repr(copy.__context__)) == ("ValueError('b')", "KeyError('a')")
    assert copy.__cause__.__context__ is copy.__context__
    assert (copy.__suppress_context__, copy.__cause__.__suppress_context__) == (True, False)
    assert copy.__context__.__context__ is copy


@pytest.mark.parametrize(
    ("cause", "base"),
    [(json.JSONDecodeError("no", "", 0), ValueError), (game.Defeat("orc", where=threading.Lock()), OSError)],
)
def test_a_cause_that_cannot_be_saved_is_replaced_and_reported(cause, base):
    encoder = Encoder(support.vocabulary(), (), support.naming({}))
    root = encoder.value([raised(RuntimeError("a"), cause, cause), 1])
    decoder = support.decoder_for(encoder.table())
    copy = decoder.value(root)[0]
    assert (type(copy.__cause__), str(copy.__cause__)) == (base, f"{type(cause).__name__}: {cause}")
    assert copy.__context__ is copy.__cause__
    assert encoder.lost_fields == decoder.lost_fields == ["RuntimeError.__cause__"]
    with pytest.raises(Unsavable):
        encode([raised(RuntimeError(), cause), [[cause]]])


def test_a_cause_whose_class_is_gone(monkeypatch):
    root, table = encode(raised(RuntimeError("a"), game.Defeat("orc", where=1)))
    monkeypatch.delattr(game, "Defeat")
    decoder = support.decoder_for(table)
    assert (decoder.value(root).__cause__, decoder.lost_fields) == (None, ["RuntimeError.__cause__"])
