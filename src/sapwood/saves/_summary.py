"""What a save holds, read from its document alone: nothing that it names is imported."""

from __future__ import annotations

import base64
from collections import Counter, defaultdict
from collections.abc import Iterator
from types import NoneType
from typing import Any

from .._objects import Json, census, unseal
from .._objects.envelope import MAGIC
from .._objects.errors import expect, expect_list, require
from .._objects.table import Group, read_groups
from .._trees.node import MAX_DEPTH
from ._worlds import well_formed

NOT_STARTED = "(not started)"

_FIRST_AGENTS = 5

_Place = tuple[int, int | None]  # the object that is the root position of a tree, and a node of that tree


def summarise(data: bytes) -> Json:
    """As JSON, with the commonest first in each list. Raises Damaged."""
    document = unseal(data)
    with well_formed():
        if document["holds"] == "zones":
            saves = {expect(name, str): base64.b64decode(text) for name, text in document["zones"]}
            require(all(unseal(each)["holds"] == "world" for each in saves.values()), "a zone is no world")
            zones = {name: summarise(each) for name, each in saves.items()}
            return {
                "holds": "zones",
                "bytes": len(data),
                "seed": expect(document["seed"], int),
                "zones": zones,
            }
        require(document["holds"] in ("world", "agent"), "it holds neither a world nor an agent")
        return {
            "holds": document["holds"],
            "format": int.from_bytes(data[len(MAGIC) : len(MAGIC) + 2]),
            "version": expect(document["version"], int),
            "bytes": len(data),
            **(_clock(document["world"]) if document["holds"] == "world" else {}),
            **_agents(document),
            "objects": census(document["objects"]),
        }


def _clock(world: Json) -> Json:
    seconds, speed = expect(world["tick"], int) * world["resolution"], expect(world["speed"], float, int)
    require(0 <= seconds < float("inf") and 0 < speed < float("inf"), "its clock makes no sense")
    return {
        "seconds": round(seconds, 9),
        "seed": expect(world["seed"], int),
        "paused": expect(world["paused"], bool),
        "speed": speed,
    }


class _Tree:
    def __init__(self, rows: Json) -> None:
        self._labels: list[str] = []
        self._parents: list[int | None] = []
        unfinished: list[list[int]] = []  # each parent, with the number of children that it still lacks
        for number, (kind, name, _, _, children) in enumerate(rows):
            self._labels.append(expect(name or kind, str))
            self._parents.append(unfinished[-1][0] if unfinished else None)
            if unfinished:
                unfinished[-1][1] -= 1
                if not unfinished[-1][1]:
                    unfinished.pop()
            if children:
                unfinished.append([number, children])

    def __len__(self) -> int:
        return len(self._labels)

    def path(self, node: int | None) -> str:
        labels = []
        while node is not None:
            labels.append(self._labels[node])
            node = self._parents[node]
        return " > ".join(reversed(labels))


class _Positions:
    """Those of the table. A position in an attached tree has the position that it is attached to."""

    def __init__(self, trees: dict[str, _Tree], groups: list[Group]) -> None:
        self._trees = trees
        self._arguments = dict(_extensions(groups, "position", "arguments"))

    def tree(self, position: int) -> str:
        return str(expect(self._arguments[position][0], str))

    def path(self, position: int, node: int | None) -> str:
        paths = []
        for _ in range(MAX_DEPTH):
            paths.append(self._trees[self.tree(position)].path(node))
            if len(self._arguments[position]) < 4:
                break
            position = self._arguments[position][3]
            node = expect(self._arguments[position][1], int)
        return " > ".join(reversed(paths)) or NOT_STARTED

    def places(self, fiber: Json, root: int) -> Iterator[tuple[_Place, Json]]:
        root = fiber.get("within", [root])[0]
        for node, record in fiber["nodes"]:
            size = len(self._trees[self.tree(root)])
            require(0 <= expect(node, int) < size, "an agent is at a node that its tree lacks")
            yield (root, node), record
            root = record.get("attached", [root])[0]


def _agents(document: Json) -> Json:
    trees = {name: _Tree(tree["nodes"]) for name, tree in document["trees"].items()}
    groups = read_groups(document["objects"])
    positions, identities = _Positions(trees, groups), dict(_extensions(groups, "agent", "state"))
    by_tree: Counter[str] = Counter()
    by_node: Counter[tuple[str, _Place]] = Counter()
    calls: Counter[int] = Counter()
    restarts: defaultdict[tuple[_Place, str, bool], list[str]] = defaultdict(list)
    first: list[Json] = []
    for agent in expect_list(document["agents"], dict):
        name, spawned, _, root, *_ = identities[agent["agent"][0]]
        name, tree = f"agent-{spawned}" if expect(name, str, NoneType) is None else name, positions.tree(root)
        paths = [[*positions.places(fiber, root)] for fiber in agent["fibers"] if "nodes" in fiber]
        innermost = [*dict.fromkeys(path[-1][0] for path in paths)] or [(root, None)]
        by_tree[tree] += 1
        by_node.update((tree, place) for place in innermost)
        for place, record in (part for path in paths for part in path):
            calls.update(call["call"] for call in record.get("calls", ()) if "call" in call)
            if "restart" in record:
                restarts[place, expect(record["restart"], str), "fails" in record].append(name)
        if len(first) < _FIRST_AGENTS:
            at = [positions.path(*place) for place in innermost]
            first.append({"name": name, "tree": tree, "paused": "paused" in agent, "at": at})
    by_reason: defaultdict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for (place, reason, fails), names in restarts.items():
        by_reason[positions.path(*place), reason, fails] += names
    for name, path, reason in (expect_list(lost, str) for lost in document["lost"]):
        by_reason[path, reason, False].append(name)
    return {
        "agents": len(document["agents"]),
        "trees": [
            {"name": name, "nodes": len(trees[name]), "agents": by_tree[name]}
            for name in sorted(trees, key=lambda name: -by_tree[name])
        ],
        "nodes": [
            {"tree": tree, "path": positions.path(*place), "agents": count}
            for (tree, place), count in by_node.most_common()
        ],
        "first_agents": first,
        "suspended": _suspended(document["calls"], calls),
        "restarts": [
            {"path": path, "reason": reason, "fails": fails, "count": len(names), "first_agent": names[0]}
            for (path, reason, fails), names in sorted(by_reason.items(), key=lambda item: -len(item[1]))
        ],
    }


def _extensions(groups: list[Group], name: str, part: str) -> Iterator[tuple[int, Any]]:
    """The number of each such object, with its arguments or state, in which numbers stand for objects."""
    numbers = [*range(sum(len(group.numbers) for group in groups))]
    for group in groups:
        if (group.kind, group.class_name) == ("extension", name):
            yield from zip(group.numbers, getattr(group, part).all(numbers), strict=True)


def _suspended(table: Json, calls: Counter[int]) -> Json:
    """The table has a row for each await and each set of variables that are bound there."""
    places: Counter[tuple[str, str, int]] = Counter()
    for row, count in calls.items():
        function, file, line = table[row][3:6]
        places[expect(function, str), expect(file, str), expect(line, int)] += count
    return [
        {"function": function, "file": file, "line": line, "count": count}
        for (function, file, line), count in places.most_common()
    ]
