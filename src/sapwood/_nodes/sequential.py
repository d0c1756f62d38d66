"""Nodes that run their children one after another."""

from __future__ import annotations

from typing import final

import attrs

from .._agents.context import Context
from .._agents.progress import FAILED, SUCCEEDED, Progress, run_by
from .._agents.records import ChildIndex, Json, Loader, savable
from .._trees.node import S
from .._trees.status import FAILURE, SUCCESS, Status
from .fields import Composite


@final
@attrs.frozen(init=False)
class Sequence(Composite[S]):
    """And: runs its children from left to right until one fails."""

    async def run(self, ctx: Context[S]) -> Status:
        for child in self.children:
            if not await ctx.run(child):
                return FAILURE
        return SUCCESS


@final
@attrs.frozen(init=False)
class Selector(Composite[S]):
    """Or: runs its children from left to right until one succeeds."""

    async def run(self, ctx: Context[S]) -> Status:
        for child in self.children:
            if await ctx.run(child):
                return SUCCESS
        return FAILURE


@savable("bookmark")
@attrs.define
class _Bookmark(ChildIndex):
    pass


class _Resuming(Progress):
    __slots__ = ("bookmark",)
    loops = True

    def restore(self, record: Json, loader: Loader, child: int | None) -> None:
        self.bookmark = self.agent.state_at(self.position, _Bookmark)
        self.bookmark.child = child or 0

    def start(self) -> int:
        self.bookmark = self.agent.state_at(self.position, _Bookmark)
        return self.bookmark.child if self.node.children else SUCCEEDED

    def advance(self, result: object) -> int:
        self.bookmark.child += 1
        if result and self.bookmark.child < len(self.node.children):
            return self.bookmark.child
        self.bookmark.child = 0
        return SUCCEEDED if result else FAILED


@final
@attrs.frozen(init=False)
class ResumingSequence(Composite[S]):
    """A Sequence that, after an interrupt, begins with the child that was interrupted."""

    run = run_by(_Resuming)
