"""Pictures of the arena. They give rich ready-made segments: styled text would cost more than the agents."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import attrs
from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style

from .arena import Arena, Monster

CLAN_COLOURS = ("green", "bright_blue")


class Look(NamedTuple):
    glyph: str
    colour: str | None = None  # None: the clan's


# From the quiet to the striking: where monsters share a character, the later look wins.
LOOKS = {
    "stand": Look("."),
    "patrol": Look("o"),
    "move to loot": Look("m"),
    "rest": Look("z", "cyan"),
    "follow": Look("f", "magenta"),
    "dead": Look("+", "bright_black"),
    "flee": Look("<", "cyan"),
    "chase": Look(">", "bright_yellow"),
    "keep distance": Look("k", "bright_yellow"),
    "shoot": Look("}", "bright_red"),
    "attack": Look("X", "bright_red"),
    "stunned": Look("*", "bright_magenta"),
}
LOOT = Look("$", "yellow")

_RANKS = {doing: rank for rank, doing in enumerate(LOOKS)}
_FIGHTING = frozenset({"attack", "shoot", "stunned"})
_NOTHING = Look(" ")
_CROWDS = " ..::::ooooO"  # by the number of monsters in a character
_CLOSE_UP_METRES = 1.5  # to a character's width; a character is twice as tall


@functools.cache
def _style(colour: str | None) -> Style:
    return Style(color=colour)


def _segments(cells: list[Look], width: int) -> Iterator[Segment]:
    for start in range(0, len(cells), width):
        for colour, run in groupby(cells[start : start + width], lambda look: look.colour):
            yield Segment("".join([look.glyph for look in run]), _style(colour))
        yield Segment.line()


@attrs.frozen
class Overview:
    """The whole arena: who holds the land, and where blows fall."""

    arena: Arena

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        width, height = options.max_width, options.height or 20
        across, down = width / (self.arena.width + 0.01), height / (self.arena.height + 0.01)
        crowds = [[0] * (width * height) for _ in CLAN_COLOURS]
        fights = set()
        for monster in self.arena.monsters:
            place = monster.origin  # at this scale, the start of its leg will do
            cell = int(place.imag * down) * width + int(place.real * across)
            crowds[monster.pack.clan][cell] += 1
            if monster.doing in _FIGHTING:
                fights.add(cell)
        looks = [[Look(glyph, colour) for glyph in _CROWDS] for colour in CLAN_COLOURS]
        most = len(_CROWDS) - 1
        cells = [looks[b > a][min(a + b, most)] if a or b else _NOTHING for a, b in zip(*crowds, strict=True)]
        for cell in fights:
            cells[cell] = LOOKS["attack"]
        return _segments(cells, width)


@attrs.frozen
class CloseUp:
    """Each monster around `centre`, by what it is doing."""

    arena: Arena
    centre: complex
    time: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        width, height = options.max_width, options.height or 10
        cells = [_NOTHING] * (width * height)
        reach = _CLOSE_UP_METRES * max(width, 2 * height)

        def draw(place: complex, look: Look) -> None:
            offset = (place - self.centre) / _CLOSE_UP_METRES
            column, row = offset.real + width / 2, (offset.imag + height) / 2
            if 0 <= column < width and 0 <= row < height:
                cells[int(row) * width + int(column)] = look

        for loot in self.arena.lying_loot():
            draw(loot.place, LOOT)
        centre = self.centre
        near = [monster for monster in self.arena.monsters if abs(monster.origin - centre) < reach]
        for monster in sorted(near, key=lambda monster: _RANKS[monster.doing]):
            glyph, colour = LOOKS[monster.doing]
            draw(monster.place(self.time), Look(glyph, colour or CLAN_COLOURS[monster.pack.clan]))
        return _segments(cells, width)


def front_line(arena: Arena) -> Monster:
    """Of a sample of the monsters, the one whose surroundings are the most evenly contested."""

    def contest(monster: Monster) -> int:
        offsets = [complex(x, y) for x in (-12, 0, 12) for y in (-12, 0, 12)]
        return min(sum(len(clan.around(monster.origin + by)) for by in offsets) for clan in arena.living)

    return max(arena.monsters[:2000], key=contest)
