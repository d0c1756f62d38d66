"""The iterators of itertools, which cannot be pickled since Python 3.14.

Making one takes nothing from the iterators under it, and calls none of the game's functions.
"""

import gc
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from operator import length_hint
from types import NoneType
from typing import Any

from .adapters import Group, Groups, Prefixed, Skipping, unwrapped, wrapped
from .errors import Unreadable, expect, refusal, require
from .iterators import iterator_kind
from .structs import NULL, indexes_at, items_of, members_of

_Recipe = tuple[Any, ...]  # a key of `_MAKERS`, then the arguments for its value


def _present(*members: Any) -> tuple[Any, ...]:
    return tuple(each for each in members if each is not NULL)


def _finished() -> _Recipe:
    return "chain", iter(())


def _cycle(cycle: Any) -> _Recipe:
    source, seen, index, *is_a_copy = members_of(cycle, "OOni", "OOn")
    if source is NULL:
        return "cycle", None, *seen[index:], *seen[:index]
    if any(is_a_copy):  # `copy` has given it all its items, and a source that runs over the last of them
        index = len(seen) - length_hint(source)
        return "cycle", None, *seen[index:], *seen[:index]
    return "cycle", unwrapped(source), *seen


def _make_cycle(source: Any, *seen: Any) -> Iterator[Any]:
    if source is None:
        return itertools.cycle(seen)
    cycle = itertools.cycle(wrapped(source))
    next(each for each in gc.get_referents(cycle) if type(each) is list).extend(seen)
    return cycle


def _chain(chain: Any) -> _Recipe:
    source, active = members_of(chain, "OO")
    return _finished() if source is NULL else ("chain", unwrapped(source), *_present(unwrapped(active)))


def _islice(part: Any) -> _Recipe:
    source, start, stop, step, taken = members_of(part, "Onnnn")
    if source is NULL:
        return _finished()
    if type(part) is Skipping:
        name, *arguments = _RECIPES[type(source)](source)
        return _finished() if name == "chain" else (name, arguments[0] + start - taken, *arguments[1:])
    return "islice", unwrapped(source), start - taken, None if stop < 0 else max(stop - taken, 0), step


def _takewhile(iterator: Any) -> _Recipe:
    test, source, has_stopped = members_of(iterator, "OOl")
    return _finished() if has_stopped else ("takewhile", test, unwrapped(source))


def _dropwhile(iterator: Any) -> _Recipe:
    test, source, has_started = members_of(iterator, "OOl")
    return (
        ("islice", unwrapped(source), 0, None, 1) if has_started else ("dropwhile", test, unwrapped(source))
    )


def _with_two_members(iterator: Any) -> _Recipe:
    members = members_of(iterator, "OO")
    return _finished() if members[0] is NULL else (type(iterator).__name__, *map(unwrapped, members))


def _accumulate(iterator: Any) -> _Recipe:
    total, source, function, initial, *_ = members_of(iterator, "OOOO", "OOOOP")
    if total is None:
        raise refusal(itertools.accumulate, "its total is None")
    start = (initial, False) if total is NULL else (total, True)
    return "accumulate", unwrapped(source), None if function is NULL else function, *start


def _make_accumulate(source: Any, function: Any, total: Any, was_given: Any) -> Iterator[Any]:
    iterator = itertools.accumulate(wrapped(source), function, initial=total)
    if expect(was_given, bool):
        require(total is not None, "an accumulator has no total")
        next(iterator)
    return iterator


def _pairwise(iterator: Any) -> _Recipe:
    source, last, *_ = members_of(iterator, "OO", "OOO")
    return _finished() if source is NULL else ("pairwise", unwrapped(source), *_present(last))


def _zip_longest(iterator: Any) -> _Recipe:
    _, active, sources, _, filler = members_of(iterator, "nnOOO")
    sources = [iter(()) if each is NULL else unwrapped(each) for each in items_of(sources)]
    return ("zip_longest", filler, *sources) if active else _finished()


def _batched(iterator: Any) -> _Recipe:
    source, size, *strict = members_of(iterator, "On", "On?")
    return _finished() if source is NULL or size < 1 else ("batched", unwrapped(source), size, any(strict))


def _make_batched(source: Any, size: Any, strict: Any) -> Any:
    options = {"strict": True} if expect(strict, bool) else {}
    try:
        return vars(itertools)["batched"](wrapped(source), expect(size, int), **options)
    except (KeyError, TypeError):
        raise Unreadable("the save holds an itertools.batched, which needs a later Python") from None


def _groupby(groups: Any) -> _Recipe:
    source, function, target, key, item, *_ = members_of(groups, "OOOOOP", "OOOOOPP")
    return "groupby", unwrapped(source), function, _present(target), () if item is NULL else (key, item)


def _group(group: Any) -> _Recipe:
    parent, _ = members_of(group, "OO")
    is_current = members_of(parent, "OOOOOP", "OOOOOPP")[5] == id(group)
    return ("group", parent) if is_current else _finished()


# These keep the indexes of what they gave last, from which follows how many items they have given.


def _product(product: Any) -> _Recipe:
    pools, indexes, last, has_stopped = members_of(product, "OPOi")
    if has_stopped:
        return _finished()
    rank = 0
    for pool, index in zip(pools, indexes_at(indexes, len(pools)), strict=True):
        rank = rank * len(pool) + index
    return "product", 0 if last is NULL else rank + 1, *pools


def _combinations(iterator: Any) -> _Recipe:
    pool, address, last, size, has_stopped = members_of(iterator, "OPOni")
    if has_stopped:
        return _finished()
    count = len(pool)
    indexes: Sequence[int] = indexes_at(address, size)
    if type(iterator) is itertools.combinations_with_replacement and size:
        count, indexes = count + size - 1, [index + place for place, index in enumerate(indexes)]
    later = sum(math.comb(count - 1 - index, size - place) for place, index in enumerate(indexes))
    return type(iterator).__name__, 0 if last is NULL else math.comb(count, size) - later, pool, size


def _permutations(iterator: Any) -> _Recipe:
    pool, indexes, _, last, size, has_stopped = members_of(iterator, "OPPOni")
    if has_stopped:
        return _finished()
    rank, unused = 0, list(range(len(pool)))
    for index in indexes_at(indexes, size):
        rank = rank * len(unused) + unused.index(index)
        unused.remove(index)
    return "permutations", 0 if last is NULL else rank + 1, pool, size


def _make_product(taken: Any, *pools: Any) -> Iterator[Any]:
    return Skipping(itertools.product(*[expect(pool, tuple) for pool in pools]), expect(taken, int), None)


def _choosing(cls: Any) -> Callable[..., Iterator[Any]]:
    def make(taken: Any, pool: Any, size: Any) -> Iterator[Any]:
        require(expect(size, int) <= len(expect(pool, tuple)) + 1000, "a combination is too long")
        return Skipping(cls(pool, size), expect(taken, int), None)

    return make


def _calling(cls: Any) -> Callable[..., Iterator[Any]]:
    return lambda function, source: cls(function, wrapped(source))


_RECIPES: dict[type, Callable[[Any], _Recipe]] = {
    Prefixed: lambda iterator: ("prefixed", iterator.rest, *iterator.first),
    Skipping: _islice,
    Groups: lambda groups: (
        "groupby",
        unwrapped(groups.source),
        groups.function,
        groups.target,
        groups.current,
    ),
    Group: lambda group: ("group", group.parent) if group.parent.group is group else _finished(),
    itertools.accumulate: _accumulate,
    itertools.chain: _chain,
    itertools.combinations: _combinations,
    itertools.combinations_with_replacement: _combinations,
    itertools.compress: _with_two_members,
    itertools.cycle: _cycle,
    itertools.dropwhile: _dropwhile,
    itertools.filterfalse: _with_two_members,
    itertools.groupby: _groupby,
    itertools.islice: _islice,
    itertools.pairwise: _pairwise,
    itertools.permutations: _permutations,
    itertools.product: _product,
    itertools.starmap: _with_two_members,
    itertools.takewhile: _takewhile,
    itertools.zip_longest: _zip_longest,
    type(iter(int, 0)): _with_two_members,
    type(next(itertools.groupby("a"))[1]): _group,
    **({itertools.batched: _batched} if hasattr(itertools, "batched") else {}),
}
_MAKERS: dict[str, Callable[..., Any]] = {
    "prefixed": Prefixed,
    "accumulate": _make_accumulate,
    "batched": _make_batched,
    "callable_iterator": lambda function, sentinel: iter(function, sentinel),
    "chain": lambda source, *active: itertools.chain.from_iterable(Prefixed(source, *map(wrapped, active))),
    "combinations": _choosing(itertools.combinations),
    "combinations_with_replacement": _choosing(itertools.combinations_with_replacement),
    "compress": lambda data, selectors: itertools.compress(wrapped(data), wrapped(selectors)),
    "cycle": _make_cycle,
    "dropwhile": _calling(itertools.dropwhile),
    "filterfalse": _calling(itertools.filterfalse),
    "group": Group,
    "groupby": Groups,
    "islice": lambda source, *span: itertools.islice(
        wrapped(source), *[expect(n, int, NoneType) for n in span]
    ),
    "pairwise": lambda source, *last: itertools.pairwise(Prefixed(source, *last)),
    "permutations": _choosing(itertools.permutations),
    "product": _make_product,
    "starmap": _calling(itertools.starmap),
    "takewhile": _calling(itertools.takewhile),
    "zip_longest": lambda filler, *sources: itertools.zip_longest(*map(wrapped, sources), fillvalue=filler),
}

KINDS = [
    iterator_kind(
        "itertool",
        _RECIPES,
        lambda iterator: (_RECIPES[type(iterator)](iterator), ()),
        lambda name, *arguments: _MAKERS[expect(name, str)](*arguments),
    ),
]
