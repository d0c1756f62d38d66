"""A traveller takes its generators along, and each cleans up once, where it ends."""

import contextlib

import tenacity

import sapwood as sw
from sapwood.saves import Catalog
from sapwood.zones import Zones, current_zone, travel


def say(word):
    current_zone().outbox.put(f"{word} in {current_zone().name}")


def route():
    try:
        yield from ("east", "west", "east")
    finally:
        say("arrived")


@contextlib.contextmanager
def mounted():
    say("mounted")
    try:
        yield
    finally:
        say("dismounted")


@tenacity.retry(stop=tenacity.stop_after_attempt(1))
async def ride(_):
    with mounted():
        for stop in route():
            await travel(stop)
            say("resting")


TREE = sw.Action(ride)


def catalog():
    return Catalog({"ride": TREE}, modules=[__name__])


def setup(zone):
    if zone.name == "west":
        zone.world.spawn(TREE)


def test_a_route_is_ridden_to_its_end():
    with Zones(["west", "east"], setup, catalog, seed=1, exchange=1) as zones:
        for _ in range(5):
            zones.step(1)
        said = zones.outbox.take_all()
    rests = [f"resting in {name}" for name in ("east", "west", "east")]
    assert said == ["mounted in west", *rests, "arrived in east", "dismounted in east"]
