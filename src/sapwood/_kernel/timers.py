"""Timers: a bucket for each instant, under a heap of instants. Time is a whole number of ticks."""

import functools
import math
from heapq import heapify, heappop, heappush
from typing import Any

NEVER = 1 << 200  # a number of ticks that no clock reaches
FRAME = -1  # in place of a number of ticks: until the end of the frame
ROUNDING = 1e-6  # of a tick; 0.3 s must be 300 ticks although 0.1 + 0.2 is a little more
_MIN_SWEEP = 1024


class Bucket(list[Any]):
    """The timers of one instant, in the order in which they were set.

    An entry is live for as long as its `waiting` is this bucket. Removing one would cost a search, so
    whoever cancels it only adds one to `dead`, here and in `Timers`.
    """

    __slots__ = ("dead", "tick")
    dead: int
    tick: int

    def sweep(self) -> None:
        # One that left and came back is here twice, and its later place is the true one.
        live = dict.fromkeys([entry for entry in reversed(self) if entry.waiting is self])
        self[:] = reversed(live)
        self.dead = 0


def _to_ticks(per_second: float, seconds: float) -> int:
    try:
        return math.ceil(seconds * per_second - ROUNDING) or int(seconds > 0)
    except OverflowError:
        return NEVER


class Timers:
    __slots__ = ("buckets", "dead", "frame", "heap", "per_second", "resolution", "sweep_at", "ticks")

    def __init__(self, resolution: float) -> None:
        self.resolution = resolution
        self.per_second = 1 / resolution
        # Seconds, rounded up to whole ticks. Only zero gives zero.
        self.ticks = functools.lru_cache(256)(functools.partial(_to_ticks, self.per_second))
        self.buckets: dict[int, Bucket] = {}
        self.heap: list[int] = []  # the keys of `buckets`
        self.dead = 0  # at least the number of dead entries in `buckets`
        self.sweep_at = _MIN_SWEEP
        self.new_frame()

    def new_frame(self) -> None:
        self.frame = frame = Bucket()
        frame.tick, frame.dead = FRAME, 0

    def add_bucket(self, tick: int) -> Bucket:
        bucket = self.buckets[tick] = Bucket()
        bucket.tick, bucket.dead = tick, 0
        heappush(self.heap, tick)
        return bucket

    def next_tick(self) -> int:
        """Of the first live timer."""
        heap = self.heap
        while heap:
            bucket = self.buckets[heap[0]]
            if bucket.dead < len(bucket):
                return bucket.tick
            self.dead -= self.buckets.pop(heappop(heap)).dead
        return NEVER

    def sweep(self) -> None:
        """Due once the dead outnumber the live, which bounds both their memory and the cost of sweeping."""
        for bucket in self.buckets.values():
            if bucket.dead:
                bucket.sweep()
        self.buckets = {tick: bucket for tick, bucket in self.buckets.items() if bucket}
        self.heap = list(self.buckets)
        heapify(self.heap)
        self.dead = 0
        self.sweep_at = max(_MIN_SWEEP, sum(map(len, self.buckets.values())))
