"""One match: its agents, its end, its save, and its summary."""

from __future__ import annotations

import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from .. import Action, Agent, Scheduler
from ..saves import Catalog, SaveError, restore, save
from . import actions, arena, grid
from .arena import Arena, Monster
from .brain import BRAIN
from .loads import Load
from .maps import CloseUp, Overview, crowds_of, front_line, sights_of

# A save holds the monsters and, as its state, the Arena. The referee and the screens are not allowed in.
CATALOG = Catalog({"monster": BRAIN}, modules=[actions, arena, grid])

_TICK = 0.001  # the scheduler's resolution


class Match:
    """That many new monsters, or those of a save, in `world`, which stays paused until `start()`.

    A match that ends at time T plays every instant before T. So its referee stops the clock one tick
    earlier, and `stop()` completes that instant. At T itself, the referee of a resumed match would wake
    behind monsters that were asleep in the save, and that of an unbroken one ahead of them.
    """

    def __init__(self, world: Scheduler, monsters: int | Path, seconds: float) -> None:
        world.pause()  # or real time would stagger the spawns, and no two runs would be alike
        self.world = world
        self._history: dict[str, float] = {}  # what saving and resuming add to the summary
        self.arena = self._spawn(monsters) if isinstance(monsters, int) else self._restore(monsters)
        self.agents: tuple[Agent[Monster], ...] = world.agents
        self.population, self.size = len(self.agents), (self.arena.width, self.arena.height)
        self.seconds = self.now + seconds
        # The end is an agent's doing, so it comes at the same point of the history on any clock.
        self.referee = world.spawn(Action(self._blow_whistle), name="referee", delay=max(0, seconds - _TICK))
        self.lag = self.worst_lag = 0.0

    def _spawn(self, population: int) -> Arena:
        new = Arena(population, self.world.seed)
        new.kickoff = self.clock
        for monster in new.monsters:
            self.world.spawn(BRAIN, monster, name=monster.name)
        return new

    def _restore(self, file: Path) -> Arena:
        report = restore(self.world, file, CATALOG)
        if not isinstance(report.state, Arena):
            raise SaveError(f"cannot restore {file}: it is not a save of the demo")
        self.world.pause()
        self._history = {
            "resumed_at": (self.clock - report.state.kickoff) / 1000,
            "restarts": len(report.restarts),
        }
        return report.state

    def start(self) -> None:
        self._began = time.perf_counter(), time.process_time()
        if not self.referee.done:  # a match of one tick ends in its set-up
            self.world.resume()

    @property
    def clock(self) -> int:
        """As `arena.clock()`, for code outside the agents."""
        return round(self.world.now * 1000)

    def measure_lag(self) -> None:
        self.lag = self.world.statistics().lag
        self.worst_lag = max(self.worst_lag, self.lag)

    def stop(self) -> None:
        """Complete the present instant, without the referee. Under an event loop, let the world settle."""
        self.world.pause()
        self.referee.cancel()
        self.world.advance(0)

    def summary(self) -> dict[str, Any]:
        """Comes after `stop()`."""
        wall, cpu = time.perf_counter() - self._began[0], time.process_time() - self._began[1]
        end = self.clock + (1 if self._is_complete else 0)
        return {
            "agents": len(self.agents),
            "seconds": (end - self.arena.kickoff) / 1000,
            "seed": self.world.seed,
            "completed": self._is_complete,
            "checksum": self.arena.checksum(self.arena.monsters, end),
            "deeds": dict(self.arena.deeds),
            "doing": dict(self.doings().most_common()),
            "wakeups": self.world.statistics().wakeups,
            "wall_seconds": round(wall, 3),
            "cpu_seconds": round(cpu, 3),
            "worst_lag": round(self.worst_lag, 4),
            **self._history,
        }

    def play_last_tick(self) -> None:
        """Bring the world to the summary's time, for a save. Under an event loop, let the world settle."""
        if self._is_complete:
            self.world.advance(_TICK)

    def save(self, file: Path) -> dict[str, float]:
        """Gives what this changes in the summary."""
        report = save(self.world, file, CATALOG, state=self.arena)
        return {"restarts": self._history.get("restarts", 0) + len(report.restarts)}

    @property
    def _is_complete(self) -> bool:
        return self.referee.status is not None

    def _blow_whistle(self, _: None) -> None:
        self.world.pause()

    # For the screens

    @property
    def now(self) -> float:
        return (self.clock - self.arena.kickoff) / 1000

    def doings(self) -> Counter[str]:
        return Counter([monster.doing for monster in self.arena.monsters])

    def deeds(self) -> Counter[str]:
        return self.arena.deeds

    def wakeups(self) -> int:
        return self.world.statistics().wakeups

    def cpu_seconds(self) -> float:
        return time.process_time()

    def loads(self) -> list[Load]:
        return []

    def front_line(self) -> complex:
        return front_line(self.arena).origin

    def overview(self) -> Overview:
        return Overview(partial(crowds_of, self.arena, self.arena.monsters))

    def close_up(self, centre: complex) -> CloseUp:
        return CloseUp(partial(sights_of, self.arena, self.arena.monsters, self.clock), centre)
