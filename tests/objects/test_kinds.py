import array
import datetime as dt
import functools
import itertools
import os
import pathlib
import pickle
import random
import re
import subprocess
import sys
import types
import uuid
import weakref
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from sapwood import changed
from sapwood._objects import seal
from tests.sizes import quick_and_long

from . import game
from .support import copied, encode

VALUES = [
    *(None, True, 0, -(2**63), 2**63, 1.5, -0.0, float("nan"), float("-inf"), complex(-0.0, float("inf"))),
    *(
        "",
        'é\\"[',
        "\ud83d" + "\ude00",
        b"\0\xff",
        bytearray(b"ab"),
        range(1, 2**70, 3),
        slice(1, None, "a"),
        ...,
    ),
    *(
        (),
        (1, (2,)),
        [],
        [1, 2**64],
        [1j, 2j],
        {"b": 1, "a": 2},
        {(1, 2): 3, None: 4},
        {1, 2},
        frozenset([3]),
    ),
    *(
        deque([1], 4),
        defaultdict(list, a=[1]),
        OrderedDict(b=1, a=2),
        Counter("aab"),
        types.SimpleNamespace(a=1),
    ),
    *(array.array("l", [1, -2]), array.array("f", [0.1]), Decimal("1.50"), Decimal("-NaN"), Fraction(1, 3)),
    *(dt.date(2020, 1, 2), dt.time(1, 2, fold=1), dt.timedelta(-1, 2, 3), dt.UTC),
    dt.datetime(2020, 1, 2, 3, tzinfo=dt.timezone(dt.timedelta(hours=1), "one")),
    *(uuid.UUID(int=5), pathlib.Path("a/b"), pathlib.PureWindowsPath("c:/a"), re.compile("a+", re.I)),
    *(re.compile(b"b"), game.Pair(1, [2]), game.Point(1, 2), game.Tag("a"), game.Gold(3), game.Word("a")),
    *(game.Bag([1]), game.Ledger(a=1), game.Queue([1], 2), {"a": 1}.items(), OrderedDict(a=1).keys()),
    *(ValueError("a", 1), KeyError(), StopIteration(4), SystemExit(2), ExceptionGroup("a", [TypeError("b")])),
    *(list[int], dict[str, game.Orc], game.Box[game.Orc], functools.partial(max, 1, key=len)),
    *(np.float32(1.5), np.bool_(True), np.str_("ab"), np.datetime64("2020-01-02"), np.dtype("<i4")),
]
NAMED = [
    *(list, len, max, deque, ValueError, game.Orc, game.Plain.Inner, game.double, game.cached),
    *(game.Plain.helper, game.Plain.greet, game.Colour, game.Colour.GREEN),
    *(game.Rights.READ, game.Rights(3), game.Rights(0), game.Rights(9)),
]


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_a_value_comes_back(value):
    for copy in (copied(value), copied([value, value])[1], copied([value, None, []])[0]):
        assert (type(copy), repr(copy)) == (type(value), repr(value))


@pytest.mark.parametrize("named", NAMED, ids=lambda named: getattr(named, "__name__", None))
def test_what_has_a_name_is_the_same_object(named):
    assert copied(named) is named


def test_an_int_of_any_size():
    assert copied([-(10**20_000), game.Gold(10**5000)]) == [-(10**20_000), 10**5000]


def test_identity_and_cycles():
    items = []
    knot = (items, {})
    items += [knot, items]
    knot[1]["knot"] = knot
    copy = copied(knot)
    assert copy[0][0] is copy is copy[1]["knot"]
    assert copy[0][1] is copy[0]


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda inner: game.Orc("a", 1, inner), lambda outer: outer.target),
        (lambda inner: (inner,), lambda outer: outer[0]),
        (lambda inner: [inner], lambda outer: outer[0]),
    ],
    ids=["objects", "tuples", "lists"],
)
@quick_and_long("length", 5000, 100_000)
def test_a_long_chain(wrap, unwrap, length):
    link = "end"
    for _ in range(length):
        link = wrap(link)
    link = copied(link)
    for _ in range(length):
        link = unwrap(link)
    assert link == "end"


@pytest.mark.parametrize("cls", [game.Slotted, game.SlotsAndDict])
def test_unset_slots_stay_unset(cls):
    partly, fully = cls(), cls()
    partly.a, fully.a, fully.b = 1, 2, 3
    fully.hide(4)
    partly, fully = copied([partly, fully])
    assert (partly.a, hasattr(partly, "b"), fully.b, fully.reveal()) == (1, False, 3, 4)


def test_no_code_of_the_class_runs():
    obj = object.__new__(game.Untouchable)
    vars(obj)["a"] = 1
    assert vars(copied(obj)) == {"a": 1}


def test_attributes_of_containers():
    bag, counter = game.Bag([1]), Counter("a")
    bag.owner = counter.owner = "me"
    assert [each.owner for each in copied([bag, counter])] == ["me", "me"]


@pytest.mark.parametrize("make", [lambda: game.Orc("a"), game.Troll, game.Imp])
def test_watched_fields(make):
    obj = make()
    default = copied(obj).hp
    changed(obj, "hp")
    assert copied(obj).hp == default == obj.hp
    obj.hp = 5
    copy, heard = copied(obj), []
    changed(copy, "hp").subscribe(heard.append)
    copy.hp += 1
    assert heard == [6]


def test_a_generic_instance():
    assert copied(game.Box[game.Orc]()).__orig_class__ == game.Box[game.Orc]
    assert copied(game.Box[int | None]()).__orig_class__ == game.Box[int | None]
    assert vars(copied(game.Box["Later"]())) == {}


def test_getstate_and_setstate():
    assert vars(copied(game.Forgetful(a=1, cache=sys.stdout))) == {"a": 1}
    assert copied(game.Stateful(name="a", held={game.Point(1), game.Point(2)})).size_seen == 2


@pytest.mark.parametrize("upgrade", [None, lambda *_: None])
@pytest.mark.parametrize("cls", [game.Named, game.Stateful])
def test_keys_are_filled_before_they_are_hashed(cls, upgrade):
    members = [cls(name=(game.Point(frozenset([game.Tag(n)])), n)) for n in range(4)]
    guild = game.Plain(ranks=dict.fromkeys(members), fixed=frozenset(members))
    for member in members:
        member.held = [guild, set(members)]
    copy = copied(members, upgrade=upgrade)
    guild, friends = copy[0].held
    assert list(guild.ranks) == copy
    assert all(member in guild.ranks and member in guild.fixed and member in friends for member in copy)


def test_a_member_of_its_own_frozenset():
    member = game.Named(name=frozenset([game.Point(1)]))
    member.group = frozenset([member])
    copy = copied(member)
    assert copy in copy.group


def test_another_hash_seed(tmp_path):
    tag = game.Tag("a")
    (tmp_path / "save").write_bytes(seal(encode({tag: {"b", game.Point("c")}})))
    script = """if True:
        import sys
        from sapwood._objects import read_file, unseal
        from tests.objects import game, support
        assert support.decode(unseal(read_file(sys.argv[1])))[game.Tag("a")] == {"b", game.Point("c")}
    """
    environment = os.environ | {"PYTHONHASHSEED": "77"}
    root = pathlib.Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script, tmp_path / "save"], env=environment, cwd=root, check=True)


@pytest.mark.parametrize("cls", [random.Random, game.Dice])
def test_a_generator_goes_on(cls):
    dice = cls(1)
    dice.gauss()
    copy = copied(dice)
    assert (type(copy), copy.gauss(), copy.random()) == (cls, dice.gauss(), dice.random())


def test_exceptions():
    try:
        raise game.Defeat("orc", where=game.Point(1))
    except game.Defeat as error:
        error.add_note("note")
        copy = copied(error)
    assert (str(copy), copy.where, copy.__notes__, copy.__traceback__) == (
        "orc fell",
        game.Point(1),
        ["note"],
        None,
    )
    for error in (FileNotFoundError(2, "gone", "a"), UnicodeDecodeError("ascii", b"\xff", 0, 1, "no")):
        assert str(copied(error)) == str(error)


def test_methods():
    child, log = game.Child(name="a"), []
    methods = [child.greet, super(game.Child, child).greet, child._secret, game.Child.create]
    child, log, append, methods = copied([child, log, log.append, methods])
    append(1)
    assert (log, [method() for method in methods[:3]], methods[0].__self__) == (
        [1],
        ["hello", "I am a", 7],
        child,
    )
    assert type(methods[3]()) is game.Child


def test_cells():
    full, empty = types.CellType(), types.CellType()
    full.cell_contents = full
    full, empty = copied([full, empty])
    assert (full.cell_contents is full, empty == types.CellType()) == (True, True)


def test_weak_references():
    orc = game.Orc("a")
    weak = [weakref.WeakSet([orc]), weakref.WeakKeyDictionary({orc: 1}), weakref.WeakValueDictionary(a=orc)]
    orc, alive, dead, weak = copied([orc, weakref.ref(orc), weakref.ref(game.Orc("b")), weak])
    assert (alive(), dead(), list(weak[0]), weak[1][orc], weak[2]["a"]) == (orc, None, [orc], 1, orc)


def iterators_of_each_kind():
    entries = {game.Point(1): "a", "b": (2, 3), 4: 4}
    sequences = [[1, 2, 3], (1, 2, 3), range(2, 9, 3), range(2**70, 2**70 + 3), "abc", "aéc", b"abc"]
    sequences += [bytearray(b"abc"), array.array("b", b"abc"), deque("abc"), game.Pair(1, 2)]
    for each in (entries, OrderedDict(entries), defaultdict(int, entries)):
        sequences += [each, each.values(), each.items()]
    yield from map(iter, sequences)
    yield from map(reversed, sequences)
    yield from (iter({"a", "b", game.Point(1)}), iter(frozenset("abc")), enumerate("abc", 5))
    yield from (zip("abc", [1, 2, 3], strict=True), map(game.double, [1, 2, 3]), filter(None, [1, 0, 2, 3]))
    yield from (itertools.count(), itertools.count(0.5, 0.1), itertools.repeat([], 3), itertools.repeat("a"))


@pytest.mark.parametrize("taken", range(5))
def test_iterators_go_on(taken):
    for iterator in iterators_of_each_kind():
        for _ in range(taken):
            next(iterator, None)
        copy = copied(copied(iterator))
        assert list(itertools.islice(copy, 5)) == list(itertools.islice(iterator, 5)), iterator


def test_iterators_stay_attached():
    sources = [[1, 2], {"a": 1, "b": 2}, deque([1, 2]), {1, 2}]
    iterators = [iter(sources[0]), iter(sources[1].values()), iter(sources[2]), iter(sources[3])]
    for iterator in iterators:
        next(iterator)
    iterators, (items, entries, queue, members) = copied([iterators, sources])
    items.append(3)
    entries["b"] = queue[1] = 9
    members.add(3)
    assert [list(each) for each in iterators[:3]] == [[2, 3], [9], [9]]
    with pytest.raises(RuntimeError):
        next(iterators[3])


def test_iterators_in_fields_and_containers():
    owner = game.Plain(items=[1, 2])
    owner.loop = iter(owner.items)
    owner.stack = [enumerate(owner.loop), iter({game.Point(1): owner})]
    copy = copied(owner)
    assert (next(copy.loop), [list(each) for each in copy.stack]) == (1, [[(0, 2)], [game.Point(1)]])


def test_an_iterator_beyond_a_list_that_has_shrunk():
    items = [1, 2, 3]
    iterator = iter(items)
    next(iterator), next(iterator)
    items.clear()
    items, iterator = copied([items, iterator])
    items += "abcd"
    assert list(iterator) == ["c", "d"]


@pytest.mark.parametrize(
    "original",
    [
        np.arange(6.0),
        np.array(3),
        np.zeros((0, 2)),
        np.asfortranarray(np.arange(6).reshape(2, 3)),
        np.arange(24).reshape(2, 3, 4).transpose(1, 2, 0).copy(order="K"),
        np.array(["a", "bc"]),
        np.array([(1, [2, 3])], dtype=[("a", ">i2"), ("b", "f4", (2,))]),
        np.frombuffer(b"abcd", "u1"),
        np.frombuffer(memoryview(b"abcd")[1:], "u1"),
        pickle.loads(pickle.dumps(np.asfortranarray(np.arange(6).reshape(2, 3)), 5)),
        pickle.loads(pickle.dumps(np.zeros((0, 2)), 5)),
        np.broadcast_to(np.arange(2), (3, 2)),
    ],
)
def test_arrays(original):
    copy = copied(copied(original))
    assert (repr(copy), copy.flags.writeable) == (repr(original), original.flags.writeable)
    assert copy.strides == original.strides or not copy.size


@pytest.mark.parametrize("order", "CF")
def test_views_share_memory(order):
    grid = np.zeros((3, 4), order=order)
    row, flipped, grid = copied([grid[1], grid[::-1, 1:], grid])
    row[2] = 7
    assert grid[1, 2] == flipped[1, 1] == 7 == grid.sum()


def test_arrays_over_a_bytearray_share_its_memory():
    data = bytearray(8)
    saved = [data, np.frombuffer(data, "u1", offset=2), np.ndarray((2, 4), "u1", data)]
    data, tail, grid = copied(copied(copied(saved)))
    tail[3] = 7
    assert data[5] == grid[1, 1] == 7 == sum(data)


@pytest.mark.parametrize("bits", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_a_numpy_generator_goes_on(bits):
    dice = np.random.Generator(getattr(np.random, bits)(1))
    dice.random(), dice.spawn(1)
    copy = copied(dice)
    assert (copy.random(), copy.spawn(1)[0].random()) == (dice.random(), dice.spawn(1)[0].random())
