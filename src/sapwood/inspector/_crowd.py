"""Who runs which tree. This is counted in full, as a sample would miss a tree that few run."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any

from .._agents.agent import Agent
from .._trees.position import Position

_MOST_TREES = 20
_BLOCK = 256  # agents

_root_of = attrgetter("_state.root")  # much quicker than `Position.of(agent.tree)`, over a whole crowd
_number_of = attrgetter("_state.number")


class _Block:
    """Agents that are neighbours in the world's list. Others join that list only at its end."""

    def __init__(self, agents: Sequence[Agent[Any]]) -> None:
        self.last: int = _number_of(agents[-1])
        self.roots: list[Position] = [*map(_root_of, agents)]
        self.counts = Counter(self.roots)


class Members:
    """The places in the world's list of those who run one tree."""

    def __init__(self, root: Position, blocks: list[_Block]) -> None:
        self._root, self._blocks = root, blocks
        self._members_before = [*accumulate((block.counts.get(root, 0) for block in blocks), initial=0)]
        self._agents_before = [*accumulate((len(block.roots) for block in blocks), initial=0)]
        self._places: dict[int, list[int]] = {}  # within the blocks that have been asked about

    def __len__(self) -> int:
        return self._members_before[-1]

    def __getitem__(self, index: int) -> int:
        number = bisect_right(self._members_before, index) - 1
        block, index = self._blocks[number], index - self._members_before[number]
        if block.counts[self._root] < len(block.roots):
            if number not in self._places:
                self._places[number] = [place for place, root in enumerate(block.roots) if root is self._root]
            index = self._places[number][index]
        return self._agents_before[number] + index


class Crowd:
    """It holds on to no agent, and walks only the blocks in which some have come or gone."""

    def __init__(self) -> None:
        self.trees: dict[Position, int] = {}  # the commonest, with how many run each; the most first
        self._blocks: list[_Block] = []
        self._counts: Counter[Position] = Counter()
        self._swapped = 0

    def count(self, agents: Sequence[Agent[Any]], swapped: int) -> None:
        if swapped != self._swapped:  # nothing tells who has swapped
            self._swapped, self._blocks, self._counts = swapped, [], Counter()
        blocks, counted, start = list[_Block](), 0, 0
        for block in self._blocks:
            end = start + len(block.roots)
            if (
                end <= len(agents)
                and _number_of(agents[end - 1]) == block.last
                and 2 * len(block.roots) > _BLOCK
            ):
                blocks += [*self._count(agents[counted:start]), block]
                counted = end
            else:  # some have gone, or it is so small that it should join its neighbours
                end = bisect_right(agents, block.last, start, min(end, len(agents)), key=_number_of)
                self._forget(block)
            start = end
        self._blocks = blocks + self._count(agents[counted:])
        self.trees = dict(self._counts.most_common(_MOST_TREES))

    def is_run(self, root: Position) -> bool:
        return root in self._counts

    def members(self, root: Position) -> Members:
        return Members(root, self._blocks)

    def _count(self, agents: Sequence[Agent[Any]]) -> list[_Block]:
        blocks = [_Block(agents[start : start + _BLOCK]) for start in range(0, len(agents), _BLOCK)]
        for block in blocks:
            self._counts.update(block.counts)
        return blocks

    def _forget(self, block: _Block) -> None:
        for root, count in block.counts.items():
            self._counts[root] -= count
            if not self._counts[root]:
                del self._counts[root]
