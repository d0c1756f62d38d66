"""A zone's part of the map: a strip from north to south. All strips have one width, and as many packs."""

from __future__ import annotations

import math
import random

import attrs

from .. import watched
from .arena import PACK_SIZE, Arena, Monster, Pack


@attrs.define(eq=False, kw_only=True)
class Rover(Monster):
    """A monster that may cross borders."""

    arena: Strip = attrs.field(repr=False)
    origin: complex = watched()  # written at the end of each leg
    home: int  # the number of the strip on which it began


class Strip(Arena):
    """It has the coordinates of the whole map, so a monster can step over its border and then change zone.

    `monsters` is only for spawning: after that, they are the subjects of the zone's agents.
    """

    def __init__(self, population: int, seed: int, number: int, count: int) -> None:
        self.number, self.count = number, count
        self.packs: dict[
            complex, Pack
        ] = {}  # by den; each zone has its own of a pack that straddles a border
        super().__init__(population, seed)
        self.deeds.update(crossings=0, blows_abroad=0)

    def number_at(self, place: complex) -> int:
        return min(int(place.real / self.width * self.count), self.count - 1)

    def note_hit(self, striker: Monster) -> None:
        assert isinstance(striker, Rover)
        if striker.home != self.number and striker.doing == "attack":
            self.deeds["blows_abroad"] += 1

    def _populate(self, population: int, dice: random.Random) -> None:
        strongholds = self._strongholds(population, dice)  # alike in all strips
        if self.number % 2:  # the clans take strongholds in turn, so this makes each border a front line
            strongholds.insert(0, complex(math.inf))
        edges, packs = (self.number, self.number + 1), math.ceil(population / PACK_SIZE)
        self.west, self.east = (self.width * edge / self.count for edge in edges)
        numbers = range(*(min(population, packs * edge // self.count * PACK_SIZE) for edge in edges))
        self._most_drops = 10 + len(numbers) // 5
        own_dice = random.Random(dice.getrandbits(64) + self.number)
        self._settle(numbers, strongholds, own_dice, self.west, self.east)

    def _new_monster(self, name: str, pack: Pack, is_archer: bool, place: complex) -> Monster:
        self.packs[pack.den] = pack
        return Rover(name=name, arena=self, pack=pack, is_archer=is_archer, origin=place, home=self.number)
