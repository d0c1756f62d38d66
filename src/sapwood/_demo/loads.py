"""How busy each zone is, for the live view."""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import attrs
from rich.console import Console, ConsoleOptions
from rich.text import Text

_ENTRY_WIDTH = 21  # without its bar


class Load(NamedTuple):
    name: str
    worker: int
    agents: int
    cpu_seconds: float


@attrs.frozen
class LoadTable:
    """In as many columns as it takes. If not all zones fit, it shows the busiest."""

    TITLE: ClassVar[str] = "zone, worker, agents, CPU"

    loads: list[Load]  # of one real second

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        rows = options.height or len(self.loads)
        columns = max(1, min(math.ceil(len(self.loads) / rows), options.max_width // _ENTRY_WIDTH))
        busiest = sorted(self.loads, key=lambda load: -load.cpu_seconds)[: rows * columns]
        shown, most = [load for load in self.loads if load in busiest], busiest[0].cpu_seconds or 1
        room = max(0, options.max_width // columns - _ENTRY_WIDTH)
        for row in range(rows):
            line = Text(no_wrap=True)
            for name, worker, agents, cpu in shown[row::rows]:
                line.append(f"{name:>3} ", "bold").append(f"{f'w{worker}':3}{agents:8,}{cpu:5.0%} ")
                line.append(("━" * round(room * cpu / most)).ljust(room), "cyan")
            yield line


class LoadMeter:
    """Each zone's share of a core, over the last few readings."""

    def __init__(self, read: Callable[[], list[Load]], readings: int) -> None:
        self._read = read
        self._readings = deque([(time.perf_counter(), read())], maxlen=readings + 1)

    def take(self) -> LoadTable:
        self._readings.append((time.perf_counter(), self._read()))
        (began, first), (ended, last) = self._readings[0], self._readings[-1]
        wall = max(ended - began, 0.001)
        pairs = zip(first, last, strict=True)
        return LoadTable([b._replace(cpu_seconds=(b.cpu_seconds - a.cpu_seconds) / wall) for a, b in pairs])
