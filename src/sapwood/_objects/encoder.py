"""Reads the graph breadth first, a batch of like objects at a time.

`flush` numbers the objects and copies their values into batches. Only `table` makes JSON of those, so a
rollback has just two lists to cut, and the path to a failure can be found in the batches.
"""

import copy
import reprlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Any

import attrs

from .errors import Unsavable, dotted_name, refusal, summary
from .graph import MAX_CHAIN, components, overlong_chain
from .hashing import HashMeter, TooCostly
from .kind import CONTAINERS, Extension
from .registry import Form, Registry
from .table import AS_THEY_ARE, INT_LIMIT, SCALARS, Json, write_column, write_number
from .vocabulary import Vocabulary

_PATH_ENDS = 10  # steps that are shown at each end of a long path


@attrs.define
class _Batch:
    form: Form
    objects: list[Any]
    names: tuple[str, ...]
    columns: list[Sequence[Any]]
    arguments: list[tuple[Any, ...]]  # a row for each object, or none at all
    states: list[tuple[Any, ...]]
    first: int = 0  # the objects that were first met in this batch have the numbers from here
    end: int = 0  # to here

    def find(self, child: object) -> tuple[object, str]:
        """An object that holds `child`, and the step from it."""
        for name, column in zip(self.names, self.columns, strict=True):
            for parent, value in zip(self.objects, column, strict=True):
                if value is child:
                    return parent, f".{name}"
        return next(
            (parent, _step(self.form.kind.name, row, index))
            for rows in (self.arguments, self.states)
            for parent, row in zip(self.objects, rows, strict=False)
            for index, value in enumerate(row)
            if value is child
        )


def _step(kind: str, row: Sequence[Any], index: int) -> str:
    if kind in ("list", "tuple", "deque"):
        return f"[{index}]"
    if kind == "namedtuple" and index:
        return f".{row[0][index - 1]}"
    if kind == "default-dict" and index == 1:
        return ".default_factory"
    if kind.endswith("dict"):
        return f"[{reprlib.repr(row[index - 1])}]" if index % 2 else ".<key>"
    if kind.endswith("set"):
        return ".<member>"
    if kind == "method":
        return ".__func__" if index else ".__self__"
    return "" if kind in ("extension", "codec", "cell") else f".<{kind}>"


class _Failure(Exception):
    def __init__(self, culprit: object, error: Exception) -> None:
        self.culprit = culprit
        self.error = error


class Encoder:
    def __init__(
        self,
        vocabulary: Vocabulary,
        extensions: Iterable[Extension],
        references: dict[int, Json],
        refused: Callable[[int], str | None] | None = None,
    ) -> None:
        """By id: `references` has the keys of what is not copied; `refused` says why others cannot be."""
        self._refused = refused
        self._vocabulary = vocabulary
        self._registry = Registry(vocabulary, extensions)
        self._references = references
        self._meter = HashMeter()
        self._objects: list[Any] = []  # by number; it keeps them alive, so that no id is used again
        self._numbers: dict[int, int] = {}  # by id
        self._keys: dict[int, Json] = {}  # by number, for the objects that are named and not copied
        self._batches: list[_Batch] = []
        self._chained: set[int] = set()  # the ids of the objects that are freed recursively
        self._chain_lengths: dict[int, int] = {}  # by id
        self._read = 0  # the objects from this number on are pending
        self._labels: list[tuple[int, str]] = []  # for the pending objects from each number on

    def __len__(self) -> int:
        return len(self._objects)

    def number_of(self, obj: object) -> int | None:
        return self._numbers.get(id(obj))

    def __contains__(self, obj: object) -> bool:
        return id(obj) in self._numbers

    def value(self, obj: Any, label: str = "") -> Json:
        """A scalar, or a reference to an entry whose contents the next `flush` reads."""
        if type(obj) in SCALARS:
            return obj if type(obj) in AS_THEY_ARE else write_number(obj)
        if id(obj) not in self._numbers:
            self._labels.append((len(self._objects), label))
            self._number((obj,))
        return [self._numbers[id(obj)]]

    def values(self, objs: Iterable[Any], label: str = "") -> list[Json]:
        numbers = self._numbers
        return [
            obj
            if (cls := type(obj)) in AS_THEY_ARE or (cls is int and -INT_LIMIT <= obj < INT_LIMIT)
            else [numbers[id(obj)]]
            if id(obj) in numbers
            else self.value(obj, label)
            for obj in objs
        ]

    def flush(self) -> None:
        """Read all that is pending. If that fails, the same objects are pending as before."""
        if self._read == len(self._objects):
            return
        start, count, batches = self._read, len(self._objects), len(self._batches)
        try:
            while self._read < len(self._objects):
                self._read_pending()
            self._check_chains(self._batches[batches:])
            if self._vocabulary.codecs:
                self._check_codecs(self._batches[batches:])
        except _Failure as failure:
            error, path = failure.error, self._path(failure.culprit, batches)
            name = dotted_name(type(failure.culprit))
        else:
            self._labels.clear()
            return
        self._forget(count, batches)
        self._read = start
        if isinstance(error, Unsavable):
            raise Unsavable(path + error.path, error.reason) from error.__cause__
        raise Unsavable(path, f"reading a {name} raised {summary(error)}") from error

    def mark(self) -> object:
        return len(self._objects), len(self._batches)

    def rollback(self, mark: Any) -> None:
        """Forget all that was added since `mark`, which was taken with nothing pending."""
        self._forget(*mark)
        self._read = len(self._objects)
        self._labels.clear()

    def table(self) -> Json:
        self.flush()
        alike: defaultdict[tuple[Form, tuple[str, ...]], list[_Batch]] = defaultdict(list)
        for batch in self._batches:
            alike[batch.form, batch.names].append(batch)
        groups = [self._write_group(form, names, batches) for (form, names), batches in alike.items()]
        if self._keys:
            keys = copy.deepcopy(list(self._keys.values()))
            groups.append({"kind": "reference", "numbers": list(self._keys), "keys": keys})
        return groups

    def _number(self, values: Iterable[Any]) -> None:
        numbers, objects, references = self._numbers, self._objects, self._references
        for value in values:
            if type(value) not in SCALARS and (key := id(value)) not in numbers:
                if key in references:
                    self._keys[len(objects)] = references[key]
                numbers[key] = len(objects)
                objects.append(value)

    def _forget(self, count: int, batches: int) -> None:
        for number in range(count, len(self._objects)):
            del self._numbers[key := id(self._objects[number])]
            self._chained.discard(key)
            self._chain_lengths.pop(key, None)
            self._keys.pop(number, None)
        del self._objects[count:], self._batches[batches:]

    def _read_pending(self) -> None:
        by_type, keys, refused = self._registry.by_type, self._keys, self._refused
        alike: defaultdict[Form, list[Any]] = defaultdict(list)
        start, self._read = self._read, len(self._objects)
        try:
            for number, obj in enumerate(self._objects[start:], start):
                if number not in keys:
                    if refused and (reason := refused(id(obj))):
                        raise Unsavable("", reason)
                    alike[by_type.get(type(obj)) or self._registry.form_of(obj)].append(obj)
        except Exception as error:
            raise _Failure(obj, error) from None
        for form, objects in alike.items():
            for names, instances, columns in self._shapes(form, objects):
                batch = _Batch(form, instances, names, columns, *self._split(form, instances))
                batch.first = len(self._objects)
                self._number(chain.from_iterable(chain(columns, batch.arguments, batch.states)))
                batch.end = len(self._objects)
                self._batches.append(batch)

    def _shapes(self, form: Form, objects: list[Any]) -> list[tuple[tuple[str, ...], list[Any], list[Any]]]:
        if form.layout is None:
            return [((), objects, [])]
        try:
            return form.layout.read(objects, self._vocabulary)
        except Exception as error:
            if len(objects) > 1:  # to learn which one it was
                for obj in objects:
                    self._shapes(form, [obj])
            raise _Failure(objects[0], error) from None

    def _split(self, form: Form, objects: list[Any]) -> tuple[list[Any], list[Any]]:
        kind = form.kind
        arguments: list[Any] = []
        states: list[Any] = []
        if kind.name == "object":
            return arguments, states
        split, keys = kind.split, kind.keys
        try:
            for obj in objects:
                given, state = split(obj)
                arguments.append(tuple(given))
                states.append(tuple(state))
                if keys is not None:
                    self._meter.steps((state if kind.fill else given)[keys])
        except TooCostly as error:
            raise _Failure(obj, refusal(type(obj), str(error))) from None
        except Exception as error:
            raise _Failure(obj, error) from None
        return arguments, states

    def _check_chains(self, batches: list[_Batch]) -> None:
        """What the decoder would refuse is refused now, while the old file is still there."""
        if not (batches := [batch for batch in batches if batch.form.frees_recursively]):
            return
        self._chained.update(id(obj) for batch in batches for obj in batch.objects)
        held = {}
        for batch in batches:
            rows = zip(batch.objects, batch.arguments, batch.states, *batch.columns, strict=True)
            for obj, arguments, state, *fields in rows:
                if inner := self._chained.intersection(map(id, chain(arguments, state, fields))):
                    held[id(obj)] = list(inner)
        if held and (key := overlong_chain(held, self._chain_lengths)) is not None:
            obj = self._objects[self._numbers[key]]
            raise _Failure(obj, refusal(type(obj), f"over {MAX_CHAIN:,} of its like are directly nested"))

    def _check_codecs(self, batches: list[_Batch]) -> None:
        """`from_plain` cannot be given containers that hold what it has yet to return."""
        coded = [id(obj) for batch in batches if batch.form.kind.name == "codec" for obj in batch.objects]
        if not coded:
            return
        held = {
            id(obj): (*arguments, *state)
            for batch in batches
            if batch.form.kind.name in CONTAINERS or batch.form.kind.name == "codec"
            for obj, arguments, state in zip(batch.objects, batch.arguments, batch.states, strict=True)
        }
        suspects = set(coded)
        for component in components(coded, lambda key: filter(held.__contains__, map(id, held[key]))):
            for key in suspects.intersection(component):
                if len(component) > 1 or id(held[key][0]) == key:
                    obj = self._objects[self._numbers[key]]
                    reason = f"what the codec for {dotted_name(type(obj))} gives contains the object itself"
                    raise _Failure(obj, Unsavable("", reason))

    def _path(self, obj: object, first_batch: int) -> str:
        steps = []
        while True:
            number = self._numbers[id(obj)]
            index = bisect_right(self._batches, number, first_batch, key=attrgetter("end"))
            if index == len(self._batches) or number < self._batches[index].first:
                break
            obj, step = self._batches[index].find(obj)
            steps.append(step)
        steps.reverse()
        if len(steps) > 3 * _PATH_ENDS:
            steps[_PATH_ENDS:-_PATH_ENDS] = [f".<{len(steps) - 2 * _PATH_ENDS:,} more>"]
        label = self._labels[bisect_right(self._labels, number, key=itemgetter(0)) - 1][1]
        return label + "".join(steps) if label else "".join(steps).removeprefix(".")

    def _write_group(self, form: Form, names: tuple[str, ...], batches: list[_Batch]) -> Json:
        def joined(part: str) -> Iterator[Any]:
            return chain.from_iterable(map(attrgetter(part), batches))

        group: dict[str, Json] = {"kind": form.kind.name}
        if form.class_name is not None:
            group["class"] = form.class_name
        group["numbers"] = list(map(self._numbers.__getitem__, map(id, joined("objects"))))
        for key, rows in (("arguments", list(joined("arguments"))), ("state", list(joined("states")))):
            if items := list(chain.from_iterable(rows)):
                group[key] = {"sizes": list(map(len, rows)), "items": write_column(items, self._numbers)}
        if form.layout is not None and form.layout.declared:
            group["declared"] = list(form.layout.declared)
        if names:
            columns = list(joined("columns"))
            group["fields"] = {
                name: write_column(
                    list(chain.from_iterable(islice(columns, index, None, len(names)))), self._numbers
                )
                for index, name in enumerate(names)
            }
        return group
