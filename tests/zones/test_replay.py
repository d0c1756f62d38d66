"""After a lost worker, the replay is held against the first play."""

import collections
import dataclasses
import math
import os
import random
import signal

import numpy as np
import pytest

import sapwood as sw
from sapwood.saves import Catalog
from sapwood.zones import ZoneError, Zones, _lockstep, current_zone, post, travel
from sapwood.zones._copier import Copier
from sapwood.zones._equality import are_equal

from .test_copies import Declined, Link, chain, rooms

WORDS = [f"word {number}" for number in range(30)]


class Parcel:
    def __init__(self, *contents):
        self.contents = contents


@dataclasses.dataclass
class Store:
    left: set = dataclasses.field(default_factory=lambda: set(WORDS))
    taken: list = dataclasses.field(default_factory=list)


def is_replay():
    return os.environ["PYTHONHASHSEED"] == "2"


def take(store):
    store.taken.append(store.left.pop())


def crash_in_the_replay(_):
    if is_replay():
        raise KeyError


def send_the_same(store):
    word = WORDS[0] if is_replay() else "word " + str(0)  # one object twice, or two equal ones
    parcel = Parcel(store.left, dict.fromkeys(store.left), {Parcel(each) for each in WORDS}, word, WORDS[0])
    current_zone().outbox.put([parcel, rooms(), math.nan])
    post(sw.current_agent().id, [parcel, current_zone().state])
    raise ValueError(f"{object()} {store.left}")


TREES = {
    name: sw.Repeater(sw.Sequence(sw.Wait(0.1), sw.Action(leaf)))
    for name, leaf in {
        "outbox": lambda store: current_zone().outbox.put(Parcel(store.left.pop())),
        "post": lambda store: post(sw.current_agent().id, store.left.pop()),
        "travel": lambda _: travel("east" if is_replay() else "west"),
        "crash": crash_in_the_replay,
        "take": take,
        "same": send_the_same,
    }.items()
}


def catalog():
    return Catalog(TREES, modules=[__name__])


def set_up(zone):
    zone.state = Store()


def spawn(zone, tree):
    zone.world.spawn(TREES[tree], zone.state)


def hand_out(zone):
    return [zone.state.left.pop() for _ in range(5)]


def drain(zone):
    taken, zone.state.taken = zone.state.taken, []
    return taken


def look(zone):
    return zone.state.taken


def pid_of(zone):
    return os.getpid()


def words_left(zone):
    return Parcel(zone.state.left)


@pytest.fixture
def zones(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    with Zones(
        ["west", "east"], set_up, catalog, workers=1, checkpoint=99, on_error=lambda *_: None
    ) as zones:
        monkeypatch.setenv("PYTHONHASHSEED", "2")
        yield zones


def lose_worker(zones):
    os.kill(zones.statistics()["west"].pid, signal.SIGKILL)


LONG = pytest.mark.long


@pytest.mark.parametrize(
    ("tree", "call", "difference"),
    [
        ("outbox", pid_of, "it put into the outbox <"),
        pytest.param("post", pid_of, "it posted 'word", marks=LONG),
        pytest.param("travel", pid_of, "its travellers were", marks=LONG),
        pytest.param("crash", pid_of, "its crashes were .*KeyError", marks=LONG),
        pytest.param("take", hand_out, r"a call gave \['word", marks=LONG),
        ("take", drain, r"a call gave \['word"),
        pytest.param("take", look, r"a call gave \['word", marks=LONG),
    ],
)
def test_a_replay_that_differs_ends_the_zones_and_hands_out_nothing(zones, tree, call, difference):
    zones.call("west", spawn, tree)
    zones.step(0.55)
    zones.call("west", call)
    zones.outbox.take_all()
    lose_worker(zones)
    with pytest.raises(
        ZoneError, match=f"the replay of zone 'west' differs .* s: {difference}.*order of a set"
    ):
        zones.step(1)
    with pytest.raises(ZoneError, match="have ended: after a lost worker"):
        zones.step(1)
    assert zones.outbox.take_all() == []


@pytest.mark.long
def test_another_hash_seed_other_addresses_and_another_process_are_no_difference(zones):
    zones.call("west", spawn, "same")
    for _ in range(3):
        zones.step(0.1)
        first_pids = zones.map(pid_of)
        zones.call("west", words_left)
    lose_worker(zones)
    zones.step(0.1)
    assert zones.map(pid_of) != first_pids and len(zones.outbox) == 1


def test_large_results_bring_the_next_checkpoint_forward(monkeypatch):
    monkeypatch.setattr(_lockstep, "_MOST_BYTES", 50_000)
    with Zones(["west"], set_up, catalog, checkpoint=99) as zones:
        for _ in range(22):
            zones.call("west", lambda zone: bytes(10_000))
        assert len(zones._lockstep._log) == 2


def graph(edges, order):
    """Objects without `==` that hold each other in sets."""
    nodes = {name: Parcel(name, set()) for name in order}
    for start, end in sorted(edges, key=lambda edge: order.index(edge[1])):
        nodes[start].contents[1].add(nodes[end])
    return Parcel(set(nodes.values()))


@pytest.mark.parametrize("seed", range(20))
def test_graphs_are_equal_whatever_their_order_and_not_with_an_edge_less(seed):
    dice, copier = random.Random(seed), Copier(catalog())
    edges = sorted({(dice.randrange(9), dice.randrange(9)) for _ in range(15)})
    first, order = graph(edges, [*range(9)]), dice.sample(range(9), 9)
    assert are_equal(first, graph(edges, order), copier)
    assert not are_equal(first, graph(edges[1:], order), copier)


@pytest.mark.parametrize(
    ("make", "make_other"),
    [
        (lambda: [1, 2], lambda: [2, 1]),
        (lambda: {"a": 1, "b": 2}, lambda: {"a": 2, "b": 1}),
        (lambda: np.eye(3), lambda: np.ones((3, 3))),
        (lambda: Declined(code=1), lambda: Declined(code=2)),
        (lambda: collections.deque("ab"), lambda: collections.deque("ba")),
        (lambda: chain(3000), lambda: Link(Parcel(chain(2999)))),
        (lambda: (lambda n: lambda: n)(1), lambda: (lambda n: lambda: n)(2)),
        (lambda: TREES["post"], lambda: TREES["take"]),
        (lambda: float("nan"), lambda: 0.0),
    ],
)
def test_values_inside_an_object_without_equality(make, make_other):
    copier = Copier(catalog())
    assert are_equal(Parcel(make()), Parcel(make()), copier)
    assert not are_equal(Parcel(make()), Parcel(make_other()), copier)
