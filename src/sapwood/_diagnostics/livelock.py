"""Stops agents that keep one instant from ending."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any

from .._checks import as_text
from .._kernel.loop import Job, RunLoop
from .._kernel.process import Process

# An instant may take so many jobs, then as many again once there are suspects, and more for a crowd.
JOBS_PER_INSTANT = 500_000
JOBS_PER_AGENT = 100
JOBS_PER_SUSPECT = 1000
STRIDE = 10_000  # the most jobs between two looks
_EARLY = 200
_NAMES_SHOWN = 10


class LivelockError(RuntimeError):
    """Agents kept waking each other at one instant, so time could not move on."""


class LivelockDetector:
    """Runs a loop for its host. Past the budget of an instant, it goes job by job to see who is to blame."""

    def __init__(
        self, loop: RunLoop, agents: Collection[Process], give_up: Callable[[BaseException], None]
    ) -> None:
        self._give_up = give_up
        self._last_verdict = (-1, 0)  # its tick, and the number of the last agent that there was
        self._loop = loop
        self._agents = agents
        self._budget = JOBS_PER_INSTANT
        self._crowd = 0
        self._inquiry: _Inquiry | None = None
        self._suspects: set[Process] = set()
        self._youngest = (
            math.inf
        )  # the number of the last agent that there was when they came under suspicion

    def run(self, limit: int, jobs: int = STRIDE) -> bool:
        """As `RunLoop.run`."""
        loop = self._loop
        if loop.jobs <= STRIDE:
            if loop.jobs <= _EARLY:  # or agents that each spawn the next would raise their own budget
                self._crowd = len(self._agents)
            self._budget = JOBS_PER_INSTANT + JOBS_PER_AGENT * self._crowd
            if self._inquiry is not None or self._youngest != math.inf:
                self._inquiry, self._suspects, self._youngest = None, set(), math.inf
        if loop.jobs <= self._budget:
            return loop.run(limit, jobs)
        inquiry = self._inquiry = self._inquiry or _Inquiry(loop, STRIDE + 10 * self._crowd)
        inquiry.note_next_job()
        if inquiry.jobs_left:
            return loop.run(limit, 1)
        self._judge([agent for agent in inquiry.suspects() if agent.fiber is not None])
        return False

    def _judge(self, suspects: list[Process]) -> None:
        """Finite work moves on to other agents. Those of a livelock are found twice, or are their heirs."""
        if guilty := [
            agent for agent in suspects if agent in self._suspects or agent.number > self._youngest
        ]:
            self._stop(guilty)
            self._loop.jobs = 0
            return
        self._inquiry, self._suspects = None, set(suspects)
        self._youngest = max(agent.number for agent in self._agents) if self._agents else math.inf
        self._budget = self._loop.jobs + JOBS_PER_INSTANT + JOBS_PER_SUSPECT * len(suspects)

    def _stop(self, agents: list[Process]) -> None:
        names = ", ".join(as_text(str(agent)) for agent in agents[:_NAMES_SHOWN])
        if len(agents) > _NAMES_SHOWN:
            names += f" and {len(agents) - _NAMES_SHOWN} more"
        time = self._loop.tick / self._loop.timers.per_second
        whom = "each other" if len(agents) > 1 else "itself"
        text = (
            f"livelock at {time:g} s: {names} kept waking {whom}, "
            "so time could not move on; put a sleep() or a Wait into the cycle"
        )
        tick, youngest = self._last_verdict
        self._last_verdict = (self._loop.tick, max(agent.number for agent in self._agents))
        if tick == self._loop.tick and agents[0].number > youngest:
            self._give_up(LivelockError(f"{text}, or give a `delay` to agents that replace crashed ones"))
        for agent in agents:
            agent.crash(LivelockError(text))
            # The cycle may be in its cleanup.
            for fiber in [] if agent.fiber is None else [*agent.fiber.family()]:
                for scope in fiber.scopes():
                    if scope.shield:
                        scope.set_shield(False)


class _Inquiry:
    """Notes who wakes whom. Those who are only woken are bystanders, and so are those who only wake them."""

    def __init__(self, loop: RunLoop, jobs: int) -> None:
        self.jobs_left = jobs
        self._half = jobs // 2
        self._loop = loop
        self._wakers: defaultdict[Process, set[Process]] = defaultdict(set)
        self._still_busy: dict[Process, None] = {}
        self._last: Process | None = None
        self._queued = len(loop.ready)

    def note_next_job(self) -> None:
        loop = self._loop
        for job in islice(reversed(loop.ready), max(0, len(loop.ready) - self._queued)):
            if self._last is not None and (woken := _owner(job)) not in (None, self._last):
                self._wakers[woken].add(self._last)
        self._queued = len(loop.ready)
        if loop.fresh or loop.urgent:
            self._last = _owner(loop.fresh[0] if loop.fresh else loop.urgent[-1])
        elif loop.ready:
            self._last, self._queued = _owner(loop.ready[0]), self._queued - 1
        else:
            self._last = _owner(loop.late[max(loop.late)][0]) if loop.late else None
        self.jobs_left -= 1
        if self.jobs_left < self._half and self._last is not None:
            self._still_busy[self._last] = None

    def suspects(self) -> list[Process]:
        wakes: defaultdict[Process, int] = defaultdict(int)
        for wakers in self._wakers.values():
            for waker in wakers:
                wakes[waker] += 1
        bystanders = [agent for agent in self._wakers if not wakes[agent]]
        for bystander in bystanders:
            for waker in self._wakers[bystander]:
                wakes[waker] -= 1
                if not wakes[waker] and self._wakers.get(waker):
                    bystanders.append(waker)
        cleared = set(bystanders)
        alive = [agent for agent in self._still_busy if agent not in cleared and agent.fiber is not None]
        # A chain of agents that each start the next has no cycle, and is stopped at its head.
        heads = (_owner(job) for job in (*self._loop.fresh, *self._loop.ready))
        new = [agent for agent in heads if agent is not None and agent.fiber and agent.fiber.coro is None]
        return sorted(alive or new or filter(None, [self._last]), key=lambda agent: agent.number)


def _owner(job: Job) -> Process | None:
    method: Any = getattr(job, "func", job)
    return getattr(getattr(method, "__self__", None), "process", None)
