"""Rebuilds the graph. An object is made from its arguments, filled with its state, and given its fields.

Most of that is done a group at a time. What is left depends on the contents of other objects: keys that
hash by their fields, iterators, codecs, `__setstate__` and upgrades. Those are done one by one, each after
what it reaches. Until an object is made, `_UNMADE` stands in for it in the fields of instances.
"""

import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any

from .errors import Damaged, Unreadable, dotted_name, require, summary
from .graph import MAX_CHAIN, components, overlong_chain
from .hashing import MAX_STEPS, STEPS_PER_KEY, HashMeter, TooCostly
from .kind import CONTAINERS, Extension, Needs
from .layout import STATE, Layout
from .registry import Form, Registry
from .table import SCALARS, Column, Group, Json, read_groups, read_number
from .vocabulary import Upgrade, Vocabulary, is_standard

_MAX_PASSES = 16  # over a cycle whose keys cannot be hashed until other parts of it are done


class _Unmade:
    __hash__ = None  # type: ignore[assignment]


_UNMADE = _Unmade()


class Decoder:
    def __init__(
        self,
        table: Json,
        vocabulary: Vocabulary,
        extensions: Iterable[Extension],
        resolve: Callable[[Json], object],
        version: int,
    ) -> None:
        self._upgrade = vocabulary.upgrade
        self._version = version
        self._registry = Registry(vocabulary, extensions)
        self._groups = read_groups(table)
        count = sum(len(group.numbers) for group in self._groups)
        self._objects: list[Any] = [_UNMADE] * count
        self._forms: dict[Group, Form] = {}
        self._unmade = set(range(count))
        self._unfilled: set[int] = set()
        self._without_fields: set[int] = set()
        self._patches: defaultdict[int, list[tuple[Any, Any]]] = defaultdict(list)  # (setter, instance)
        self._broken: dict[int, Unreadable] = {}
        self._hash_errors: dict[int, Unreadable] = {}  # a later pass may yet succeed
        self._hashed_in_cycles: list[int] = []
        self._meter = HashMeter()
        items = sum(len(group.arguments.items) + len(group.state.items) for group in self._groups)
        self._hash_steps_left = 10 * MAX_STEPS + STEPS_PER_KEY * items

        for group in self._groups:
            self._prepare(group, resolve)
        self._check_chains()
        self._make_early()
        for group, form in self._forms.items():
            self._fill_early(group, form)
        self._make_iterators()
        self._spread_breakage()
        self._finish_in_order()
        self._fill_extensions()
        self.lost_fields = list(self._registry.lost_fields)

    def value(self, data: Json) -> object:
        if type(data) is list:
            if len(data) == 1 and type(number := data[0]) is int and 0 <= number < len(self._objects):
                if number in self._broken:
                    error = self._broken[number]
                    raise Unreadable(*error.args) from error.__cause__
                return self._objects[number]
        elif type(data) in SCALARS:
            return data
        elif type(data) is dict:
            return read_number(data)
        return Column([data], len(self._objects)).all(self._objects)[0]

    def values(self, data: list[Json]) -> list[Any]:
        require(type(data) is list, "a list of values is not a list")
        return [each if type(each) in SCALARS else self.value(each) for each in data]

    # A group at a time.

    def _prepare(self, group: Group, resolve: Callable[[Json], object]) -> None:
        if group.kind == "reference":
            self._make_each(group, resolve, [(key,) for key in group.keys])
            return
        try:
            form = self._forms[group] = self._registry.form_named(group.kind, group.class_name)
        except Unreadable as error:
            self._broken.update(dict.fromkeys(group.numbers, error))
            return
        require(form.kind.fill or not group.state.items, "an object has state that its kind has not")
        require(form.layout or not group.fields, "an object has fields but no class")
        if form.kind.fill and group.kind != "extension":
            self._unfilled.update(group.numbers)
        if form.layout is not None and not form.layout.setstate:
            for name in list(group.fields):
                if name != STATE and form.layout.setter(name, name in group.declared) is None:
                    self._lose_field(group, form.layout, name)

    def _lose_field(self, group: Group, layout: Layout, name: str) -> None:
        """What a lost field held may be gone too, which must not break the instances."""
        if self._upgrades(layout):
            group.optional.add(name)
        else:
            self._registry.report_lost(layout.cls, name)
            del group.fields[name]

    def _upgrades(self, layout: Layout) -> bool:
        return self._upgrade is not None and not is_standard(layout.cls)

    def _check_chains(self) -> None:
        groups = [group for group, form in self._forms.items() if form.frees_recursively]
        chained = {number for group in groups for number in group.numbers}
        held = {
            number: list(inner)
            for group in groups
            if any(not chained.isdisjoint(column.numbers) for column in group.columns())
            for row, number in enumerate(group.numbers)
            if (inner := chained.intersection(group.links(row)))
        }
        if overlong_chain(held, {}) is not None:
            raise Damaged(f"the save is over a limit: it nests over {MAX_CHAIN:,} iterators or the like")

    def _make_early(self) -> None:
        waiting: list[int] = []
        groups = sorted(self._forms, key=lambda group: not group.arguments.items.numbers)
        for group in reversed(groups):  # what an object holds was mostly met after it
            form = self._forms[group]
            if form.kind.needs is not Needs.MADE:
                continue
            hashes = form.kind.keys is not None and form.kind.fill is None
            if hashes or not self._unmade.isdisjoint(group.arguments.items.numbers):
                waiting += group.numbers
            else:
                self._make_each(group, form.make, group.arguments.all(self._objects))
        for number in sorted(waiting, reverse=True):
            self._make(number, Needs.MADE, read_fields=False)
        for number in self._arguments_first([number for number in waiting if number in self._unmade]):
            self._make(number, Needs.MADE, read_fields=False)

    def _make_each(self, group: Group, make: Callable[..., Any], rows: Sequence[Sequence[Any]]) -> None:
        objects = self._objects
        failed = []
        for number, arguments in zip(group.numbers, rows, strict=True):
            try:
                objects[number] = make(*arguments)
            except Exception as error:
                self._fail(number, error)
                failed.append(number)
        self._unmade.difference_update(group.numbers)
        self._unmade.update(failed)
        for number in self._patches.keys() & group.numbers if self._patches else ():
            self._patch(number)

    def _patch(self, number: int) -> None:
        for setter, instance in self._patches.pop(number, ()):
            setter(instance, self._objects[number])

    def _make_iterators(self) -> None:
        for group, form in self._forms.items():
            links = group.arguments.items.numbers
            if (
                form.kind.needs is Needs.FILLED
                and self._unmade.isdisjoint(links)
                and self._unfilled.isdisjoint(links)
            ):
                self._make_each(group, form.make, group.arguments.all(self._objects))

    def _fill_early(self, group: Group, form: Form) -> None:
        all_made = self._unmade.isdisjoint(group.numbers)
        if form.layout is not None:
            if all_made and not self._runs_code(group, form.layout):
                self._set_columns(group, form.layout)
            else:
                self._without_fields.update(group.numbers)
        if form.kind.fill is None or group.kind == "extension":
            return
        if all_made and self._unmade.isdisjoint(group.state.items.numbers):
            for number, state in zip(group.numbers, group.state.all(self._objects), strict=True):
                self._fill_with(number, form, state, read_fields=False)
        else:
            for number in group.numbers:
                self._fill(number, read_fields=False)

    def _runs_code(self, group: Group, layout: Layout) -> bool:
        """Whether giving these instances their fields takes more than storing them."""
        return bool(
            layout.setstate
            or STATE in group.fields
            or self._upgrades(layout)
            or any(name not in group.fields and name not in group.declared for name in layout.declared)
        )

    def _set_columns(self, group: Group, layout: Layout) -> None:
        instances = list(map(self._objects.__getitem__, group.numbers))
        for name, column in group.fields.items():
            setter = layout.setter(name)
            assert setter is not None
            deque(map(setter, instances, column.all(self._objects)), maxlen=0)
            if self._unmade and not self._unmade.isdisjoint(column.numbers):
                for row, number in zip(column.positions, column.numbers, strict=True):
                    if number in self._unmade:
                        self._patches[number].append((setter, instances[row]))
        if layout.caches_hash:
            deque(map(layout.clear_cached_hash, instances), maxlen=0)

    def _fill_extensions(self) -> None:
        broken = len(self._broken)
        for group, form in self._forms.items():
            if group.kind == "extension" and (fill := form.kind.fill) is not None:
                for number, state in zip(group.numbers, group.state.all(self._objects), strict=True):
                    if number not in self._broken:
                        try:
                            fill(self._objects[number], *state)
                        except Exception as error:
                            self._fail(number, error)
        if len(self._broken) > broken:
            self._spread_breakage()

    # The order of the rest.

    @cached_property
    def _places(self) -> dict[int, tuple[Group, int]]:
        return {number: (group, row) for group in self._groups for row, number in enumerate(group.numbers)}

    def _links(self, number: int) -> list[int]:
        group, row = self._places[number]
        return group.links(row)

    def _is_pending(self, number: int) -> bool:
        is_done = not (number in self._unmade or number in self._unfilled or number in self._without_fields)
        return not is_done and number not in self._broken

    def _pending(self) -> list[int]:
        return sorted((self._unmade | self._unfilled | self._without_fields).difference(self._broken))

    def _is_part_of_holder(self, number: int) -> bool:
        """Whether code that gets this object's holder may well look inside it, as in a list or a key."""
        group = self._places[number][0]
        if number in self._unmade or group.kind in CONTAINERS:
            return True
        hash_function: object = type(self._objects[number]).__hash__
        return group.kind != "extension" and hash_function not in (None, object.__hash__)

    def _arguments_first(self, numbers: list[int]) -> list[int]:
        among = set(numbers)

        def arguments(number: int) -> Iterable[int]:
            group, row = self._places[number]
            return filter(among.__contains__, group.arguments.links(row))

        return [number for component in components(numbers, arguments) for number in component]

    def _finish_in_order(self) -> None:
        def reads_deeply(number: int) -> bool:
            kind = self._forms[self._places[number][0]].kind
            return number in self._without_fields or kind.needs is Needs.COMPLETE or kind.keys is not None

        for component in components(filter(reads_deeply, self._pending()), self._links):
            if len(component) == 1:
                self._attempt(component)
            else:
                self._finish(component, set(component).__contains__)
        self._finish(self._pending(), lambda number: True)

        for number in self._hashed_in_cycles:
            self._check_keys(number)
        for number, error in self._hash_errors.items():
            if self._is_pending(number):
                self._broken[number] = error
        self._spread_breakage()
        if stuck := self._pending():
            error = Unreadable("the save has a cycle of objects of which none can be made before the others")
            self._broken.update(dict.fromkeys(stuck, error))
            self._spread_breakage()

    def _finish(self, numbers: list[int], is_inside: Callable[[int], bool]) -> None:
        """Cycles mostly run through instances that nobody looks inside. Without those there is an order."""
        contents: dict[int, list[int]] = {}

        def contents_of(number: int) -> list[int]:
            links = filterfalse(self._broken.__contains__, self._links(number))
            contents[number] = [each for each in links if is_inside(each) and self._is_part_of_holder(each)]
            return contents[number]

        pending = list(filter(self._is_pending, numbers))
        parts = list(components(pending, contents_of))
        for _ in range(_MAX_PASSES):
            incomplete: set[int] = set()  # these hold something that is not made yet
            for part in parts:
                if incomplete and not all(incomplete.isdisjoint(contents[number]) for number in part):
                    incomplete.update(part)
                    continue
                self._attempt(part)
                if not self._unmade.isdisjoint(part):
                    incomplete.update(part)
            if not (pending := list(filter(self._is_pending, pending))):
                return

    def _attempt(self, part: list[int]) -> None:
        if not (pending := list(filter(self._is_pending, part))):
            return
        if len(pending) > 1:
            pending = self._arguments_first(pending)
        keys_are_ready = len(part) == 1 or self._without_fields.isdisjoint(pending)
        for needs in (Needs.FILLED, Needs.COMPLETE):
            for number in pending:
                self._make(number, needs, read_fields=True)
            for number in pending:
                self._fill(number, keys_are_ready)
        if self._unmade.isdisjoint(part):
            for number in pending:
                self._set_fields(number)
            for number in pending:
                self._fill(number, read_fields=True)
        if len(part) > 1:
            self._hashed_in_cycles += [number for number in pending if not self._is_pending(number)]

    # One object at a time. Each step does nothing if it is done already, or cannot be done yet.

    def _make(self, number: int, allowed: Needs, read_fields: bool) -> None:
        if number not in self._unmade or number in self._broken:
            return
        group, row = self._places[number]
        form, links = self._forms[group], group.arguments.links(row)
        needs = form.kind.needs
        if needs.value > allowed.value or not self._unmade.isdisjoint(links):
            return
        if needs is not Needs.MADE and not self._unfilled.isdisjoint(links[:1]):
            return
        arguments = group.arguments.row(row, self._objects)
        keys = None if form.kind.fill else form.kind.keys
        try:
            if keys is not None and not self._may_hash(arguments[keys], read_fields):
                return
            self._objects[number] = form.make(*arguments)
        except Exception as error:
            self._fail(number, error, is_hashing=keys is not None)
            return
        self._unmade.remove(number)
        self._patch(number)

    def _fill(self, number: int, read_fields: bool) -> None:
        if number in self._unfilled and number not in self._unmade and number not in self._broken:
            group, row = self._places[number]
            if self._unmade.isdisjoint(group.state.links(row)):
                self._fill_with(number, self._forms[group], group.state.row(row, self._objects), read_fields)

    def _fill_with(self, number: int, form: Form, state: Sequence[Any], read_fields: bool) -> None:
        keys, fill = form.kind.keys, form.kind.fill
        assert fill is not None
        try:
            if keys is None or self._may_hash(state[keys], read_fields):
                fill(self._objects[number], *state)
                self._unfilled.remove(number)
        except Exception as error:
            self._fail(number, error, is_hashing=keys is not None)

    def _may_hash(self, keys: Sequence[Any], read_fields: bool) -> bool:
        if (steps := self._meter.steps(keys, read_fields)) is None:
            return False
        self._hash_steps_left -= steps
        if self._hash_steps_left < 0:
            raise TooCostly
        return True

    def _check_keys(self, number: int) -> None:
        """In a cycle, a key may have been hashed before all that its hash reads was there."""
        group, row = self._places[number]
        kind = self._forms[group].kind
        if kind.keys is None or group.kind not in CONTAINERS:
            return
        keys = (group.state if kind.fill else group.arguments).row(row, self._objects)[kind.keys]
        base: Any = kind.types[0]
        try:
            self._may_hash(keys, read_fields=True)
            if not all(key is None or base.__contains__(self._objects[number], key) for key in keys):
                raise Unreadable(f"the keys of a {group.kind} in the save have hashes that depend on it")
        except Exception as error:
            self._fail(number, error)

    def _set_fields(self, number: int) -> None:
        if number not in self._without_fields or number in self._broken:
            return
        group, row = self._places[number]
        layout, obj = self._forms[group].layout, self._objects[number]
        assert layout is not None
        fields = {}
        for name, column in group.fields.items():
            if name in group.optional and not self._broken.keys().isdisjoint(column.links(row, row + 1)):
                self._registry.report_lost(layout.cls, name)
            elif (value := column.part(row, row + 1, self._objects)[0]) is _UNMADE:
                return
            else:
                fields[name] = value
        try:
            layout.clear_cached_hash(obj)
            if self._upgrade is not None and not is_standard(layout.cls):
                self._call_upgrade(self._upgrade, layout.cls, fields)
            if not layout.setstate:
                self._store_fields(obj, fields, group, layout)
            elif (state := fields.get(STATE, fields)) is not None:
                layout.setstate(obj, state)
        except Unreadable as error:
            self._broken[number] = error
        except Exception as error:
            self._broken[number] = Unreadable(
                f"restoring a {dotted_name(layout.cls)} raised {summary(error)}"
            )
            self._broken[number].__cause__ = error
        self._without_fields.remove(number)

    def _call_upgrade(self, upgrade: Upgrade, cls: type, fields: dict[str, Any]) -> None:
        try:
            upgrade(cls, fields, self._version)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__, limit=2)[-1]
            raise Unreadable(
                f"upgrade= raised {summary(error)} for a {dotted_name(cls)} ({place.filename}:{place.lineno})"
            ) from error

    def _store_fields(self, obj: object, fields: dict[str, Any], group: Group, layout: Layout) -> None:
        if fields.pop(STATE, None) is not None:
            raise Unreadable(
                f"{dotted_name(layout.cls)} was saved for a __setstate__ that it no longer has: "
                f"turn the field {STATE!r} into its fields in upgrade="
            )
        for name, value in fields.items():
            if (setter := layout.setter(name, name in group.declared)) is None:
                self._registry.report_lost(layout.cls, name)
            else:
                setter(obj, value)
        for name in layout.declared:
            was_unset = name in group.declared and name not in group.fields
            if name not in fields and not was_unset:
                layout.set_default(obj, name)

    # Failures.

    def _fail(self, number: int, error: Exception, is_hashing: bool = False) -> None:
        if isinstance(error, Unreadable):
            self._broken[number] = error
            return
        if isinstance(error, Damaged):
            raise error
        group = self._places[number][0]
        name = (group.class_name or group.kind).replace(":", ".")
        if isinstance(error, TooCostly):
            raise Damaged(f"the save is over a limit in a {name!r}: {error}") from None
        if not is_hashing:
            raise Damaged(f"the save is malformed: making a {name!r} raised {summary(error)}") from error
        self._hash_errors[number] = Unreadable(f"hashing the keys of a {name!r} raised {summary(error)}")
        self._hash_errors[number].__cause__ = error

    def _spread_breakage(self) -> None:
        if not self._broken:
            return
        reached = list(self._broken)
        for number in reached:
            for holder in self._holders.get(number, ()):
                if holder not in self._broken:
                    self._broken[holder] = self._broken[number]
                    reached.append(holder)

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        holders = defaultdict(list)
        for number, (group, row) in self._places.items():
            for held in group.links(row, group.optional):
                holders[held].append(number)
        return holders
