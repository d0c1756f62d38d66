"""The objects of a table while they are restored: how far each has come, and the steps for one of them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from .errors import Damaged, Unreadable, dotted_name, summary
from .fields import FieldWriter
from .hashing import MAX_STEPS, STEPS_PER_KEY, HashMeter, TooCostly
from .kind import CONTAINERS, Needs
from .reducing import ENTRIES
from .registry import Form
from .table import Group

Homes = Mapping[int, Callable[[Any], Any]]


class _Unmade:
    __hash__ = None  # type: ignore[assignment]


UNMADE = _Unmade()  # it stands in for an object in the fields of instances, until that is made


class _KeysMerged(Exception):
    pass


class Assembly:
    def __init__(self, groups: list[Group], fields: FieldWriter, homes: Homes) -> None:
        self.homes = homes
        self.groups = groups
        self._fields = fields
        count = sum(len(group.numbers) for group in self.groups)
        self.objects: list[Any] = [UNMADE] * count
        self.forms: dict[Group, Form] = {}
        self.unmade = set(range(count))
        self.unfilled: set[int] = set()
        self.without_fields: set[int] = set()
        self.patches: defaultdict[int, list[tuple[Any, Any]]] = defaultdict(list)  # (setter, instance)
        self.broken: dict[int, Unreadable] = {}
        self.hash_errors: dict[int, Unreadable] = {}  # a later pass may yet succeed
        self._meter = HashMeter()
        items = sum(len(group.arguments.items) + len(group.state.items) for group in self.groups)
        self._hash_steps_left = 10 * MAX_STEPS + STEPS_PER_KEY * items

    @cached_property
    def places(self) -> dict[int, tuple[Group, int]]:
        return {number: (group, row) for group in self.groups for row, number in enumerate(group.numbers)}

    def links(self, number: int) -> list[int]:
        group, row = self.places[number]
        return group.links(row)

    def keys_of(self, number: int) -> list[Any]:
        group, row = self.places[number]
        kind = self.forms[group].kind
        rows = group.state if kind.fill else group.arguments
        return [] if kind.keys is None else rows.row(row, self.objects)[kind.keys]

    def is_pending(self, number: int) -> bool:
        is_done = not (number in self.unmade or number in self.unfilled or number in self.without_fields)
        return not is_done and number not in self.broken

    def pending(self) -> list[int]:
        return sorted((self.unmade | self.unfilled | self.without_fields).difference(self.broken))

    # One object at a time. Each step does nothing if it is done already, or cannot be done yet.

    def make(self, number: int, allowed: Needs, read_fields: bool) -> None:
        if number not in self.unmade or number in self.broken:
            return
        group, row = self.places[number]
        form, links = self.forms[group], group.arguments.links(row)
        needs = form.kind.needs
        if needs.value > allowed.value or not self.unmade.isdisjoint(links):
            return
        if needs is not Needs.MADE and not self.unfilled.isdisjoint(links[:1]):
            return
        arguments = group.arguments.row(row, self.objects)
        keys = None if form.kind.fill else form.kind.keys
        try:
            if keys is not None and not self._may_hash(arguments[keys], read_fields):
                return
            made = form.make(*arguments)
            if keys is not None:
                self._check_size(form, made, arguments[keys])
            self.objects[number] = made
        except Exception as error:
            self.fail(number, error, is_hashing=keys is not None)
            return
        if number in self.homes:
            self.move_in(number)
        self.unmade.remove(number)
        self.patch(number)

    def move_in(self, number: int) -> None:
        self.objects[number] = self.homes[number](self.objects[number])

    def fill(self, number: int, read_fields: bool) -> None:
        if number in self.unfilled and number not in self.unmade and number not in self.broken:
            group, row = self.places[number]
            if self.unmade.isdisjoint(group.state.links(row)):
                self.fill_with(number, self.forms[group], group.state.row(row, self.objects), read_fields)

    def fill_with(self, number: int, form: Form, state: Sequence[Any], read_fields: bool) -> None:
        keys, fill = form.kind.keys, form.kind.fill
        assert fill is not None
        try:
            if keys is None or self._may_hash(state[keys], read_fields):
                fill(self.objects[number], *state)
                if keys is not None:
                    self._check_size(form, self.objects[number], state[keys])
                self.unfilled.remove(number)
        except Exception as error:
            self.fail(number, error, is_hashing=keys is not None)

    def _check_size(self, form: Form, container: Any, keys: Sequence[Any]) -> None:
        base: Any = form.kind.types[0]
        if form.kind.has_keys and base.__len__(container) < len(keys):
            names = ", ".join(sorted({dotted_name(type(key)) for key in keys})[:3])
            raise _KeysMerged(
                f"two keys ({names}) of a {form.kind.name} in the save are equal in today's code"
            )

    def _may_hash(self, keys: Sequence[Any], read_fields: bool) -> bool:
        if (steps := self._meter.steps(keys, read_fields)) is None:
            return False
        self._hash_steps_left -= steps
        if self._hash_steps_left < 0:
            raise TooCostly
        return True

    def check_keys(self, number: int) -> None:
        """In a cycle, a key may have been hashed before all that its hash reads was there."""
        group, _ = self.places[number]
        kind = self.forms[group].kind
        if kind.keys is None or group.kind not in CONTAINERS:
            return
        keys = self.keys_of(number)
        base: Any = kind.types[0]
        try:
            self._may_hash(keys, read_fields=True)
            if not all(base.__contains__(self.objects[number], key) for key in keys):
                raise Unreadable(f"the keys of a {group.kind} in the save have hashes that depend on it")
        except Exception as error:
            self.fail(number, error)

    def set_fields(self, number: int) -> None:
        if number not in self.without_fields or number in self.broken:
            return
        group, row = self.places[number]
        layout, obj = self.forms[group].layout, self.objects[number]
        assert layout is not None
        fields = {}
        for name, column in group.fields.items():
            value = column.part(row, row + 1, self.objects)[0]
            if name in group.optional and not self.broken.keys().isdisjoint(column.links(row, row + 1)):
                self._fields.report_lost(layout.cls, name)
            elif value is UNMADE or (
                name == ENTRIES and not self.unfilled.isdisjoint(column.links(row, row + 1))
            ):
                return
            else:
                fields[name] = value
        try:
            self._fields.write(obj, fields, group, layout)
        except Unreadable as error:
            self.broken[number] = error
        except Exception as error:
            self.broken[number] = Unreadable(f"restoring a {dotted_name(layout.cls)} raised {summary(error)}")
            self.broken[number].__cause__ = error
        self.without_fields.remove(number)

    def patch(self, number: int) -> None:
        for setter, instance in self.patches.pop(number, ()):
            setter(instance, self.objects[number])

    # Failures.

    def fail(self, number: int, error: Exception, is_hashing: bool = False) -> None:
        if isinstance(error, Unreadable):
            self.broken[number] = error
            return
        if isinstance(error, Damaged):
            raise error
        group = self.places[number][0]
        name = (group.class_name or group.kind).replace(":", ".")
        if isinstance(error, TooCostly):
            raise Damaged(f"the save is over a limit in a {name!r}: {error}") from None
        if not is_hashing:
            raise Damaged(f"the save is malformed: making a {name!r} raised {summary(error)}") from error
        if isinstance(error, _KeysMerged):
            self.hash_errors[number] = Unreadable(f"{error}: keep them apart, or change one in upgrade=")
            return
        self.hash_errors[number] = Unreadable(f"hashing the keys of a {name!r} raised {summary(error)}")
        self.hash_errors[number].__cause__ = error

    def spread_breakage(self) -> None:
        if not self.broken:
            return
        reached = list(self.broken)
        for number in reached:
            for holder in self._holders.get(number, ()):
                if holder not in self.broken:
                    self.broken[holder] = self.broken[number]
                    reached.append(holder)

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        holders = defaultdict(list)
        for number, (group, row) in self.places.items():
            for held in group.links(row, group.optional):
                holders[held].append(number)
        return holders
