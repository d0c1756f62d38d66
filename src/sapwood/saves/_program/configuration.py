"""Tells a program's configuration from the set-up of a game.

Both may be assigned between the catalog and the first agent. But an address or a key has to be that of the
new program, and must not get into a file.
"""

from __future__ import annotations

import os
import re
from pathlib import PurePath
from typing import Any

from ..._objects.table import SCALARS
from .baseline import Entry
from .facets import Keys, Variable, pairs_of
from .shapes import Role, Shapes

Settings = list[tuple[str, Any]]  # each value with the name under which it stands

_MOST_VALUES = 300
_SHORTEST_SECRET = 8
_TELLING_NAME = re.compile(
    r"(^|[_.-])(api_?key|key|token|secret|password|credentials|dsn|url|host|port)$", re.I
)


def configuration_in(entry: Entry, shapes: Shapes) -> Settings | None:
    """All the values that it holds now, at any depth. None unless some are addresses or secrets."""
    found: Settings = []
    pending = [(entry.obj.name if type(entry.obj) is Variable else "", entry.obj)]
    for name, obj in pending:
        shape = shapes.of(obj)
        if len(pending) > _MOST_VALUES:
            return None
        if shape.role not in (Role.MUTABLE, Role.FIXED) or callable(obj):
            found.append((name, obj))
            continue
        for facet, flat in zip(shape.facets, shape.read(obj), strict=True):
            if facet.keys is Keys.PLACES:
                pending += [(name, each) for each in flat]
            elif facet.keys is not Keys.NONE:
                pending += [(key if type(key) is str and key else name, each) for key, each in pairs_of(flat)]
    environment = set(os.environ.values())
    return found if any(_is_telling(name, value, environment) for name, value in found) else None


def _is_telling(name: str, value: object, environment: set[str]) -> bool:
    kind = type(value)
    if kind is int:
        return name.lower().rpartition("_")[2] == "port"
    if not isinstance(value, str) or kind is not str:
        return kind not in SCALARS and (issubclass(kind, PurePath) or kind.__name__.startswith("Secret"))
    is_from_outside = len(value) >= _SHORTEST_SECRET and value in environment
    return is_from_outside or "://" in value or bool(value and _TELLING_NAME.search(name))
