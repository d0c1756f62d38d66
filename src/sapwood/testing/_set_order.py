"""Gives sets another order, as they would have in another process."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

_SIZES = (4, 8, 16, 32, 64, 128, 256)  # times the number of members


def disorder_sets(objects: Iterable[Any], turn: int) -> None:
    """Each `turn` tries other orders, as one of them may happen to be that of the unbroken run."""
    for obj in objects:
        if type(obj) is set and len(obj) > 1 and not all(map(_hashes_alike, obj)):
            members = [*obj]
            for size in _SIZES[turn % 5 :]:  # the order depends on the size of the table, which only grows
                padding = [object() for _ in range(min(size * len(members), 100_000))]
                obj.update(padding)
                obj.difference_update(padding)
                if next(iter(obj)) is not members[0]:
                    break


def _hashes_alike(member: object) -> bool:
    """In every process."""
    return all(map(_hashes_alike, member)) if type(member) is tuple else type(member) in (int, float, bool)
