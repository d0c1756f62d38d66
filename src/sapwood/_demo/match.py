"""One match: its agents, its end, and its summary."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from .. import Action, Agent, Scheduler
from .arena import Arena, Monster
from .brain import BRAIN


class Match:
    """The monsters, spawned into `world`, which stays paused until `start()`."""

    def __init__(self, world: Scheduler, agents: int, seconds: float) -> None:
        world.pause()  # or real time would stagger the spawns, and no two runs would be alike
        self.world = world
        self.seconds = seconds
        self.arena = Arena(agents, world.seed)
        self.agents: list[Agent[Monster]] = [world.spawn(BRAIN, m, name=m.name) for m in self.arena.monsters]
        # The end is an agent's doing, so it comes at the same point of the history on any clock.
        self.referee = world.spawn(Action(self._blow_whistle), name="referee", delay=seconds)
        self.lag = self.worst_lag = 0.0
        self._kickoff = world.now

    def start(self) -> None:
        self._began = time.perf_counter(), time.process_time()
        self.world.resume()

    @property
    def elapsed(self) -> float:
        return self.world.now - self._kickoff

    @property
    def clock(self) -> int:
        """As `arena.clock()`, for code outside the agents."""
        return round(self.world.now * 1000)

    def measure_lag(self) -> None:
        self.lag = self.world.statistics().lag
        self.worst_lag = max(self.worst_lag, self.lag)

    def doings(self) -> Counter[str]:
        return Counter([monster.doing for monster in self.arena.monsters])

    def finish(self) -> dict[str, Any]:
        """Stop the world, and give the summary."""
        self.world.pause()
        wall, cpu = time.perf_counter() - self._began[0], time.process_time() - self._began[1]
        return {
            "agents": len(self.agents),
            "seconds": round(self.elapsed, 3),
            "seed": self.world.seed,
            "completed": self.referee.status is not None,
            "checksum": self.arena.checksum(self.clock),
            "deeds": dict(self.arena.deeds),
            "doing": dict(self.doings().most_common()),
            "wakeups": self.world.statistics().wakeups,
            "wall_seconds": round(wall, 3),
            "cpu_seconds": round(cpu, 3),
            "worst_lag": round(self.worst_lag, 4),
        }

    def _blow_whistle(self, _: None) -> None:
        self.world.pause()
