"""Finds guards that look as if they could take over from the running branch, but that nothing watches."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from .._nodes.guard import BaseGuard
from .._nodes.priority import Priority
from .._nodes.sequential import Selector
from .._nodes.timing import Cooldown
from .._trees.position import Position, index_of, lineage
from ._values import clip


def unwatched_guards(position: Position) -> Iterator[tuple[Position, str]]:
    """Those left of the path to `position`, from the inside out, each with why it cannot take over."""
    for parent, running in reversed([*pairwise(lineage(position))]):
        if isinstance(parent.node, Priority | Selector):
            for child in parent.children[: index_of(running)]:
                for guard in _leading_guards(child):
                    if isinstance(parent.node, Selector):
                        yield guard, "a Selector does not look back; a Priority would"
                    elif guard is not child:
                        yield guard, _too_deep(child)


def _leading_guards(top: Position) -> Iterator[Position]:
    """The guards that could be asked before anything else in that subtree runs."""
    stack = [top]
    while stack:
        position = stack.pop()
        if isinstance(position.node, BaseGuard):
            yield position
        elif isinstance(position.node, Priority | Selector):
            stack += reversed(position.children)
        else:
            stack += position.children[:1]


def _too_deep(child: Position) -> str:
    fix = "; put the Cooldown beneath the guard" * isinstance(child.node, Cooldown)
    return f"it is beneath {clip(child.node.label, 60)}, and a Priority watches only its own children{fix}"
