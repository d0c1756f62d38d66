"""When the monsters start, and how long their deeds take: in lockstep, staggered, or irregular."""

import itertools
from collections.abc import Callable

import attrs

from . import monsters

SECONDS, MILLISECONDS = 1, 1000  # units of time, by how many make a second
_ROLLS = 2000  # a multiple of the 16 lengths of a move, so that the table below keeps them


@attrs.frozen
class Pace:
    """Its times are all in one engine's unit."""

    duration: Callable  # of a monster and an action
    starts: tuple  # dealt out to the monsters in turn
    unit: int
    grain: float  # every time is a multiple of this

    def with_starts(self, crowd):
        return zip(crowd, itertools.cycle(self.starts))

    def just_after(self, seconds):
        """For engines that stop short of the time they are given."""
        return seconds * self.unit + self.grain / 2


LOCKSTEP = Pace(monsters.duration, (0.0,), SECONDS, monsters.TICK)


def staggered(unit):
    """The usual durations, from starts that are spread over the first second."""
    return _out_of_step(unit, stretch=lambda roll: 1)


def irregular(unit):
    """Staggered, and each deed takes from a half to one and a half times its usual length."""
    return _out_of_step(unit, stretch=lambda roll: 0.5 + roll * 761 % _ROLLS / _ROLLS)


def _out_of_step(unit, stretch):
    def in_unit(milliseconds):
        return milliseconds if unit == MILLISECONDS else milliseconds / 1000

    def length(action, roll):
        monster = monsters.Monster(0)
        monster.roll = roll
        return in_unit(round(monsters.duration(monster, action) * stretch(roll) * 1000))

    # A table, so that a duration costs the same in either unit.
    lengths = {a: [length(a, roll) for roll in range(_ROLLS)] for a in (*monsters.FIXED, monsters.MOVE)}
    starts = tuple(in_unit(index * 379 % 1000) for index in range(1000))
    return Pace(lambda monster, action: lengths[action][monster.roll % _ROLLS], starts, unit, in_unit(1))
