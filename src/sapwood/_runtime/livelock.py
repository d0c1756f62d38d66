"""Stops agents that wake each other for ever within one instant."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from .checks import as_text
from .fiber import NOBODY, Fiber

if TYPE_CHECKING:
    from .agent import Agent
    from .loop import Loop

_FREE_ROUNDS = 50  # a crowd may answer a signal this many times over, whatever its size
_SPARE_JOBS = 20_000
_SPARE_JOBS_PER_AGENT = 10  # a message may travel down a line of all the agents
_ROUNDS_OF_EVIDENCE = 64
_NAMES_SHOWN = 10


class LivelockError(RuntimeError):
    """Agents kept waking each other at one instant, so time could not move on."""


class LivelockDetector:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self.reset()

    def reset(self) -> None:
        self._rounds = self._jobs = 0
        self.suspects: dict[Agent[Any], None] | None = None

    def suspect(self, waker: Fiber) -> None:
        """Only those who wake others are to blame, not those who merely listen."""
        if self.suspects is not None and waker is not NOBODY:
            self.suspects[waker.agent] = None

    def count_round(self, jobs: Collection[object]) -> None:
        self._rounds += 1
        if self.suspects is not None:
            if self._rounds > _ROUNDS_OF_EVIDENCE:
                # A chain of agents that each spawn the next leaves no suspect alive.
                queued = [job.agent for job in jobs if isinstance(job, Fiber) and job.waiting is not None]
                self._stop([agent for agent in self.suspects if not agent.done] or queued)
        elif self._rounds > _FREE_ROUNDS:
            self._jobs += len(jobs)
            if self._jobs > _SPARE_JOBS + _SPARE_JOBS_PER_AGENT * len(self._loop.world._agents):
                self.suspects = {}
                self._rounds = 0

    def _stop(self, agents: list[Agent[Any]]) -> None:
        self.reset()
        names = ", ".join(as_text(agent.name) for agent in agents[:_NAMES_SHOWN])
        if len(agents) > _NAMES_SHOWN:
            names += f" and {len(agents) - _NAMES_SHOWN} more"
        for agent in agents:
            agent._fail(
                LivelockError(
                    f"livelock at {self._loop.world.now:g} s: {names} kept waking each other, "
                    "so time could not move on; put a sleep() or a Wait into the cycle"
                )
            )
