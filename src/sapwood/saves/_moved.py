"""Sets of the nodes that go on from a save, so that ending them here cleans nothing up."""

from typing import Any

from .._trees.position import Position, lineage


class Outside:
    """All positions but those at or beneath some that restart."""

    def __init__(self, restarted: list[Position]) -> None:
        self.restarted = restarted

    def __contains__(self, position: Any) -> bool:
        return not (self.restarted and any(each in self.restarted for each in lineage(position)))


EVERYWHERE = Outside([])
