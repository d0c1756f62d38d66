"""When a piece of a tree is compiled: as late as possible, and only if that is likely to pay."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from typing import Any

from .._agents.state import AgentState
from .._agents.walk import walk
from .._trees.node import measure
from .._trees.position import Position, lineage
from .._trees.status import Status
from .glue import NAMES, write
from .source import NODES_PER_PIECE, Source

_SMALL_TREE = 10_000  # nodes; these are compiled as they are first entered
_WALKS_FIRST = 2  # in a larger tree, a position is walked so many times before it is compiled


def compile_and_start(agent: AgentState, position: Position) -> Coroutine[Any, Any, Status]:
    """For a position that has no function yet. Until it has, `_code` counts its walks."""
    if measure(lineage(position)[0].node)[1] > _SMALL_TREE:
        walks, parent = position._code or 0, position.parent
        # A function for each of so many leaves would weigh several times as much as the tree.
        one_of_many = parent is not None and len(parent.children) > NODES_PER_PIECE and not position.children
        if walks < _WALKS_FIRST or one_of_many:
            position._code = min(walks + 1, _WALKS_FIRST)
            return walk(agent, position)
    source = Source(position, NAMES)
    write(source, position)
    position._code = function = source.function()
    return function(agent)  # type: ignore[no-any-return]


def compile_resumable(position: Position) -> tuple[Callable[..., Any], dict[Position, int]] | None:
    """The piece that begins here, with the nodes at which it can resume. None in a large tree."""
    if measure(lineage(position)[0].node)[1] > _SMALL_TREE:
        return None
    source = Source(position, NAMES, resumable=True)
    write(source, position)
    return source.function(), source.numbers
