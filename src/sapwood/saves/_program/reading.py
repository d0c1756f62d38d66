"""Finds the program's objects that a save names, and puts its globals back. All of it can be undone."""

from __future__ import annotations

import builtins
import gc
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..._agents import play
from ..._agents.records import Json, expect
from ..._agents.signal import Subscription
from ..._checks import as_text
from ..._objects import Damaged, Unreadable
from ..._objects.layout import dict_of
from . import facets
from .baseline import Entry
from .facets import MISSING, Flat, Variable, are_same
from .naming import ATTRIBUTES, CONSTANT, PART
from .paths import VARIABLE, PathReader, label_in, may_be_named
from .program import Program, holds_state, is_resource
from .shapes import Role

logger = logging.getLogger("sapwood")

GONE_FROM_TREE = "the tree no longer has its"

_MOST_WARNINGS = 20


class ProgramReader:
    def __init__(
        self,
        program: Program,
        section: Json,
        resolve: Callable[[Json], object],
        position_at: Callable[[str, int], object],
        renamed: Mapping[str, str],
        *,
        arriving: bool,
    ) -> None:
        program.refresh({})
        if not (lags := arriving and program.shares_much):
            program.refresh_shared()
        self.lost: list[str] = []
        self._program, self._section = program, section
        self._position_at = position_at
        self._has_played = program.has_played
        self._paths = PathReader(program, section.get("paths", []), resolve, renamed, lags=lags)
        if self._paths.is_stale and program.refresh_shared():
            self._paths = PathReader(program, self._paths.rows, resolve, renamed)
        self._before: dict[Entry, tuple[Flat, ...]] = {}
        self._created: list[Variable] = []
        self._homes: dict[int, tuple[int, Entry]] = {}  # by the number of the saved object, with its row
        self._verdicts: dict[Entry, bool] = {}
        self._warnings: list[str] = []
        self._stored = {
            self._row(row) for key in ("objects", "variables") for row, *_ in section.get(key, ())
        }

    def _row(self, row: Json) -> int:
        if type(row) is not int or not 0 <= row < len(self._paths.entries):
            raise Damaged("it refers to a path that it does not have")
        return row

    def _entries(self, key: str) -> list[Entry]:
        return [*filter(None, (self._paths.entries[self._row(row)] for row in self._section.get(key, ())))]

    # Objects that are named

    def resolve(self, name: Json) -> object:
        entry = self._paths.entries[row := self._row(name[1])]
        if entry is None or not may_be_named(entry, self._program):
            if self._is_gone_with_its_node(row):
                raise Unreadable(f"{GONE_FROM_TREE} {self._paths.rows[row][0]}")
            raise Unreadable(f"{self._paths.label(row)} is gone")
        if name[0] != ATTRIBUTES:
            return entry.obj
        if facets.ATTRIBUTES not in entry.shape.facets:
            raise Unreadable(f"{self._paths.label(row)} no longer has a __dict__")
        return dict_of(entry.obj)

    def _is_gone_with_its_node(self, row: int) -> bool:
        root = self._paths.root_of(row)
        try:
            return root[0] == "tree" and all(self._position_at(*place[:2]) is None for place in root[2:])
        except Unreadable:  # the whole tree is gone
            return True

    def _lose(self, row: int, problem: object = None) -> None:
        if not self._is_gone_with_its_node(row):
            self.lost.append(self._paths.label(row) + ("" if problem is None else f" ({problem})"))

    def with_spares(self, table: Json) -> Json:
        """The table to decode. It has the spares too, if any object that it names is gone or has changed."""
        spares = self._section.get("spares")
        if not spares:
            return table
        numbers = {number for group in spares if group["kind"] != "reference" for number in group["numbers"]}
        keys = [
            pair for group in (*table, *spares) if group["kind"] == "reference" for pair in _keys_of(group)
        ]
        needed = {number for number, key in keys if number in numbers and not self._stands_for_itself(key)}
        if not needed:
            return table
        # A spare that is not needed becomes one more object, which nothing refers to.
        keys = [(number, key) for number, key in keys if number not in needed]
        count = len({number for group in (*table, *spares) for number in group["numbers"]})
        unneeded = [number for number, _ in keys if number in numbers]
        moved = dict(zip(unneeded, range(count, count + len(unneeded)), strict=True))
        return [
            *(group for group in table if group["kind"] != "reference"),
            *(
                group | {"numbers": [moved.get(number, number) for number in group["numbers"]]}
                for group in spares
                if group["kind"] != "reference"
            ),
            {
                "kind": "reference",
                "numbers": [number for number, _ in keys],
                "keys": [key for _, key in keys],
            },
        ]

    def _stands_for_itself(self, key: Json) -> bool:
        if key[0] not in (PART, CONSTANT):
            return True
        entry = self._paths.entries[row := self._row(key[1])]
        if entry is None:
            if self._paths.rows[row][2] is not None and self._paths.root_of(row)[0] != "shared":
                self._warnings.append(
                    f"{self._paths.label(row)} is gone, so the world has a copy of what it was"
                )
            return False
        is_checked = key[0] == CONSTANT and self._has_played
        return not (is_checked and self._program.changed_among(entry, self._verdicts, self._is_changed))

    def _is_changed(self, entry: Entry) -> bool | None:
        shape = entry.shape
        if not shape.is_data and (
            shape.role in (Role.PLACE, Role.FOREIGN, Role.NAMESPACE) or callable(entry.obj)
        ):
            return None
        return None if entry in self._program.usage.entries else entry.has_changed()

    # Globals

    def rewind(self) -> None:
        """What an earlier world has changed, and the save has not, becomes what it was at start-up."""
        if "uses" not in self._section:
            return
        program, known = self._program, {*self._entries("uses")}
        program.usage.add(entry.obj for entry in known)
        for row in map(self._row, self._section.get("configured", ())):
            if (own := self._paths.entries[row]) is not None and not (own.is_late or own.has_changed()):
                self._lose(row, "it is configuration, which this program has to set before it restores")
        kept = {
            *self._entries("left"),
            *self._entries("configured"),
            *filter(None, map(self._paths.entries.__getitem__, self._stored)),
        }
        for entry in program.changed() if self._has_played else ():
            if entry in kept or entry.is_late or id(entry.obj) in program.shared.entries:
                continue
            is_new = entry not in known and known.isdisjoint(edge[0] for edge in entry.holders)
            if (is_new and program.modules.is_as_set_up(entry)) or self._holds_connection(entry):
                continue
            if entry.shape.role is Role.MUTABLE:
                self._write(entry, entry.contents)
            elif not entry.shape.always_changes and all(map(entry.is_held_by, entry.holders)):
                self.lost.append(label_in(program, entry))

    def _holds_connection(self, entry: Entry) -> bool:
        shapes = self._program.modules.shapes
        return is_resource(entry, shapes) and shapes.of(entry.obj.get()).role is Role.FOREIGN

    def homes(self) -> dict[int, Callable[[Any], Any]]:
        """For the decoder: each is given the new, empty object of that number, and gives the one to fill."""
        taken: set[Entry] = set()
        saved = self._section.get("objects", ())
        for row, (number,) in sorted(saved, key=lambda pair: (self._is_in_stored(pair[0]), pair[0])):
            entry = self._paths.entries[row]
            if entry is None or entry in taken or entry.shape.role is not Role.MUTABLE:
                continue
            if type(entry.obj) is not Variable and self._is_same_place(row, entry):
                taken.add(entry)
                self._homes[expect(number, int)] = row, entry
        return {number: self._filler(entry) for number, (_, entry) in self._homes.items()}

    def _is_same_place(self, row: int, entry: Entry) -> bool:
        """What was first seen late may have come to its place in play, and another object be there now."""
        if id(entry.obj) in self._program.shared.entries:
            return False
        holders = [self._paths.entries[route[0]] for route in self._paths.rows[row][1] if len(route) > 1]
        is_late = self._paths.rows[row][2] is None and id(entry.obj) not in self._program.tree_roots
        return not (is_late and self._is_in_stored(row)) or entry.holders[0][0] in holders

    def _is_in_stored(self, row: int) -> bool:
        return self._paths.holder_of(row) in self._stored

    def _filler(self, entry: Entry) -> Callable[[Any], Any]:
        def take(made: Any) -> Any:
            if not entry.shape.fits(made, entry.obj):
                return made
            self._write(entry, entry.shape.read(made))
            return entry.obj

        return take

    def put_back(self, value: Callable[[Json], Any]) -> None:
        """Once the objects are decoded."""
        for row, saved in self._section.get("objects", ()):
            entry = self._paths.entries[row]
            try:
                if (value(saved) is not (entry and entry.obj)) and not self._is_carried(row):
                    self._lose(row)
            except Unreadable as problem:
                if entry in self._before:
                    entry.shape.write(entry.obj, self._before.pop(entry))
                self._lose(row, problem)
        for row, *saved in self._section.get("variables", ()):
            try:
                self._assign(row, value(saved[0]) if saved else MISSING)
            except Unreadable as problem:
                self._lose(row, problem)
        self._note_doubts()

    def _is_carried(self, row: int) -> bool:
        """Whether its holder has been given the copy."""
        while (holder := self._paths.holder_of(row)) is not None and holder not in self._stored:
            if self._paths.entries[holder] is not None and self._paths.rows[holder][0] != "tuple":
                return False
            row = holder
        return holder is not None

    def _assign(self, row: int, value: object) -> None:
        entry, (kind, routes, note) = self._paths.entries[row], self._paths.rows[row]
        if kind != VARIABLE:
            raise Damaged("it assigns to something that is no variable")
        if entry is not None and holds_state(entry):
            if not self._has_played and entry.has_changed() and _differ_as_values(entry.obj.get(), value):
                self._warnings.append(
                    f"{self._paths.label(row)} has the saved value, and not the one that it was given"
                )
            self._write(entry, (["", value],))
        elif entry is None and note is None and (variable := self._new_variable(*routes[0])) is not None:
            self._created.append(variable)
            variable.set(value)
        elif note is not None:
            self._lose(row)
            return
        if entry is not None and entry.is_late:
            self._program.modules.note_assigned([routes[0][1][1:]])

    def _new_variable(self, holder: int, step: str) -> Variable | None:
        """One that the saved program made as it played."""
        owner, name = self._paths.entries[holder], step[1:]
        if owner is None or owner.shape.role is not Role.NAMESPACE or name.startswith("__"):
            return None
        is_class = isinstance(owner.obj, type)
        is_listed = self._program.vocabulary.allows(owner.obj.__module__ if is_class else owner.obj.__name__)
        hidden = getattr(owner.obj if is_class else builtins, name, None)
        return Variable(owner.obj, name) if is_listed and not callable(hidden) else None

    def _write(self, entry: Entry, contents: tuple[Flat, ...]) -> None:
        self._before.setdefault(entry, entry.shape.read(entry.obj))
        entry.shape.write(entry.obj, contents)

    def _differing(self) -> list[Entry]:
        before = self._before
        return [e for e in before if not all(map(are_same, before[e], e.shape.read(e.obj)))]

    def _note_doubts(self) -> None:
        late = [row for row in self._stored if self._paths.rows[row][2] is None]
        if late and not self._has_played:
            differing = {*self._differing()}
            for row in sorted(row for row in late if self._paths.entries[row] in differing)[:1]:
                self._warnings.append(
                    f"{self._paths.label(row)} has what was saved, and no patch reaches it: the program that "
                    "saved had made its Catalog too late to tell constants, so make that at start-up"
                )

    def check_other_worlds(
        self, world: object, subjects: Iterable[object], code_of: Callable[[Any], Any]
    ) -> None:
        """`code_of` gives the functions and classes that a world runs."""
        homes = {id(entry.obj): entry for _, entry in self._homes.values() if entry in self._before}
        touched = (
            [*self._differing(), *(homes[id(each)] for each in subjects if id(each) in homes)]
            if self._before
            else []
        )
        for is_last in (False, True) if touched else ():
            harmed = self._used_elsewhere(touched, world, code_of)
            if harmed is None:
                return
            if is_last:
                raise Unreadable(
                    f"it would change {label_in(self._program, harmed)}, which another open world uses: "
                    "close that world first, or keep what changes in `state` or the subjects"
                )
            gc.collect()  # a world that has been dropped does not count

    def _used_elsewhere(
        self, touched: list[Entry], world: object, code_of: Callable[[Any], Any]
    ) -> Entry | None:
        usage = self._program.new_usage()
        for other in [*play.open_worlds]:
            if other is not world and other.agents:
                usage.add(code_of(other))
        return next((entry for entry in touched if entry in usage.entries), None)

    def commit(self) -> None:
        ended = {entry.obj for entry in self._entries("unsubscribed")}
        for place in self._program.places() if "uses" in self._section else ():
            for each in place.members():
                if type(each) is Subscription and each in ended:
                    each()
                elif type(each) is Subscription and self._has_played and not place.is_late:
                    each.begin()
        for warning in self._warnings[:_MOST_WARNINGS]:
            logger.warning("%s", as_text(warning))

    def take_back(self) -> None:
        for entry, contents in self._before.items():
            entry.shape.write(entry.obj, contents)
        for variable in self._created:
            variable.set(MISSING)


def _keys_of(group: Json) -> Iterable[tuple[int, Json]]:
    return zip(group["numbers"], group["keys"], strict=True)


def _differ_as_values(one: object, other: object) -> bool:
    return type(one) in (str, int, float, bool) and not are_same([one], [other])
