"""What the program calls in each zone of a match. A zone's name is its strip's number."""

from __future__ import annotations

from collections import Counter

from ..saves import Catalog, SaveError
from ..zones import Zone
from . import actions, arena, crossing, grid, maps, strip
from .arena import ROAMING, Monster
from .process import long_lived_objects
from .strip import Strip

_SAMPLE = 2000  # monsters of all zones, in the search for the front line


def make_catalog() -> Catalog:
    return Catalog({"rover": crossing.ROVER}, modules=[actions, arena, crossing, grid, strip])


def populate(population: int, seed: int, count: int, zone: Zone) -> None:
    with long_lived_objects():
        zone.state = Strip(population, seed, int(zone.name), count)
        for monster in zone.state.monsters:
            zone.world.spawn(crossing.ROVER, monster, name=monster.name)
        zone.state.monsters.clear()
        zone.world.advance(0)  # every monster takes its first decision before the clock runs


def take_over(zone: Zone) -> None:
    """After a restore."""
    with long_lived_objects():
        if not isinstance(zone.state, Strip):
            raise SaveError("cannot resume: the file is not a save of the demo")


def _monsters(zone: Zone) -> list[Monster]:
    return [agent.subject for agent in zone.world.agents]


def _clock(zone: Zone) -> int:
    return round(zone.world.now * 1000)


def size(zone: Zone) -> tuple[float, float]:
    return zone.state.width, zone.state.height


def doings(zone: Zone) -> Counter[str]:
    return Counter([monster.doing for monster in _monsters(zone)])


def deeds(zone: Zone) -> Counter[str]:
    state: Strip = zone.state
    return state.deeds


def wakeups(zone: Zone) -> int:
    return zone.world.statistics().wakeups


def checksum(zone: Zone) -> str:
    state: Strip = zone.state
    return state.checksum(_monsters(zone), _clock(zone))


def crowds(zone: Zone, width: int, height: int) -> maps.Crowds:
    return maps.crowds_of(zone.state, _monsters(zone), width, height)


def sights(zone: Zone, centre: complex, reach: float) -> list[maps.Sight]:
    return maps.sights_of(zone.state, _monsters(zone), _clock(zone), centre, reach)


def front_line(zone: Zone) -> tuple[int, complex]:
    """The most contested place on its western border, and how contested. A lone zone looks everywhere."""
    state: Strip = zone.state
    places = [monster.origin for monster in _monsters(zone)]
    if state.count > 1:
        near = [place for place in places if state.number and place.real < state.west + ROAMING]
        places = [complex(state.west, place.imag) for place in near]
    found = [(maps.contest(state, place), place) for place in places[: _SAMPLE // state.count]]
    return max(found, key=lambda each: each[0], default=(-1, complex(state.east, state.height / 2)))
