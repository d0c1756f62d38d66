"""What a person sees while a match runs, and after it. Each screen gives a function that updates it."""

from __future__ import annotations

import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from rich.console import Console, RenderableType
from rich.layout import Layout
from rich.live import Live
from rich.panel import Panel
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from .arena import CLANS
from .loads import Load, LoadMeter, LoadTable
from .maps import CLAN_COLOURS, LOOKS, LOOT, CloseUp, Overview

Update = Callable[[], None]

_SIDE_WIDTH = 34
_MAP_WIDTH = 16  # below which the maps are left out


class Shown(Protocol):
    """A match, with or without zones."""

    population: int
    size: tuple[float, float]  # of the map
    seconds: float  # the game time of its end
    lag: float

    @property
    def now(self) -> float: ...
    def doings(self) -> Counter[str]: ...
    def deeds(self) -> Counter[str]: ...
    def wakeups(self) -> int: ...
    def cpu_seconds(self) -> float: ...
    def loads(self) -> list[Load]: ...
    def front_line(self) -> complex: ...
    def overview(self) -> Overview: ...
    def close_up(self, centre: complex) -> CloseUp: ...


class _Pulse:
    """Wake-ups a second and the share of a core, over the last few readings."""

    def __init__(self, match: Shown, readings: int) -> None:
        self._match = match
        self._readings = deque([self._read()], maxlen=readings + 1)

    def _read(self) -> tuple[float, float, int]:
        return time.perf_counter(), self._match.cpu_seconds(), self._match.wakeups()

    def take(self) -> str:
        self._readings.append(self._read())
        wall, cpu, wakeups = (b - a for a, b in zip(self._readings[0], self._readings[-1], strict=True))
        match, wall = self._match, max(wall, 0.001)
        return (
            f"{match.now:4.1f} of {match.seconds:g} s  {wakeups / wall:6,.0f} wake-ups/s  "
            f"lag {match.lag * 1000:2.0f} ms  CPU {cpu / wall:3.0%}"
        )


def is_interactive(console: Console) -> bool:
    return console.is_terminal and not console.is_dumb_terminal


@contextlib.contextmanager
def live_view(match: Shown, console: Console, note: str) -> Iterator[Update]:
    pulse, centre = _Pulse(match, readings=4), match.front_line()
    meter = LoadMeter(match.loads, readings=4)

    def update() -> None:
        live.update(_dashboard(match, pulse.take(), meter.take(), centre, console, note), refresh=True)

    with Live(console=console, screen=True, auto_refresh=False) as live:
        yield update


def _dashboard(
    match: Shown, pulse: str, loads: LoadTable, centre: complex, console: Console, note: str
) -> RenderableType:
    width, height = console.size
    side_width = max(_SIDE_WIDTH, 2 * width // 5)
    has_maps = width - side_width >= _MAP_WIDTH
    doing = Panel(_bars(match, (side_width if has_maps else width) - 4), title="doing")
    side = Layout(doing, size=side_width if has_maps else None)
    if has_maps and height >= len(LOOKS) + 9:
        close_up = Panel(match.close_up(centre), title="close-up", padding=0)
        side.split_column(Layout(doing, size=len(LOOKS) + 2), close_up)
    body = Layout()
    if has_maps and height > 4:
        title = f"{match.size[0]:,.0f} m by {match.size[1]:,.0f} m"
        overview = Panel(match.overview(), title=title, padding=0)
        body.add_split(maps := Layout(overview))
        if rows := min(len(loads.loads), height // 3 - 2 if height >= 9 else 0):
            maps.split_column(overview, Layout(Panel(loads, title=loads.TITLE), size=rows + 2))
    body.split_row(*body.children, side)

    header = Text.assemble((f"{match.population:,} agents  ", "bold"), pulse, no_wrap=True)
    footer = Text(no_wrap=True)
    for clan, colour in zip(CLANS, CLAN_COLOURS, strict=True):
        footer.append(f"{clan}  ", colour)
    footer.append("X fight  ", LOOKS["attack"].colour).append(f"{LOOT.glyph} loot  ", LOOT.colour)
    deeds = match.deeds()
    crossings = f"{_counted(deeds['crossings'], 'crossing')}  " if "crossings" in deeds else ""
    footer.append(f"{deeds['deaths']:,} slain  {crossings}Ctrl-C ends")
    screen = Layout()
    screen.split_column(Layout(header, size=1), body, Layout(Text(note) or footer, size=1))
    return screen


def _bars(match: Shown, width: int) -> Text:
    counts, text = match.doings(), Text(no_wrap=True)
    room, most = max(0, width - 23), max(counts.values())
    for doing, (glyph, colour) in LOOKS.items():
        bar = "━" * max(counts[doing] > 0, round(room * counts[doing] / most))
        text.append(glyph, colour).append(f" {doing:13}{counts[doing]:7,} ").append(bar + "\n", colour)
    text.rstrip()
    return text


@contextlib.contextmanager
def progress_bar(match: Shown, console: Console) -> Iterator[Update]:
    played = TextColumn("{task.completed:,.0f} of {task.total:,g} s")
    columns = (TextColumn("{task.description}"), BarColumn(), played, TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True) as progress:
        task = progress.add_task(f"{match.population:,} agents", total=match.seconds)
        yield lambda: progress.update(task, completed=match.now)


@contextlib.contextmanager
def plain_lines(match: Shown, console: Console) -> Iterator[Update]:
    """A line about once a real second, for logs and pipes."""
    pulse, printed = _Pulse(match, readings=1), time.perf_counter()

    def update() -> None:
        nonlocal printed
        if time.perf_counter() - printed >= 1:
            printed = time.perf_counter()
            counts = match.doings()
            fighting = sum(counts[doing] for doing in ("chase", "attack", "shoot", "keep distance"))
            console.out(f"{pulse.take()}  {fighting:,} fighting", highlight=False)

    yield update


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def describe(summary: dict[str, Any], fast: bool) -> str:
    wall = max(summary["wall_seconds"], 0.001)
    played = summary["seconds"] - summary.get("resumed_at", 0)
    if fast:
        pace = f"{played / wall:,.1f} times real time"
    else:
        pace = (
            f"{summary['cpu_seconds'] / wall:.0%} of one core, worst lag {summary['worst_lag'] * 1000:.0f} ms"
        )
    ending = "" if summary["completed"] else ", stopped early"
    rows = {name.replace("_", " "): f"{count:,}" for name, count in summary["deeds"].items()}
    rows |= {"wake-ups": f"{summary['wakeups']:,}", "seed": summary["seed"], "checksum": summary["checksum"]}
    if "restarts" in summary:
        rows["restarts"] = f"{summary['restarts']:,}"
    if "resumed_at" in summary:
        ending = f", from {summary['resumed_at']:g} s to {summary['seconds']:g} s{ending}"
    agents = _counted(summary["agents"], "agent")
    if "zones" in summary:
        agents += f" in {_counted(len(summary['zones']), 'zone')}"
        pace += f", on {_counted(summary['workers'], 'worker')}" if summary["workers"] else ""
    title = f"{agents} played {played:g} s in {wall:.1f} s{ending}"
    return "\n".join([title, pace, *(f"  {name:20}{value:>16}" for name, value in rows.items())])
