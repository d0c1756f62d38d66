"""A match in zones, as the program sees it: its steps, and the sums over its zones."""

from __future__ import annotations

import hashlib
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..zones import Zone, Zones
from . import in_zone
from .loads import Load
from .maps import CloseUp, Crowds, Overview, Sight

EXCHANGE = 250  # milliseconds of game time


class ZonedMatch:
    def __init__(self, zones: Zones, seconds: float, workers: int, *, is_resumed: bool) -> None:
        self._zones, self._workers = zones, workers
        self._history = {"resumed_at": zones.now} if is_resumed else {}
        self.seconds = round(zones.now + max(seconds, 0.001), 3)
        self.population = sum(load.agents for load in self.loads())
        self.size = zones.call(zones.names[0], in_zone.size)
        self.lag = self.worst_lag = 0.0

    def start(self) -> None:
        self._before = self._zones.statistics()
        self._began = time.perf_counter(), self.cpu_seconds()
        self._zero = self._began[0] - self.now  # the real time at which game time was 0

    @property
    def is_complete(self) -> bool:
        return self.now >= self.seconds

    def step(self, *, in_real_time: bool) -> None:
        """Up to the next exchange."""
        end = min(self.seconds, (round(self.now * 1000) // EXCHANGE + 1) * EXCHANGE / 1000)
        if in_real_time:
            time.sleep(max(0.0, self._zero + end - time.perf_counter()))
        self._zones.step(round(end - self.now, 3))
        if in_real_time:
            self.lag = max(0.0, time.perf_counter() - self._zero - end)
            self.worst_lag = max(self.worst_lag, self.lag)

    def summary(self) -> dict[str, Any]:
        wall, cpu = time.perf_counter() - self._began[0], self.cpu_seconds() - self._began[1]
        statistics = self._zones.statistics()
        checksums = "".join(self._zones.map(in_zone.checksum).values())
        return {
            "agents": sum(each.agents for each in statistics.values()),
            "seconds": self.now,
            "seed": self._zones.seed,
            "completed": self.is_complete,
            "checksum": hashlib.blake2b(checksums.encode(), digest_size=8).hexdigest(),
            "deeds": dict(self.deeds()),
            "doing": dict(self.doings().most_common()),
            "wakeups": self.wakeups(),
            "wall_seconds": round(wall, 3),
            "cpu_seconds": round(cpu, 3),
            "worst_lag": round(self.worst_lag, 4),
            **self._history,
            "restarts": sum(each.restarts for each in statistics.values()),
            "workers": self._workers,
            "zones": [
                {
                    "worker": each.worker,
                    "agents": each.agents,
                    "cpu_seconds": round(each.cpu_seconds - self._before[name].cpu_seconds, 3),
                    "wait_seconds": round(each.wait_seconds, 3),
                    "bytes_out": each.bytes_out,
                }
                for name, each in statistics.items()
            ],
        }

    def save(self, file: Path) -> int:
        """Gives the number of restarts."""
        return len(self._zones.save(file).restarts)

    # For the screens

    @property
    def now(self) -> float:
        return self._zones.now

    def doings(self) -> Counter[str]:
        return self._total(in_zone.doings)

    def deeds(self) -> Counter[str]:
        return self._total(in_zone.deeds)

    def wakeups(self) -> int:
        return sum(self._zones.map(in_zone.wakeups).values())

    def cpu_seconds(self) -> float:
        in_workers = sum(load.cpu_seconds for load in self.loads()) if self._workers else 0
        return time.process_time() + in_workers

    def loads(self) -> list[Load]:
        statistics = self._zones.statistics()
        return [Load(name, each.worker, each.agents, each.cpu_seconds) for name, each in statistics.items()]

    def front_line(self) -> complex:
        return max(self._zones.map(in_zone.front_line).values(), key=lambda each: each[0])[1]

    def overview(self) -> Overview:
        return Overview(self._crowds, self._zones.names)

    def close_up(self, centre: complex) -> CloseUp:
        count = len(self._zones.names)
        return CloseUp(self._sights, centre, [self.size[0] * edge / count for edge in range(1, count)])

    def _total(self, count: Callable[[Zone], Counter[str]]) -> Counter[str]:
        total: Counter[str] = Counter()
        for each in self._zones.map(count).values():
            total.update(each)  # unlike `+`, this keeps the zeros
        return total

    def _crowds(self, width: int, height: int) -> Crowds:
        total: Crowds = Counter(), set()
        for crowds, fights in self._zones.map(in_zone.crowds, width, height).values():
            total[0].update(crowds)
            total[1].update(fights)
        return total

    def _sights(self, centre: complex, reach: float) -> list[Sight]:
        return [sight for own in self._zones.map(in_zone.sights, centre, reach).values() for sight in own]
