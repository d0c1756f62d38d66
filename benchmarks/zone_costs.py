"""What an exchange, a journey and a message cost, in zones that do nothing else."""

import contextlib
import itertools
import time

import attrs

from sapwood import Action, Receive, Repeater, sleep
from sapwood._demo.cluster import joined
from sapwood.saves import Catalog
from sapwood.zones import Zones, current_zone, post, travel

ZONES = 8
EXCHANGE, ALONE, IN_A_PARTY, MESSAGE = "Empty exchange", "Journey, alone", "Journey, in a party", "Message"

_NAMES = [str(number) for number in range(ZONES)]
_STEP = 0.1
_PARTY = 25
_LETTERS = 250  # from each zone at each exchange
_TRIES = 3


@attrs.define
class Walker:
    stride: int  # in zones
    gold: int = 0


async def walk(walker):
    while True:
        await travel(_NAMES[(int(current_zone().name) + walker.stride) % ZONES])


async def write(reader_id):
    while True:
        for number in range(_LETTERS):
            post(reader_id, ("gold", number))
        await sleep(_STEP)


def read(walker, message):
    walker.gold += message[1]


WALKER, WRITER, READER = Action(walk), Action(write), Repeater(Receive(receive=read))


def make_catalog():
    return Catalog({"walker": WALKER, "writer": WRITER, "reader": READER}, modules=[__name__])


def clear(zone):
    for agent in zone.world.agents:
        agent.cancel()


def _spawn_walkers(zone, strides):
    for stride in strides:
        zone.world.spawn(WALKER, Walker(stride))


def _spawn_reader(zone):
    return zone.world.spawn(READER, Walker(0)).id


def _spawn_writer(zone, readers):
    zone.world.spawn(WRITER, readers[_NAMES[int(zone.name) - 1]])


def _read_clocks(zones, workers):
    in_zones = sum(each.cpu_seconds for each in zones.statistics().values())
    in_program = time.process_time() - (0 if workers else in_zones)
    return {"wall": time.perf_counter(), "zones": in_zones, "program": in_program}


def _an_exchange(zones, workers, exchanges):
    """Seconds on each clock. Afterwards, the zones are empty."""
    zones.step(2 * _STEP)  # the first journey compiles the leaf
    readings = [_read_clocks(zones, workers)]
    for _ in range(min(_TRIES, exchanges)):
        zones.step(exchanges * _STEP)
        readings.append(_read_clocks(zones, workers))
    zones.map(clear)
    zones.step(2 * _STEP)
    spans = [
        {clock: (b[clock] - a[clock]) / exchanges for clock in a} for a, b in itertools.pairwise(readings)
    ]
    return min(spans, key=lambda span: span["wall"])


def measure(exchanges, workers, address):
    """For each piece of work: seconds of wall time, of CPU in the zones, and of CPU in the program."""
    with (
        joined(address) if address else contextlib.nullcontext(),
        Zones(
            _NAMES,
            clear,
            make_catalog,
            exchange=_STEP,
            workers=workers,
            engine="ray" if address else "processes",
        ) as zones,
    ):
        empty = _an_exchange(zones, workers, 10 * exchanges)

        def one_of(count):
            full = _an_exchange(zones, workers, exchanges)
            return {clock: max(0, full[clock] - empty[clock]) / (count * ZONES) for clock in full}

        zones.map(_spawn_walkers, range(1, ZONES))  # no two go the same way
        costs = {EXCHANGE: empty, ALONE: one_of(ZONES - 1)}
        zones.map(_spawn_walkers, [1] * _PARTY)
        costs[IN_A_PARTY] = one_of(_PARTY)
        zones.map(_spawn_writer, zones.map(_spawn_reader))
        return costs | {MESSAGE: one_of(_LETTERS)}
