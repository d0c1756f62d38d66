"""Tables that no encoder wrote, and random graphs."""

import contextlib
import json
import logging
import math
import operator
import random
import sys
import types
from collections import deque

import numpy as np
import pytest

from sapwood._objects import Damaged, Unreadable, census, seal, unseal
from tests.sizes import quick_and_long

from . import game
from .support import GAME, copied, decode, decoder_for, encode, entry, vocabulary
from .test_iterators import tools
from .test_kinds import NAMED, VALUES, iterators_of_each_kind


@pytest.mark.parametrize(
    "name",
    [
        *("os:getcwd", "builtins:eval", "builtins:type", "this:s", f"{GAME}:Popen", f"{GAME}:random.Random"),
        *(f"{GAME}.random:Random", f"{GAME}:double.__globals__", f"{GAME}:Plain.__init__", f"{GAME}:T", ""),
    ],
)
def test_a_name_must_be_defined_in_a_listed_module(name):
    for group in (entry(0, "name", [name]), entry(0, "object", **{"class": name})):
        with pytest.raises(Unreadable):
            decode([[0], [group]])
    assert "this" not in sys.modules


def test_which_modules_are_allowed():
    words = vocabulary(["game", "__main__"])
    names = ["game", "game.orcs", "__main__", "gamer", "game.__main__", "game.__main__.x", ""]
    assert [name for name in names if words.allows(name)] == names[:3]
    with pytest.raises(Unreadable, match="modules="):
        words.module("json")


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (entry(1, "path", ["native", "a"]), "touch"),
        (entry(1, "list"), "__class__"),
        (entry(1, "str", ["a"]), "format"),
        (entry(1, "name", ["builtins:list"]), "mro"),
    ],
)
def test_methods_that_may_not_be_named(owner, name):
    with pytest.raises(Unreadable, match="no method"):
        decode([[0], [entry(0, "method", [[1], name]), owner]])


def chain_of(kind, length, links):
    return [entry(n, kind, links([n + 1])) for n in range(1, length)]


@pytest.mark.parametrize(
    "table",
    [
        [entry(0, "bytearray", [10**12])],
        [entry(0, "fraction", ["1e999999999", 1])],
        [
            entry(0, "numpy-array", ['"<f8"', [1], [2], "", True]),
            entry(1, "tuple", [10**12]),
            entry(2, "tuple", [0]),
        ],
        [entry(0, "numpy-dtype", ['"|O8"'])],
        [entry(0, "dict-iterator", [[1], "keys", 10**12, False]), entry(1, "dict")],
        [entry(0, "sequence-iterator", [[1], 10**12, False]), entry(1, "list")],
        [entry(0, "enumerate", [0, [1]]), entry(1, "object", **{"class": f"{GAME}:Plain"})],
        [entry(0, "array", ["b", [1]]), entry(1, "count")],
        [entry(0, "set", state=[[1]]), *chain_of("tuple", 80, lambda link: [link, link]), entry(80, "tuple")],
        [entry(0, "frozenset", [[1]]), *chain_of("tuple", 5000, lambda link: [link]), entry(5000, "tuple")],
        [entry(0, "list"), *chain_of("enumerate", 5000, lambda link: [0, link]), entry(5000, "count")],
        [entry(0, "list", state=[[-1]])],
        [entry(0, "list"), entry(0, "list")],
    ],
    ids=lambda table: table[0]["kind"],
)
def test_no_step_does_unbounded_work(table):
    with pytest.raises(Damaged):
        decoder_for(table)


def test_keys_whose_fields_double():
    point = {"class": f"{GAME}:Point"}
    points = [entry(n, "object", fields={"x": [[n + 1]], "y": [[n + 1]]}, **point) for n in range(1, 80)]
    with pytest.raises(Damaged, match="over a limit"):
        decoder_for([entry(0, "set", state=[[1]]), *points, entry(80, "tuple")])


def test_a_view_outside_its_array():
    document = encode(np.zeros(4)[1:])
    document[1][0]["arguments"]["items"][4] = 16
    with pytest.raises(Damaged, match="outside"):
        decode(document)


def test_a_tuple_that_holds_itself():
    with pytest.raises(Unreadable, match="cycle"):
        decode([[0], [entry(0, "tuple", [[0]])]])


def random_graph(dice):
    mutable = [dice.choice([list, dict, set, deque, game.Plain])() for _ in range(8)]
    mutable += [cls(name=n, held=[]) for n, cls in enumerate([game.Named, game.Stateful] * 2)]
    keys = [
        None,
        1.5,
        "a",
        2**70,
        game.Colour.RED,
        *[each for each in mutable if isinstance(each, game.Plain)],
    ]
    for _ in range(6):
        keys.append(dice.choice([lambda *parts: parts, game.Point, game.Pair])(*dice.sample(keys, 2)))
    nodes = [*mutable, *keys, *[tuple(dice.sample(mutable, 2)) for _ in range(3)]]
    for _ in range(30):
        match holder := dice.choice(mutable):
            case dict():
                holder[dice.choice(keys)] = dice.choice(nodes)
            case set():
                holder.add(dice.choice(keys))
            case game.Named():
                holder.held.append(dice.choice(nodes))
            case game.Plain():
                setattr(holder, dice.choice("abc"), dice.choice([*nodes, frozenset(dice.sample(keys, 2))]))
            case _:
                holder.append(dice.choice(nodes))
    return nodes


@pytest.mark.parametrize("upgrade", [None, lambda *_: None])
def test_random_graphs_come_back(upgrade):
    for seed in range(200):
        nodes = random_graph(random.Random(seed))
        copies = copied(nodes, upgrade=upgrade)
        twins = {id(node): twin for node, twin in zip(nodes, copies, strict=True)}
        for node, twin in zip(nodes, copies, strict=True):
            assert is_twin(node, twin, twins, outermost=True), seed


def is_twin(node, twin, twins, outermost=False):
    def all_twins(ours, theirs):
        return all(is_twin(*pair, twins) for pair in zip(ours, theirs, strict=True))

    if type(node) is not type(twin):
        return False
    if isinstance(node, int | float | str):
        return node == twin
    if id(node) in twins and not outermost:
        return twins[id(node)] is twin
    match node:
        case set() | frozenset():
            return len(node) == len(twin) and all(twins[id(key)] in twin for key in node)
        case dict():
            return all_twins(node, twin) and all_twins(node.values(), [twin[key] for key in twin])
        case game.Plain():
            return all_twins(vars(node).values(), [getattr(twin, name) for name in vars(node)])
        case game.Point():
            return all_twins([node.x, node.y], [twin.x, twin.y])
        case list() | tuple() | deque():
            return all_twins(node, twin)
    return node is twin


def places_in(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], list | dict):
            yield from places_in(data[key])


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@quick_and_long("rounds", 500, 4000)
def test_a_mutated_table_raises_only_our_errors(rounds):
    dice = random.Random(1)
    things = [
        *VALUES,
        *NAMED,
        *iterators_of_each_kind(),
        np.zeros((2, 3))[1:],
        np.random.default_rng(1),
        random.Random(1),
    ]
    things += [[].append, game.Plain().greet, game.Defeat("a", where=1), *random_graph(dice)]
    things += [*tools(), logging.getLogger(), operator.attrgetter("a"), math, math.sqrt]
    things += [[each, vars(each)] for each in (game.Plain(a=1), types.SimpleNamespace(a=1))]
    for _ in range(rounds // 10):
        text = json.dumps(encode(dice.sample(things, 6)))
        for _ in range(10):
            root, table = json.loads(text)
            places = list(places_in(table))
            for holder, key in dice.sample(places, dice.randint(1, 3)):
                other, other_key = dice.choice(places)
                odd = [None, True, -1, 0, 10**12, 1.5, "", [], {}, [[]], {"int": "z"}, [dice.randrange(9)]]
                holder[key] = json.loads(json.dumps(dice.choice([dice.choice(odd), other[other_key]])))
            with contextlib.suppress(Damaged):
                census(table)
            with contextlib.suppress(Damaged, Unreadable):
                decode([root, table], upgrade=dice.choice([None, lambda *_: None]))


def test_mutated_bytes_are_always_noticed():
    dice, data = random.Random(1), seal(encode(VALUES))
    for _ in range(3000):
        mutant, place = bytearray(data), dice.choice([dice.randrange(40), dice.randrange(len(data))])
        mutant[place : place + dice.randrange(3)] = dice.randbytes(dice.randrange(3))
        if mutant != data:
            with pytest.raises(Damaged):
                unseal(bytes(mutant))
