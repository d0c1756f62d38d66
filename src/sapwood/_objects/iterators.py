"""The iterators that a suspended `for` holds, and the views of dicts."""

import array
import ast
import gc
import itertools
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from operator import is_, length_hint
from typing import Any

from .errors import Damaged, expect, refusal, require
from .kind import Kind, Needs, Parts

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
    """A restored set has another order, so the rest of the old order is kept beside it."""

    __slots__ = ("rest", "size", "source")

    def __init__(self, source: Any, *rest: Any) -> None:
        require(issubclass(type(source), set | frozenset), "a set's iterator has no set")
        self.source, self.size, self.rest = source, len(source), deque(rest)

    def __iter__(self) -> "SetIterator":
        return self

    def __next__(self) -> Any:
        if len(self.source) != self.size:
            raise RuntimeError("Set changed size during iteration")
        if not self.rest:
            self.source, self.size = frozenset(), 0
            raise StopIteration
        return self.rest.popleft()

    def __reduce__(self) -> tuple[Any, ...]:
        if len(self.source) != self.size:
            raise RuntimeError("Set changed size during iteration")
        return iter, (list(self.rest),)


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
    return getattr(_base_of(source, OrderedDict, dict), view)(source)


def _make_dict(source: Any, view: Any, taken: Any, backward: Any) -> Iterator[Any]:
    entries = _view(source, view)
    return _skip(reversed(entries) if expect(backward, bool) else iter(entries), taken, len(entries))


def _split_dict(iterator: Any) -> Parts:
    rest = _rest(iterator)
    if (source := _source(iterator, dict)) is None:
        return ({}, "keys", 0, False), ()
    taken = dict.__len__(source) - len(rest)
    for view, backward in _DICT_ITERATORS[type(iterator)]:
        found, expected = _make_dict(source, view, taken, backward), iter(rest)
        if view == "items":
            if not all(type(pair) is tuple and len(pair) == 2 for pair in rest):
                continue
            found, expected = itertools.chain.from_iterable(found), itertools.chain.from_iterable(rest)
        if all(map(is_, found, expected)):
            return (source, view, taken, backward), ()
    raise refusal(type(iterator), "its dict has changed during the loop")


def _split_set(iterator: Any) -> Parts:
    source = iterator.source if type(iterator) is SetIterator else _source(iterator, set, frozenset)
    return (frozenset() if source is None else source, *_rest(iterator)), ()


def _split_deque(iterator: Any) -> Parts:
    source, taken = iterator.__reduce__()[1]
    if not 0 <= taken <= len(source):
        raise refusal(type(iterator), "its deque has changed during the loop")
    return (source, taken, type(iterator) is _DEQUE_BACKWARD), ()


def _make_deque(source: Any, taken: Any, backward: Any) -> Iterator[Any]:
    start = deque.__reversed__ if expect(backward, bool) else deque.__iter__
    return _skip(start(source), taken, deque.__len__(source))


def _saved(outer: Any, *iterators: Any) -> tuple[Any, ...]:
    """`zip` and its like call `__iter__` on what they are given, which must run none of the game's code."""
    for each in iterators:
        if type(each) not in _ITERATOR_TYPES:
            raise refusal(type(outer), f"it is over a {type(each).__name__}")
    return iterators


def _loaded(*iterators: Any) -> tuple[Any, ...]:
    require(_ITERATOR_TYPES.issuperset(map(type, iterators)), "an iterator is over something unknown")
    return iterators


def _split_enumerate(iterator: Any) -> Parts:
    inner, count = iterator.__reduce__()[1]
    return (count, *_saved(iterator, inner)), ()


def _split_zip(iterator: Any) -> Parts:
    _, inner, *strict = iterator.__reduce__()
    return (any(strict), *_saved(iterator, *inner)), ()


def _split_mapping(iterator: Any) -> Parts:
    _, (function, *inner), *strict = iterator.__reduce__()
    if any(strict):
        raise refusal(map, "older Pythons have no strict=")
    return (function, *_saved(iterator, *inner)), ()


def _split_count(counter: Any) -> Parts:
    try:  # since 3.14, only its repr shows where it is
        return [ast.literal_eval(number) for number in repr(counter)[len("count(") : -1].split(", ")], ()
    except (ValueError, SyntaxError):
        raise refusal(itertools.count, "this one counts in something other than plain numbers") from None


def _split_repeat(repeater: Any) -> Parts:
    times = length_hint(repeater, -1)
    return (gc.get_referents(repeater)[-1], *([times] if times >= 0 else [])), ()


def _iterator(name: str, types: Any, split: Any, make: Callable[..., Any], needs: Needs = Needs.MADE) -> Kind:
    return Kind(name, tuple(types), split, make, needs=needs, frees_recursively=True)


_ITERATORS = [
    _iterator(
        "sequence-iterator",
        [*[type(iter(sample)) for sample in _SAMPLES], *_BACKWARD],
        _split_sequence,
        _make_sequence,
        Needs.FILLED,
    ),
    _iterator(
        "range-iterator",
        [type(iter(range(0))), type(iter(range(1 << 64)))],
        _split_range,
        lambda numbers: iter(expect(numbers, range)),
    ),
    _iterator("dict-iterator", _DICT_ITERATORS, _split_dict, _make_dict, Needs.FILLED),
    _iterator("set-iterator", [type(iter(set())), SetIterator], _split_set, SetIterator, Needs.FILLED),
    _iterator(
        "deque-iterator", [type(iter(deque())), _DEQUE_BACKWARD], _split_deque, _make_deque, Needs.FILLED
    ),
    _iterator(
        "enumerate",
        [enumerate],
        _split_enumerate,
        lambda count, inner: enumerate(_loaded(inner)[0], expect(count, int)),
    ),
    _iterator(
        "zip", [zip], _split_zip, lambda strict, *inner: zip(*_loaded(*inner), strict=expect(strict, bool))
    ),
    _iterator("map", [map], _split_mapping, lambda function, *inner: map(function, *_loaded(*inner))),
    _iterator(
        "filter", [filter], _split_mapping, lambda function, inner: filter(function, _loaded(inner)[0])
    ),
    _iterator(
        "count",
        [itertools.count],
        _split_count,
        lambda *numbers: itertools.count(*[expect(number, int, float, complex, bool) for number in numbers]),
    ),
    _iterator(
        "repeat",
        [itertools.repeat],
        _split_repeat,
        lambda item, *times: itertools.repeat(item, *[expect(number, int) for number in times]),
    ),
]
_ITERATOR_TYPES = frozenset(cls for kind in _ITERATORS for cls in kind.types)

KINDS = [
    *_ITERATORS,
    Kind(
        "dict-view",
        tuple(_DICT_VIEWS),
        lambda view: ((_source(view, dict), _DICT_VIEWS[type(view)]), ()),
        _view,
    ),
]
