"""Constants stay themselves between zones, and a global that changes is told of."""

import itertools

import pytest

import sapwood as sw
from sapwood.saves import Catalog
from sapwood.zones import Zones, current_zone, post, travel


class Tile:
    pass


TILES = {"wall": Tile()}
SCORES, SERIALS = {"points": 0}, itertools.count()


async def carry(subject):
    post(sw.current_agent().id, [TILES["wall"]])
    await travel("east")
    [posted] = await sw.current_agent().inbox.get()
    current_zone().outbox.put([subject["ahead"] is TILES["wall"], posted is TILES["wall"]])


def score(_):
    SCORES["points"] += 1


def take_a_serial(_):
    next(SERIALS)


TREES = {leaf.__name__: sw.Action(leaf) for leaf in (carry, score, take_a_serial)}
CATALOG = Catalog(TREES, modules=[__name__])


def play(tree):
    def populate(zone):
        if zone.name == "west":
            zone.world.spawn(TREES[tree], {"ahead": TILES["wall"]})

    with Zones(["west", "east"], populate, lambda: CATALOG, seed=1) as zones:
        zones.step(1)
        return zones.outbox.take_all()


def test_a_constant_stays_itself_on_a_journey_and_in_a_message(caplog):
    assert (play("carry"), caplog.text) == ([[True, True]], "")


@pytest.mark.parametrize(("tree", "name"), [("score", "SCORES"), ("take_a_serial", "SERIALS")])
def test_a_global_that_a_zone_changes_is_logged_once(caplog, tree, name):
    play(tree)
    assert caplog.text.count(f"{name} has changed, but zones must not change globals") == 1
