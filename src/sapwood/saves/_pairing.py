"""Decides which nodes of a saved tree are which of an edited one, for one list of siblings at a time.

Names and functions count first, then the order and what each sibling is made of. Settings and decorators
only choose between pairings that are otherwise equally good.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import pairwise

import attrs

from ._shapes import Marks, Shape

_MOST_PAIRS = 40_000  # of siblings that are compared one by one
_OUTWEIGHS = 1 << 32  # any count of details

Pairs = dict[int, int]  # from a place among the old siblings to one among the new


@attrs.define
class Pairing:
    pairs: Pairs
    doubtful: set[int] = attrs.Factory(set)  # old places that might as well have been paired otherwise


def pair_siblings(old: list[Shape], new: list[Shape]) -> Pairing:
    if [each.digest for each in old] == [each.digest for each in new]:
        return Pairing({place: place for place in range(len(old))})
    by_label = _alone_in_sharing(old, new, lambda shape: shape.labels)
    pairing = _pair_around(by_label, old, new)
    by_arguments = _alone_in_sharing(old, new, lambda shape: shape.arguments, by_label)
    other = pairing if by_arguments == by_label else _pair_around(by_arguments, old, new)
    if by_arguments.items() <= pairing.pairs.items():
        return _with_moves(other, old, new)
    # Either settings have changed, or siblings that differ only in them have other places.
    gain = _likeness(other.pairs, old, new) - _likeness(pairing.pairs, old, new)
    pairing, other = _with_moves(pairing, old, new), _with_moves(other, old, new)
    chosen = other if gain > 0 else pairing
    if gain >= 0:
        chosen.doubtful |= {i for i in range(len(old)) if pairing.pairs.get(i) != other.pairs.get(i)}
    return chosen


def replacements(pairs: Pairs, old: list[Shape], new: list[Shape]) -> Pairs:
    """Siblings that have nothing in common, but of which one stands just where the other stood."""
    found: Pairs = {}
    taken = set(pairs.values())
    for left, right in _gaps(_in_order(pairs), len(old), len(new)):
        gone, added = [i for i in left if i not in pairs], [j for j in right if j not in taken]
        if len(gone) == len(added):
            found.update(zip(gone, added, strict=True))
    return found


def outermost_pair(old: Shape, new: Shape) -> tuple[Shape, Shape] | None:
    """Given two that have one place, the first nodes that are each other. Those above them are wrappers."""
    if old.digest == new.digest:
        return old, new
    shared = old.leaves & new.leaves
    before, after = [*_holders(old, shared)], [*_holders(new, shared)]
    pairs, _ = _align([[_as_holder(was, now) for now in after] for was in before])
    return (before[min(pairs)], after[pairs[min(pairs)]]) if pairs else None


def _holders(shape: Shape, leaves: Marks) -> Iterator[Shape]:
    """From the outside in, the nodes that have all of those leaves."""
    while True:
        yield shape
        inner = [each for each in shape.children if leaves and each.leaves >= leaves]
        if not shape.wraps and len(inner) != 1:
            return
        shape = shape.children[0] if shape.wraps else inner[0]


def _as_holder(was: Shape, now: Shape) -> int:
    if was.kind != now.kind:
        return 0
    likeness = 1 + (was.settings == now.settings) + 2 * (was.names == now.names)
    for mark in ("kind", "digest") if not (was.wraps and now.wraps) else ():
        before, after = (Counter(getattr(each, mark) for each in shape.children) for shape in (was, now))
        likeness += 4 * (before & after).total()
    return likeness


def _alone_in_sharing(
    old: list[Shape],
    new: list[Shape],
    marks_of: Callable[[Shape], Iterable[Hashable]],
    known: Pairs | None = None,
) -> Pairs:
    """Adds pairs that have a mark which no other sibling has. A node's own name counts for most."""

    def owners(shapes: list[Shape]) -> dict[Hashable, int]:
        places = defaultdict(list)
        for place, shape in enumerate(shapes):
            for mark in marks_of(shape):
                places[mark].append(place)
        return {mark: found[0] for mark, found in places.items() if len(found) == 1}

    before, after = owners(old), owners(new)
    votes = Counter((i, after[mark]) for mark, i in before.items() if mark in after)

    def rank(pair: tuple[int, int]) -> tuple[object, ...]:
        was, now = old[pair[0]], new[pair[1]]
        return not (was.names and was.names == now.names), -votes[pair], pair

    pairs = dict(known or {})
    taken = set(pairs.values())
    for i, j in sorted(votes, key=rank):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _pair_around(anchors: Pairs, old: list[Shape], new: list[Shape]) -> Pairing:
    """Pairs the other siblings, keeping their order."""
    pairing, taken = Pairing(dict(anchors)), set(anchors.values())
    for left, right in _gaps(_in_order(anchors), len(old), len(new)):
        gone, added = [i for i in left if i not in anchors], [j for j in right if j not in taken]
        part = _pair_in_order([old[i] for i in gone], [new[j] for j in added])
        pairing.pairs.update((gone[i], added[j]) for i, j in part.pairs.items())
        pairing.doubtful.update(gone[i] for i in part.doubtful)
    return pairing


def _pair_in_order(old: list[Shape], new: list[Shape]) -> Pairing:
    if len(old) == len(new) and all(was.leaves == now.leaves for was, now in zip(old, new, strict=True)):
        return Pairing({place: place for place in range(len(old))})
    if len(old) * len(new) > _MOST_PAIRS:
        return _pair_from_the_ends(old, new)
    shared = [[(was.leaves & now.leaves).total() for now in new] for was in old]
    weights = [
        [n and n * _OUTWEIGHS + (was.details & now.details).total() for n, now in zip(row, new, strict=True)]
        for row, was in zip(shared, old, strict=True)
    ]
    pairs, still_open = _align(weights)
    open_places = _align(shared)[1]
    # Settings can settle a choice only if they have not been edited too.
    if all(old[i].leaf_settings == new[pairs[i]].leaf_settings for i in open_places if i in pairs):
        return Pairing(pairs, still_open)
    return Pairing(pairs, open_places)


def _pair_from_the_ends(old: list[Shape], new: list[Shape]) -> Pairing:
    """For very many siblings: those that are unchanged at each end."""
    pairs: Pairs = {}
    most = min(len(old), len(new))
    while len(pairs) < most and old[len(pairs)].digest == new[len(pairs)].digest:
        pairs[len(pairs)] = len(pairs)
    for back in range(1, most - len(pairs) + 1):
        if old[-back].digest != new[-back].digest:
            break
        pairs[len(old) - back] = len(new) - back
    counts = Counter(each.digest for each in old)
    return Pairing(pairs, {i for i in pairs if counts[old[i].digest] > 1})


def _align(weights: list[list[int]]) -> tuple[Pairs, set[int]]:
    """The heaviest pairs that do not cross, and the rows for which another choice weighs as much."""
    if not (weights and weights[0]):
        return {}, set()
    rows, columns = len(weights), len(weights[0])
    before, after = _best_sums(weights), _best_sums([row[::-1] for row in reversed(weights)])
    best = [
        (i, j)
        for i, row in enumerate(weights)
        for j, weight in enumerate(row)
        if weight and before[i][j] + weight + after[rows - 1 - i][columns - 1 - j] == before[-1][-1]
    ]
    pairs: Pairs = {}
    last, total = (-1, -1), 0
    for i, j in best:  # the earliest of equals, which passes over the fewest
        if i > last[0] and j > last[1] and before[i][j] == total:
            pairs[i], last, total = j, (i, j), total + weights[i][j]
    in_row, in_column = Counter(i for i, _ in best), Counter(j for _, j in best)
    return pairs, {i for i, j in best if in_row[i] > 1 or in_column[j] > 1}


def _best_sums(weights: list[list[int]]) -> list[list[int]]:
    """At [i][j], the most that the first i rows and j columns can give."""
    sums = [[0] * (len(weights[0]) + 1)]
    for row in weights:
        above, line = sums[-1], [0]
        for j, weight in enumerate(row):
            line.append(max(line[j], above[j + 1], above[j] + weight))
        sums.append(line)
    return sums


def _with_moves(pairing: Pairing, old: list[Shape], new: list[Shape]) -> Pairing:
    """Pairs what is left over on both sides, if its leaves are just as they were."""
    taken, left = set(pairing.pairs.values()), defaultdict(list)
    for j in reversed(range(len(new))):
        if j not in taken:
            left[new[j].leaf_settings].append(j)
    for i, shape in enumerate(old):
        if i not in pairing.pairs and (places := left.get(shape.leaf_settings)):
            pairing.pairs[i] = places.pop()
    return pairing


def _likeness(pairs: Pairs, old: list[Shape], new: list[Shape]) -> int:
    """Two changed settings cost as much as one sibling that is gone and one that is new."""
    kept = 0
    for i, j in pairs.items():
        before, after = (Counter(each.settings for each in shape) for shape in (old[i], new[j]))
        kept += (old[i].leaves & new[j].leaves).total() + (before & after).total()
    return 2 * kept - (len(pairs) - len(_in_order(pairs)))


def _in_order(pairs: Pairs) -> list[tuple[int, int]]:
    """The longest run of them that do not cross."""
    ends: list[int] = []  # for each length, the lowest new place at which a run ends
    lengths = []
    for i, j in sorted(pairs.items()):
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append((length, i, j))
    run: list[tuple[int, int]] = []
    for length, i, j in reversed(lengths):
        if length == len(ends) - 1 - len(run):
            run.append((i, j))
    return run[::-1]


def _gaps(run: list[tuple[int, int]], old: int, new: int) -> Iterator[tuple[range, range]]:
    for (i, j), (next_i, next_j) in pairwise([(-1, -1), *run, (old, new)]):
        if next_i > i + 1 and next_j > j + 1:
            yield range(i + 1, next_i), range(j + 1, next_j)
