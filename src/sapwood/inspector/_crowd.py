"""Who runs which tree. This is counted in full, as a sample would miss a tree that few run."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Sequence
from itertools import compress, count, repeat
from operator import attrgetter, is_
from typing import Any

from .._agents.agent import Agent
from .._trees.position import Position

_MOST_TREES = 20

_root_of = attrgetter("_state.root")  # much quicker than `Position.of(agent.tree)`, over a whole crowd


class Crowd:
    """It walks the agents again only when some have come, gone or swapped, and it holds on to none."""

    def __init__(self) -> None:
        self.trees: dict[Position, int] = {}  # the commonest, with how many run each; the most first
        self._version: object = None
        self._members: dict[Position, Sequence[int]] = {}

    def count(self, agents: Sequence[Agent[Any]], spawned: int, swapped: int) -> None:
        if (version := (len(agents), spawned, swapped)) != self._version:
            self._version, self._members = version, {}
            self.trees = dict(Counter(map(_root_of, agents)).most_common(_MOST_TREES))

    def members(self, root: Position, agents: Sequence[Agent[Any]]) -> Sequence[int]:
        """The places in `agents`, which were counted last, of those who run that tree."""
        if self.trees.get(root) == len(agents):
            return range(len(agents))
        if root not in self._members:
            runs_it = map(is_, map(_root_of, agents), repeat(root))
            self._members[root] = array("L", compress(count(), runs_it))
        return self._members[root]
