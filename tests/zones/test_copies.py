"""Messages, arguments, results and errors carry all that a save accepts, and all that pickle does."""

import collections
import dataclasses
import io
import weakref
import zoneinfo
from functools import partial

import numpy as np
import pytest

import sapwood as sw
from sapwood.saves import Catalog
from sapwood.zones import Zones, _copier, current_zone, post


@dataclasses.dataclass(unsafe_hash=True)
class Room:
    name: str = ""  # with a default, pickle hashes an unfinished room without an error
    doors: set = dataclasses.field(default_factory=set, compare=False)


@dataclasses.dataclass
class Link:
    next: object


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"code {code}")
        self.code = code


class Short(Exception):
    def __init__(self, coins):
        super().__init__(f"{coins} short")


class Cents(int):
    def __new__(cls, euros):
        return super().__new__(cls, 100 * euros)


class Handle:
    def __init__(self, number, is_reopened=False):
        self.number, self.is_reopened = number, is_reopened


def rooms():
    hall, yard = Room("hall"), Room("yard")
    hall.doors.add(yard)
    yard.doors.add(hall)
    return hall


def chain(length=2000):
    link = None
    for _ in range(length):
        link = Link(link)
    return link


def length_of(link):
    length = 0
    while link is not None:
        length, link = length + 1, link.next
    return length


def with_cause():
    (error := ValueError("no such ware")).__cause__ = KeyError("ore")
    return error


def with_weak_reference():
    return [link := Link(None), weakref.ref(link)]


CASES = {
    "a cycle through keys": (rooms, lambda hall: all(hall in yard.doors for yard in hall.doors)),
    "keyword arguments": (lambda: Declined(code=7), lambda error: (error.code, *error.args) == (7, "code 7")),
    "a text that is made once": (lambda: Short(3), lambda error: str(error) == "3 short"),
    "a constructor that converts": (lambda: Cents(2), lambda cents: cents == 200),
    "a cause": (with_cause, lambda error: type(error.__cause__) is KeyError),
    "a chain": (chain, lambda link: length_of(link) == 2000),
    "a closure": (lambda: collections.defaultdict(lambda: 9), lambda stock: stock["ore"] == 9),
    "a weak reference": (with_weak_reference, lambda pair: pair[1]() is pair[0]),
    "a codec": (lambda: Handle(4), lambda handle: handle.number == 4 and handle.is_reopened),
    "an array": (lambda: np.eye(8), lambda grid: grid.trace() == 8 and grid.flags.writeable),
    "a tree beside a chain": (lambda: [RELAY, chain()], lambda pair: pair[0] is RELAY),
}


def relay(next_id, message):
    post(next_id, message) if next_id else current_zone().outbox.put(message)


RELAY = sw.Repeater(sw.Receive(receive=relay))


def catalog():
    codecs = {Handle: (lambda handle: handle.number, lambda number: Handle(number, True))}
    return Catalog({"relay": RELAY}, modules=[__name__], codecs=codecs)


def keep(zone, value=None):
    zone.state = {"value": value}


def kept(zone):
    return zone.state["value"]


def spawn_relay(zone, next_id):
    return zone.world.spawn(RELAY, next_id).id


def decline(zone):
    raise Declined(code=7)


@pytest.fixture(scope="module", params=[0, 1])
def zones(request):
    with Zones(["west", "east"], keep, catalog, workers=request.param, checkpoint=0.1) as zones:
        yield zones


@pytest.mark.parametrize("case", CASES)
def test_what_a_save_accepts_crosses_in_every_way_and_is_saved_there(zones, case):
    make, is_whole = CASES[case]
    zones.post(zones.call("west", spawn_relay, zones.call("east", spawn_relay, None)), make())
    zones.step(0.05)
    zones.save(io.BytesIO(), strict=True)
    zones.step(0.35)
    zones.call("west", keep, make())
    zones.call("east", partial(keep, value=make()))
    zones.save(io.BytesIO(), strict=True)
    copies = [*zones.outbox.take_all(), *zones.map(kept).values()]
    assert [bool(is_whole(copy)) for copy in copies] == [True] * 3


def test_an_error_keeps_a_class_that_pickle_cannot_make(zones):
    with pytest.raises(Declined, match="code 7") as caught:
        zones.call("east", decline)
    assert caught.value.code == 7 and caught.value.__notes__ == ["in zone 'east'"]


def test_what_only_pickle_knows_still_crosses():
    with Zones(["west"], keep, catalog) as zones:
        zones.call("west", keep, [Cents(1), io.BytesIO(b"map"), zoneinfo.ZoneInfoNotFoundError("Mars")])
        _, file, error = zones.call("west", kept)
    assert file.read() == b"map" and error.args == ("Mars",)


def test_everyday_messages_take_the_quick_way(monkeypatch):
    monkeypatch.setattr(_copier, "write_value", None)
    copier, point = _copier.Copier(catalog()), collections.Counter({(1, 2): 3})
    for message in [("gold", 1), {"to": [Link(point)]}, Room("hall"), sw.Status.SUCCESS]:
        assert copier.loads(copier.dumps(message, "a message")) == message
