"""Counts the agents of one tree by asking a sample where it is. Nobody is traced."""

from __future__ import annotations

import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any, TypeAlias

from .._agents.agent import Agent
from .._trees.position import Position, graft_of
from ..observe._outline import lineage
from ..observe._stand_ins import StandIns
from ._crowd import Members
from ._drawings import Drawing
from ._roster import ends_of

BUDGET = 0.004  # real seconds for one batch
PAUSED_BUDGET = 0.025
_FEWEST = 32  # agents in a batch, so that a busy machine still gets an answer
_BATCHES = 8  # that are pooled, to steady the counts
_SHELF_LIFE = 2.0  # real seconds
_MOST_ATTACHED = 24
_LINGER = 30.0  # real seconds for which an empty attached tree stays drawn, so that the picture holds still
_GOLDEN = (math.sqrt(5) - 1) / 2

_Place: TypeAlias = tuple[Position, ...]  # the ends of an agent's active paths


class Census:
    def __init__(self) -> None:
        self.population = self.sampled = 0
        self.taken_at = -math.inf
        self._places: Counter[_Place] = Counter()
        self._batches: deque[tuple[float, Counter[_Place]]] = deque(maxlen=_BATCHES)
        self._cursor = 0
        self._moment: object = None
        self._still: Counter[_Place] = Counter()  # all who were asked since the world last moved
        self.stand_ins = StandIns(_MOST_ATTACHED)
        self._visited: set[Position] = set()  # since the last sweep
        self._swept = time.perf_counter()

    @property
    def exact(self) -> bool:
        return self._still.total() == self.population

    def take(self, agents: Sequence[Agent[Any]], members: Members, moment: object, paused: bool) -> None:
        """Ask one more batch of the agents at those places.

        While `moment` stays the same, batches add up to a full count.
        """
        self.taken_at = time.monotonic()
        if moment != self._moment or len(members) != self.population:
            self._moment, self._still, self.population = moment, Counter(), len(members)
            paused = False  # it may be playing a step
        now = time.perf_counter()
        batch = self._ask(agents, members, now + (PAUSED_BUDGET if paused else BUDGET))
        self._still += batch
        self._batches.append((now, batch))
        pooled = sum(
            (counts for when, counts in self._batches if now - when < _SHELF_LIFE), Counter[_Place]()
        )
        self._places = self._still if self.exact or self._still.total() >= pooled.total() else pooled
        self.sampled = self._places.total()
        self._sweep(now)

    def counts(self, drawing: Drawing, *, innermost: bool = False) -> dict[int, int]:
        """How many agents are in or beneath each node. Parallel branches count once where they join.

        With `innermost`, only those who are in no node that is drawn beneath it.
        """
        counts: Counter[int] = Counter()
        levels = 1 if innermost else None
        for ends, count in self._places.items():
            for index in {index for end in ends for index in drawing.path_to(end)[:levels]}:
                counts[index] += count
        return {index: self._scaled(count) for index, count in counts.items()}

    def _sweep(self, now: float) -> None:
        """Let go of the attached trees in which nobody has been seen for a while."""
        ends = {end for place in self._places for end in place if graft_of(end) is not None}
        self._visited.update(above for end in ends for above in lineage(end))
        if now - self._swept >= _LINGER:
            self.stand_ins.keep_only(self._visited)
            self._visited, self._swept = set(), now

    def _scaled(self, count: int) -> int:
        return round(count * self.population / self.sampled)

    def _ask(self, agents: Sequence[Agent[Any]], members: Members, deadline: float) -> Counter[_Place]:
        # Agents spawned together are alike. This stride spreads any run of steps over the whole list,
        # and reaches everyone once before it repeats.
        stride = round(len(members) * _GOLDEN)
        while math.gcd(stride, len(members)) > 1:
            stride += 1
        batch: Counter[_Place] = Counter()
        for asked in range(len(members) - self._still.total()):
            if asked >= _FEWEST and time.perf_counter() > deadline:
                break
            self._cursor = (self._cursor + stride) % len(members)
            agent = agents[members[self._cursor]]
            batch[tuple(self.stand_ins.find(position)[0] for position in ends_of(agent))] += 1
        return batch
