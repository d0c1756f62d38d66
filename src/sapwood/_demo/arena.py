"""The map and what is on it. Lengths are in metres."""

from __future__ import annotations

import hashlib
import math
import random
from collections import Counter, deque

import attrs

from .. import Signal, now, watched
from .grid import Grid

CLANS = ("goblins", "imps")
FULL_HEALTH = 100
SIGHT = 6.0
ROAMING = 14.0  # how far from its den a monster patrols, along each axis
PACK_SIZE = 5

_ROOM = 90.0  # square metres for each monster
_TERRITORY = 700  # monsters in one
_RAIDERS = 0.06  # the share of packs that have their den in the other clan's land
_MONSTERS_PER_LOOT = 8  # at the start
_DEEDS = (
    "patrols_broken_off",
    "pack_calls",
    "blows",
    "shots",
    "stuns",
    "flights",
    "deaths",
    "respawns",
    "loot_picked_up",
)


def clock() -> int:
    """Game time in whole milliseconds: a span of it is exact, at whatever time the match began."""
    return int(now() * 1000 + 0.5)


def _name_of(monster: Monster | None) -> str:
    return "None" if monster is None else monster.name


@attrs.define(eq=False)
class Loot:
    place: complex
    gold: int


@attrs.define(eq=False)
class Pack:
    clan: int
    den: complex
    caller: Monster | None = None
    call: Signal[Monster] = attrs.Factory(lambda: Signal("pack call"))


@attrs.define(eq=False)
class Monster:
    """It moves in straight legs, and where it is follows from the time, so walking costs no wake-ups."""

    name: str
    arena: Arena = attrs.field(repr=False)
    pack: Pack = attrs.field(repr=False)
    is_archer: bool
    origin: complex
    velocity: complex = 0j  # in metres a millisecond
    departed: int = 0
    hp: int = watched(FULL_HEALTH)
    target: Monster | None = watched(None, repr=_name_of)
    knocked_down: Signal[None] = attrs.field(factory=lambda: Signal("knocked down"), repr=False)
    body: str = "standing"  # written by the state machine
    doing: str = "stand"
    loot: Loot | None = None  # what it is walking to
    gold: int = 0

    def place(self, time: int) -> complex:
        return self.origin + self.velocity * (time - self.departed)


class Arena:
    kickoff = 0  # the clock at the start: a real one may have moved before the match could stop it

    def __init__(self, population: int, seed: int) -> None:
        self.height = max(4 * SIGHT, math.sqrt(population * _ROOM / 1.25))
        self.width = 1.25 * self.height
        self.living: tuple[Grid[Monster], ...] = tuple(Grid(SIGHT) for _ in CLANS)
        self.loot: Grid[Loot] = Grid(SIGHT)
        self.deeds = Counter(dict.fromkeys(_DEEDS, 0))
        self.monsters: list[Monster] = []
        self._drops: deque[Loot] = deque()
        self._most_drops = 10 + population // 5
        self._populate(population, random.Random(seed))

    def clamp(self, place: complex) -> complex:
        if 0 <= place.real <= self.width and 0 <= place.imag <= self.height:
            return place
        return complex(min(max(place.real, 0), self.width), min(max(place.imag, 0), self.height))

    def drop(self, loot: Loot) -> None:
        self.loot.file(loot, loot.place)
        self._drops.append(loot)
        if len(self._drops) > self._most_drops:  # the oldest rots, so a long match does not grow
            self.loot.remove(self._drops.popleft())

    def lying_loot(self) -> list[Loot]:
        return [loot for loot in self._drops if loot in self.loot]

    def note_hit(self, striker: Monster) -> None:
        """For an arena that counts more deeds."""

    def checksum(self, monsters: list[Monster], time: int) -> str:
        """Covers those monsters, the loot and the deeds."""
        digest = hashlib.blake2b(digest_size=8)
        for m in monsters:
            place, target = m.place(time), m.target and m.target.name
            digest.update(f"{place.real:.2f} {place.imag:.2f} {m.hp} {m.gold} {m.doing} {target};".encode())
        for loot in self.lying_loot():
            digest.update(f"{loot.place:.2f} {loot.gold};".encode())
        digest.update(repr(sorted(self.deeds.items())).encode())
        return digest.hexdigest()

    def _populate(self, population: int, dice: random.Random) -> None:
        self._settle(range(population), self._strongholds(population, dice), dice, 0, self.width)

    def _strongholds(self, population: int, dice: random.Random) -> list[complex]:
        return [self._anywhere(dice, 0, self.width) for _ in range(2 + population // _TERRITORY)]

    def _anywhere(self, dice: random.Random, west: float, east: float) -> complex:
        return complex(dice.uniform(west, east), dice.uniform(0, self.height))

    def _settle(
        self, numbers: range, strongholds: list[complex], dice: random.Random, west: float, east: float
    ) -> None:
        """Put the monsters of those numbers, and their share of the loot, between `west` and `east`."""

        def clan_at(place: complex) -> int:
            distances = [abs(stronghold - place) for stronghold in strongholds]
            return distances.index(min(distances)) % len(CLANS)

        for first in numbers[::PACK_SIZE]:
            den = self._anywhere(dice, west, east)
            if first < len(CLANS) * PACK_SIZE:  # a small world has both clans too
                pack = Pack(first // PACK_SIZE, den)
            else:
                pack = Pack(clan_at(den) ^ (dice.random() < _RAIDERS), den)
            for number in range(first, min(first + PACK_SIZE, numbers.stop)):
                place = self.clamp(den + complex(dice.uniform(-1, 1), dice.uniform(-1, 1)) * ROAMING)
                if not west <= place.real <= east:
                    place = complex(min(max(place.real, west), east), place.imag)
                name = f"{CLANS[pack.clan].removesuffix('s')}-{number}"
                monster = self._new_monster(name, pack, dice.random() < 0.3, place)
                self.monsters.append(monster)
                self.living[pack.clan].file(monster, place)
        for _ in range(1 + len(numbers) // _MONSTERS_PER_LOOT):
            self.drop(Loot(self._anywhere(dice, west, east), dice.randint(1, 5)))

    def _new_monster(self, name: str, pack: Pack, is_archer: bool, place: complex) -> Monster:
        return Monster(name, self, pack, is_archer, place)
