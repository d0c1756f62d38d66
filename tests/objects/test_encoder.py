import itertools
import mmap
import pathlib
import random
import threading
import types
import weakref
from collections import deque

import numpy as np
import pytest

from sapwood._objects import Encoder, Extension, Unreadable, Unsavable, census

from . import game
from .support import copied, decode, decoder_for, encode, naming, vocabulary

LOCK = threading.Lock()


class Foreign:
    def __init__(self, held=None):
        self.held = held


HOLDER = Extension("holder", (Foreign,), lambda obj: ((), (obj.held,)), Foreign, Foreign.__init__)
CODECS = {Foreign: (lambda obj: [obj.held], lambda plain: Foreign(plain[0]))}


def refusal(obj, **options):
    with pytest.raises(Unsavable) as caught:
        encode(obj, **options)
    return caught.value


def nested(wrap, depth, inner=()):
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def changed_during_loop(container, change):
    iterator = iter(container)
    next(iterator)
    change(container)
    return iterator


@pytest.mark.parametrize(
    ("obj", "reason"),
    [
        (LOCK, "state in C.*shared=.*codec"),
        (Foreign(), "Foreign is not from a listed module.*modules=.*shared=.*codec"),
        (game.Popen, "not from a listed module"),
        (game.Mapper(len, []), "map keeps its state in C"),
        (threading, "it is the module 'threading'"),
        (eval, "not from a listed module"),
        (type("Local", (), {"__module__": game.__name__})(), "cannot be found by its name"),
        ((each for each in ()), "generator cannot be saved"),
        (itertools.tee("a"), "tee cannot be saved"),
        (enumerate(each for each in ()), "generator cannot be saved"),
        (changed_during_loop({1: 1, 2: 2}, dict.popitem), "changed during the loop"),
        (changed_during_loop({1, 2}, set.pop), "changed during the loop"),
        (random.choice, "global generator"),
        ("".format, "may not be in a save"),
        (pathlib.Path("a").unlink, "not from a listed module"),
        (weakref.ref(game.Orc, print), "callback"),
        (np.array([None]), "dtype object"),
        (np.frombuffer(mmap.mmap(-1, 8)), "shares its memory with a"),
        ({nested(lambda inner: (inner,), 300)}, "too deeply nested to hash"),
        (nested(lambda inner: deque([inner]), 1001), "directly nested"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_refusals(obj, reason):
    with pytest.raises(Unsavable, match=reason):
        encode(obj)


@pytest.mark.parametrize(
    ("obj", "path"),
    [
        (game.Plain(queue=deque([0, 1, 2, LOCK])), "state.queue[3]"),
        ([game.Orc("a"), game.Orc("b", 1, {"key": game.Pair(1, LOCK)})], "state[1].target['key'].right"),
        ({LOCK: 1}, "state.<key>"),
        ([{LOCK}], "state[0].<member>"),
        (game.Plain(callback=[LOCK].append), "state.callback.__self__[0]"),
        ([game.Faulty(divisor=1), game.Faulty(divisor=0)], "state[1]"),
        (nested(lambda inner: [inner], 5000, LOCK), "state" + "[0]" * 10 + ".<4,980 more>" + "[0]" * 10),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_path_to_a_refusal(obj, path):
    assert refusal(obj).path == path


def test_an_error_in_the_games_code_is_the_cause():
    assert type(refusal(game.Faulty(divisor=0)).__cause__) is ZeroDivisionError
    assert type(refusal(Foreign(), codecs={Foreign: (len, len)}).__cause__) is TypeError
    for obj, codecs, cause in [
        (game.Faulty(divisor=1), {}, KeyError),
        (Foreign(), {Foreign: (lambda obj: "a", int)}, ValueError),
    ]:
        with pytest.raises(Unreadable) as caught:
            copied(obj, codecs=codecs)
        assert type(caught.value.__cause__) is cause


def test_a_rollback_leaves_no_trace():
    encoder, kept, dropped = (
        Encoder(vocabulary(), (), naming({id(print): "print"})),
        game.Orc("a"),
        game.Orc("b"),
    )
    encoder.value(kept)
    encoder.flush()
    before, mark = encoder.table(), encoder.mark()
    encoder.values([1, dropped, print], "first")
    encoder.value([kept, [LOCK]], "second")
    for _ in range(2):
        with pytest.raises(Unsavable, match=r"^second\[1\]\[0\]: "):
            encoder.flush()
    encoder.rollback(mark)
    assert (encoder.table(), kept in encoder, dropped in encoder) == (before, True, False)
    roots = encoder.values([dropped, kept])
    assert [orc.name for orc in decoder_for(encoder.table()).values(roots)] == ["b", "a"]


def test_contents_are_read_at_the_flush_and_not_after():
    encoder, items = Encoder(vocabulary(), (), naming({})), [1]
    root = encoder.value(items)
    items.append(2)
    encoder.flush()
    items.append(3)
    table = encoder.table()
    items.append(4)
    assert decode([root, table]) == [1, 2]


def test_references():
    early, late, references = [1], [2], {}
    encoder = Encoder(vocabulary(), (), naming(references))
    encoder.value(early)
    encoder.flush()
    references |= {id(early): "early", id(late): ["late", 1]}
    root = encoder.value((early, late))
    assert decode([root, encoder.table()], resolve=tuple) == ([1], ("late", 1))


def test_an_extension_may_be_in_a_cycle():
    holder = Foreign()
    holder.held = (holder, frozenset([game.Point(1)]))
    copy = copied(holder, extensions=[HOLDER])
    assert copy.held == (copy, {game.Point(1)})


def test_an_extension_refuses_with_a_path():
    def split(obj):
        raise Unsavable("", "no")

    error = refusal([Foreign()], extensions=[Extension("holder", (Foreign,), split, Foreign)])
    assert (error.path, error.reason) == ("state[0]", "no")


def test_the_extension_for_functions_gets_only_those_without_a_name():
    extension = Extension("closure", (types.FunctionType,), lambda fn: ((fn(),), ()), str)
    assert copied([game.double, lambda: 5], extensions=[extension]) == [game.double, "5"]


def test_a_codec_gets_a_filled_value():
    seen = []

    def from_plain(plain):
        seen.append((len(plain["points"]), plain["owner"].name, plain["inner"].held))
        return Foreign(plain)

    owner = game.Orc("a")
    owner.target = game.Child(points={game.Point(1), game.Point(2)}, owner=owner, inner=Foreign(5))
    copy = copied(owner, codecs=CODECS | {game.Child: (vars, from_plain)})
    assert (seen, copy.target.held["owner"]) == ([(2, "a", 5)], copy)


def test_a_codec_may_not_give_the_object_itself():
    first = Foreign()
    first.held = Foreign(first)
    assert "contains the object itself" in refusal(first, codecs=CODECS).reason


def test_the_census():
    _, table = encode([game.Orc("a"), game.Orc("b"), Foreign()], extensions=[HOLDER])
    assert census(table) == {"tests.objects.game.Orc": 2, "list": 1, "holder": 1}
