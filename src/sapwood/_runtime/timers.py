"""Timers: a bucket for each instant, under a heap of instants."""

from __future__ import annotations

import math
from heapq import heapify, heappop, heappush
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from .agent import Agent

NEVER = 1 << 200  # a number of ticks that no clock reaches
FRAME = -1  # in place of a number of ticks: until the end of the frame
ROUNDING = 1e-6  # of a tick; 0.3 s must be 300 ticks although 0.1 + 0.2 is a little more
_MIN_SWEEP = 1024


class Sleeper(Protocol):
    """An entry of a bucket. It is live for as long as `waiting` is that bucket."""

    waiting: object
    direct: bool
    agent: Agent[Any]

    def expire(self) -> None: ...


class Bucket(list[Any]):
    __slots__ = ("dead", "in_heap", "tick")

    def __init__(self, tick: int, in_heap: bool) -> None:
        self.tick = tick
        self.in_heap = in_heap
        self.dead = 0

    def sweep(self) -> None:
        # One that left and came back is here twice, and its later place is the true one.
        live = dict.fromkeys([entry for entry in reversed(self) if entry.waiting is self])
        self[:] = reversed(live)
        self.dead = 0


class Timers:
    __slots__ = ("_dead", "_heap", "_sweep_at", "buckets", "cache", "frame", "per_second")

    def __init__(self, resolution: float) -> None:
        self.per_second = 1 / resolution
        self.frame = Bucket(FRAME, False)
        # What a fiber yielded -> the bucket that this means at the present instant.
        self.cache: dict[object, Bucket] = {}
        self.buckets: dict[int, Bucket] = {}
        self._heap: list[int] = []
        self._dead = 0
        self._sweep_at = _MIN_SWEEP

    def ticks(self, seconds: float) -> int:
        """Round up to whole ticks. Only zero gives zero."""
        try:
            return math.ceil(seconds * self.per_second - ROUNDING) or int(seconds > 0)
        except OverflowError:
            return NEVER

    def at(self, tick: int) -> Bucket:
        bucket = self.buckets.get(tick)
        if bucket is None:
            if tick >= NEVER:
                return Bucket(NEVER, False)
            bucket = self.buckets[tick] = Bucket(tick, True)
            heappush(self._heap, tick)
        return bucket

    def drop(self, bucket: Bucket) -> None:
        """Note that an entry has left `bucket`. Removing it at once would cost a search."""
        bucket.dead += 1
        if bucket.in_heap:
            self._dead += 1
            if self._dead > self._sweep_at:
                self._sweep()

    def next_tick(self) -> int:
        while self._heap:
            bucket = self.buckets[self._heap[0]]
            if bucket.dead < len(bucket):
                return bucket.tick
            self.pop()
        return NEVER

    def pop(self) -> Bucket:
        bucket = self.buckets.pop(heappop(self._heap))
        bucket.in_heap = False
        self.cache.clear()
        if bucket.dead:
            self._dead -= bucket.dead
            bucket.sweep()
        return bucket

    def pop_frame(self) -> Bucket:
        bucket, self.frame = self.frame, Bucket(FRAME, False)
        self.cache.clear()
        if bucket.dead:
            bucket.sweep()
        return bucket

    def _sweep(self) -> None:
        for bucket in self.buckets.values():
            if bucket.dead:
                bucket.sweep()
        self.buckets = {tick: bucket for tick, bucket in self.buckets.items() if bucket}
        self._heap = list(self.buckets)
        heapify(self._heap)
        self.cache.clear()
        self._dead = 0
        self._sweep_at = max(_MIN_SWEEP, sum(map(len, self.buckets.values())))


class Timer:
    """A sleeper that is not a fiber. It runs on its agent's clock."""

    __slots__ = ("agent", "waiting")
    agent: Agent[Any]
    waiting: object
    direct: bool = False

    def expire(self) -> None:
        raise NotImplementedError

    def cancel(self) -> None:
        waiting, self.waiting = self.waiting, None
        if type(waiting) is Bucket:
            self.agent._loop.timers.drop(waiting)
        del self.agent  # the bucket may hold this entry for a long time yet
