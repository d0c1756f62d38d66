"""Pictures of the arena. They give rich ready-made segments: styled text would cost more than the agents."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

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

Crowds: TypeAlias = tuple[
    Counter[int], set[int]
]  # monsters by `2 * character + clan`; characters with a fight
Sight: TypeAlias = tuple[int, complex, Look]  # a rank, a place, and what is there

_RANKS = {doing: rank for rank, doing in enumerate(LOOKS)}
_FIGHTING = frozenset({"attack", "shoot", "stunned"})
_NOTHING = Look(" ")
_BORDER = Look("│", "bright_white")
_NARROWEST_ZONE = 3  # characters; below that, the borders would hide the map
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


def crowds_of(arena: Arena, monsters: list[Monster], width: int, height: int) -> Crowds:
    """For an overview of that many characters."""
    across, down = width / (arena.width + 0.01), height / (arena.height + 0.01)
    keys, fights = [], set()
    for monster in monsters:
        place = monster.origin  # at this scale, the start of its leg will do
        cell = int(place.imag * down) * width + int(place.real * across)
        keys.append(2 * cell + monster.pack.clan)
        if monster.doing in _FIGHTING:
            fights.add(cell)
    return Counter(keys), fights


@attrs.frozen
class Overview:
    """The whole arena: who holds the land, where blows fall, and any zones."""

    crowds: Callable[[int, int], Crowds]  # for a width and a height
    zones: Sequence[str] = ()  # of equal width, from west to east

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        width, height = options.max_width, options.height or 20
        crowds, fights = self.crowds(width, height)
        counts = [crowds.get(key, 0) for key in range(2 * width * height)]
        looks = [[Look(glyph, colour) for glyph in _CROWDS] for colour in CLAN_COLOURS]
        most = len(_CROWDS) - 1
        pairs = zip(counts[::2], counts[1::2], strict=True)
        cells = [looks[b > a][min(a + b, most)] if a or b else _NOTHING for a, b in pairs]
        for cell in fights:
            cells[cell] = LOOKS["attack"]
        for number, name in enumerate(self.zones if width >= _NARROWEST_ZONE * len(self.zones) else ()):
            column = number * width // len(self.zones)
            if number:
                cells[column::width] = [_BORDER] * height
            for after, glyph in enumerate(name, column + (number > 0)):
                cells[min(after, width - 1)] = Look(glyph, _BORDER.colour)
        return _segments(cells, width)


def sights_of(arena: Arena, monsters: list[Monster], time: int, centre: complex, reach: float) -> list[Sight]:
    """For a close-up."""
    sights = [(-1, loot.place, LOOT) for loot in arena.lying_loot() if abs(loot.place - centre) < reach]
    for monster in [monster for monster in monsters if abs(monster.origin - centre) < reach]:
        glyph, colour = LOOKS[monster.doing]
        look = Look(glyph, colour or CLAN_COLOURS[monster.pack.clan])
        sights.append((_RANKS[monster.doing], monster.place(time), look))
    return sights


@attrs.frozen
class CloseUp:
    """Each monster around `centre`, by what it is doing."""

    sights: Callable[[complex, float], list[Sight]]  # for a centre and a reach
    centre: complex
    borders: Sequence[float] = ()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        width, height = options.max_width, options.height or 10
        cells = [_NOTHING] * (width * height)
        for border in self.borders:
            if 0 <= (column := (border - self.centre.real) / _CLOSE_UP_METRES + width / 2) < width:
                cells[int(column) :: width] = [_BORDER] * height
        sights = self.sights(self.centre, _CLOSE_UP_METRES * max(width, 2 * height))
        for _, place, look in sorted(sights, key=lambda sight: sight[0]):
            offset = (place - self.centre) / _CLOSE_UP_METRES
            column, row = offset.real + width / 2, (offset.imag + height) / 2
            if 0 <= column < width and 0 <= row < height:
                cells[int(row) * width + int(column)] = look
        return _segments(cells, width)


def contest(arena: Arena, place: complex) -> int:
    """How many monsters the weaker clan has around that place."""
    offsets = [complex(x, y) for x in (-12, 0, 12) for y in (-12, 0, 12)]
    return min(sum(len(clan.around(place + by)) for by in offsets) for clan in arena.living)


def front_line(arena: Arena) -> Monster:
    """Of a sample of the monsters, the one whose surroundings are the most evenly contested."""
    return max(arena.monsters[:2000], key=lambda monster: contest(arena, monster.origin))
