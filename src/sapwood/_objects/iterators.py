"""The iterators that a suspended `for` holds, and the views of dicts."""

import array
import gc
import itertools
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from operator import is_, length_hint
from typing import Any

from .containers import FROZEN_DICTS
from .errors import Damaged, expect, refusal, require
from .kind import Kind, Needs, Parts
from .structs import members_of

MAX_OVERRUN = 10_000  # how far an iterator may be beyond the end of a list that has shrunk

_SEQUENCES: tuple[Any, ...] = (list, tuple, str, bytes, bytearray, array.array)
_SAMPLES: list[Any] = [[], (), "", "é", b"", bytearray(), array.array("b")]
_BACKWARD: tuple[type, ...] = (type(reversed([])), reversed)
_VIEWS = ("keys", "values", "items")
_DICT_VIEWS = {type(getattr(cls(), view)()): view for cls in (dict, OrderedDict) for view in _VIEWS}
_DICT_ITERATORS = {
    type(start(getattr({}, view)())): [(view, start is reversed)]
    for start in (iter, reversed)
    for view in _VIEWS
}
# OrderedDict has one type of iterator for all six uses.
_DICT_ITERATORS[type(iter(OrderedDict()))] = list(itertools.product(_VIEWS, (False, True)))
_DEQUE_BACKWARD = type(reversed(deque[None]()))


class SetIterator:
    """A restored set has another order, so the old order is kept beside it."""

    __slots__ = ("index", "order", "size", "source")

    def __init__(self, source: Any, order: Any, index: Any) -> None:
        require(issubclass(type(source), set | frozenset), "a set's iterator has no set")
        require(
            0 <= expect(index, int) <= len(expect(order, tuple)), "an iterator is beyond the end of its set"
        )
        self.source, self.size, self.order, self.index = source, len(source), order, index

    def __iter__(self) -> "SetIterator":
        return self

    def __next__(self) -> Any:
        if len(self.source) != self.size:
            raise RuntimeError("Set changed size during iteration")
        if self.index == len(self.order):
            self.source, self.size, self.order, self.index = frozenset(), 0, (), 0
            raise StopIteration
        self.index += 1
        return self.order[self.index - 1]


def _base_of(source: Any, *bases: Any) -> Any:
    for base in bases:
        if issubclass(type(source), base):
            return base
    raise Damaged(f"the save is malformed: an iterator is over a {type(source).__name__}")


def _source(holder: Any, *bases: type) -> Any:
    """Nothing else tells what these iterate over. A finished iterator has let go of it."""
    return next((each for each in gc.get_referents(holder) if issubclass(type(each), bases)), None)


def _rest(iterator: Any) -> list[Any]:
    try:
        return list(iterator.__reduce__()[1][0])
    except (RuntimeError, KeyError):
        raise refusal(type(iterator), "its container has changed during the loop") from None


def _skip(iterator: Iterator[Any], taken: Any, size: int) -> Iterator[Any]:
    require(0 <= expect(taken, int) <= size, "an iterator is beyond the end of its container")
    next(itertools.islice(iterator, taken, taken), None)
    return iterator


def _split_sequence(iterator: Any) -> Parts:
    _, (source,), *index = iterator.__reduce__()
    if not index or index[0] < 0:
        return ((), 0, False), ()
    if not isinstance(source, _SEQUENCES):
        raise refusal(type(iterator), f"it is over a {type(source).__name__}")
    if index[0] > len(source) + (MAX_OVERRUN if isinstance(source, list) else 0):
        raise refusal(type(iterator), "its container has shrunk during the loop")
    return (source, index[0], type(iterator) in _BACKWARD), ()


def _make_sequence(source: Any, index: Any, backward: Any) -> Any:
    base = _base_of(source, *_SEQUENCES)
    size = base.__len__(source)
    require(0 <= expect(index, int) <= size + MAX_OVERRUN, "an iterator is beyond the end of its sequence")
    iterator: Any
    if not expect(backward, bool):
        iterator = base.__iter__(source)
    else:
        iterator = list.__reversed__(source) if base is list else reversed(source)
    if base is list and index >= size:  # `__setstate__` clamps the index, but the list may grow again
        list.extend(source, [None] * (index + 1 - size))
        iterator.__setstate__(index)
        list.__delitem__(source, slice(size, None))
    else:
        iterator.__setstate__(index)
    return iterator


def _split_range(iterator: Any) -> Parts:
    _, (numbers,), taken = iterator.__reduce__()
    return (numbers[taken:],), ()


def _view(source: Any, view: Any) -> Any:
    require(expect(view, str) in _VIEWS, "a dict has no such view")
    return getattr(_base_of(source, OrderedDict, dict, *FROZEN_DICTS), view)(source)


def _make_dict(source: Any, view: Any, taken: Any, backward: Any) -> Iterator[Any]:
    entries = _view(source, view)
    return _skip(reversed(entries) if expect(backward, bool) else iter(entries), taken, len(entries))


def _split_dict(iterator: Any) -> Parts:
    rest = _rest(iterator)
    if (source := _source(iterator, dict, *FROZEN_DICTS)) is None:
        return ({}, "keys", 0, False), ()
    taken = len(_view(source, "keys")) - len(rest)
    for view, backward in _DICT_ITERATORS[type(iterator)]:
        found, expected = _make_dict(source, view, taken, backward), iter(rest)
        if view == "items":
            if not all(type(pair) is tuple and len(pair) == 2 for pair in rest):
                continue
            found, expected = itertools.chain.from_iterable(found), itertools.chain.from_iterable(rest)
        if all(map(is_, found, expected)):
            return (source, view, taken, backward), ()
    raise refusal(type(iterator), "its dict has changed during the loop")


def set_loop_kind() -> Kind:
    """All loops over one set share one tuple with its order."""
    orders: dict[int, tuple[Any, ...]] = {}  # by the id of the set

    def split(iterator: Any) -> Parts:
        if type(iterator) is SetIterator:
            if len(iterator.source) != iterator.size:
                raise refusal(type(iter(set())), "its container has changed during the loop")
            return (iterator.source, iterator.order, iterator.index), ()
        if (source := _source(iterator, set, frozenset)) is None:
            return (frozenset(), (), 0), ()
        rest = tuple(_rest(iterator))
        if id(source) not in orders:
            orders[id(source)] = tuple(_base_of(source, set, frozenset).__iter__(source))
        order = orders[id(source)]
        taken = len(order) - len(rest)
        is_in_order = taken >= 0 and order[taken:] == rest  # it is not if a member was swapped for another
        return (source, order, taken) if is_in_order else (source, rest, 0), ()

    return iterator_kind("set-loop", [type(iter(set())), SetIterator], split, SetIterator, Needs.FILLED)


def _changes_seen(iterator: Any) -> int:
    """A deque counts its changes, and an iterator keeps the count at which it began."""
    return members_of(iterator, "PnONn")[3]  # type: ignore[no-any-return]


def _split_deque(iterator: Any) -> Parts:
    source, taken = iterator.__reduce__()[1]
    backward = type(iterator) is _DEQUE_BACKWARD
    if backward and not length_hint(iterator):  # this one ends before it looks at its deque
        return (deque(), 0, True), ()
    if _changes_seen(iterator) != _changes_seen(deque.__iter__(source)):
        return (None, 0, backward), ()
    return (source, taken, backward), ()


def _make_deque(source: Any, taken: Any, backward: Any) -> Iterator[Any]:
    start = deque.__reversed__ if expect(backward, bool) else deque.__iter__
    if source is not None:
        return _skip(start(source), taken, deque.__len__(source))
    iterator = start(changed := deque([None]))
    changed.pop()
    return iterator


def iterator_kind(
    name: str, types: Any, split: Any, make: Callable[..., Any], needs: Needs = Needs.MADE
) -> Kind:
    return Kind(name, tuple(types), split, make, needs=needs, frees_recursively=True)


KINDS = [
    iterator_kind(
        "sequence-iterator",
        [*[type(iter(sample)) for sample in _SAMPLES], *_BACKWARD],
        _split_sequence,
        _make_sequence,
        Needs.FILLED,
    ),
    iterator_kind(
        "range-iterator",
        [type(iter(range(0))), type(iter(range(1 << 64)))],
        _split_range,
        lambda numbers: iter(expect(numbers, range)),
    ),
    iterator_kind("dict-iterator", _DICT_ITERATORS, _split_dict, _make_dict, Needs.FILLED),
    iterator_kind(  # only format 1 has it
        "set-iterator", [], None, lambda source, *rest: SetIterator(source, rest, 0), Needs.FILLED
    ),
    iterator_kind(
        "deque-iterator", [type(iter(deque())), _DEQUE_BACKWARD], _split_deque, _make_deque, Needs.FILLED
    ),
    Kind(
        "dict-view",
        tuple(_DICT_VIEWS),
        lambda view: ((_source(view, dict, *FROZEN_DICTS), _DICT_VIEWS[type(view)]), ()),
        _view,
    ),
]
