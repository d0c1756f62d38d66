"""Children that need no visit until an entry is written, so that a wide Parallel's ticks pass over them.

A child *rests* if all that a visit would do is read the same entries again, to the same end. The clock
forgets what is watched at each tick, so here it is kept until the child's next visit.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Mapping
from functools import partial

from .._model.blackboard import Memory
from .._model.readers import Reader
from .clock import Clock


class Resting:
    """Those of one ticker. None of this is saved: after a restore, every child is due."""

    def __init__(self, memory: Memory, clock: Callable[[], Clock], note_due: Callable[[int], None]) -> None:
        self._memory, self._clock, self._note_due = memory, clock, note_due
        self._readers: dict[int, Reader] = {}
        self._skipped: list[int] = []  # in order
        self._framed_by: Clock | None = None

    def add(self, index: int, reads: Mapping[str, int]) -> None:
        if index not in self._readers:
            self._readers[index] = Reader(partial(self._on_write, index))
        self._memory.readers.add(self._readers[index], reads, self._memory.stamps)

    def add_skipped(self, index: int, reads: Mapping[str, int]) -> None:
        """The ticks go on each frame, as if it were tried again."""
        if not self._skipped:
            self._framed_by = self._clock()
            self._framed_by.skipping += 1
        insort(self._skipped, index)
        self.add(index, reads)

    def _on_write(self, index: int, reader: Reader) -> None:
        self._note_due(index)
        self._clock().note_written(reader)

    def remove(self, index: int) -> None:
        if (reader := self._readers.pop(index, None)) is None:
            return
        self._memory.readers.remove(reader)
        reader.reads.clear()  # the clock may still have it
        place = bisect_left(self._skipped, index)
        if self._skipped[place : place + 1] == [index]:
            del self._skipped[place]
            if not self._skipped and self._framed_by is not None:
                self._framed_by.skipping -= 1

    def remove_all(self, *, but: int | None = None) -> None:
        for index in sorted(self._readers.keys() - {but}, reverse=True):
            self.remove(index)

    def skipped_between(self, start: int, stop: int) -> int:
        """Neither end counts."""
        return bisect_left(self._skipped, stop) - bisect_right(self._skipped, start)
