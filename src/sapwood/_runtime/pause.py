"""Holds one agent still: its timers keep the time that they had left."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .timers import FRAME, NEVER, Bucket, Sleeper

if TYPE_CHECKING:
    from .agent import Agent
    from .loop import Job


class Pause:
    def __init__(self, agent: Agent[Any]) -> None:
        self._agent = agent
        self._held: list[Job] = []
        self.frozen: dict[Sleeper, int] = {}
        loop = agent._loop
        self.since = loop.present()
        running = [(s, s.waiting) for s in _sleepers(agent) if type(s.waiting) is Bucket]
        for sleeper, bucket in running:
            endless = bucket.tick in (FRAME, NEVER)
            self.freeze(sleeper, bucket.tick if endless else bucket.tick - self.since)
            loop.timers.drop(bucket)
        loop.disturb()

    def freeze(self, sleeper: Sleeper, ticks: int) -> None:
        sleeper.waiting = self
        self.frozen[sleeper] = ticks

    def hold(self, job: Job) -> None:
        self._held.append(job)

    def end(self) -> None:
        agent, loop = self._agent, self._agent._loop
        agent._pause = None
        agent._more().paused_ticks += loop.present() - self.since
        loop.host.knock()
        for sleeper, ticks in self.frozen.items():
            if sleeper.waiting is self:
                loop.schedule(sleeper, ticks)
        for job in self._held:
            # A paused world runs only urgent work, and a cancelled agent must still end there.
            (loop.hurry if agent._cancelled else loop.post)(job)


def _sleepers(agent: Agent[Any]) -> Iterator[Sleeper]:
    assert agent._fiber is not None
    for fiber in agent._fiber.family():
        for scope in reversed(list(fiber.scopes())):
            yield from scope._timers()
        if not fiber.running:
            yield fiber
    yield from agent._more().visitors or ()
