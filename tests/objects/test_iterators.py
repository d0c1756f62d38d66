"""The iterators of itertools, and loops over sets and deques."""

import copy
import itertools as it
import json
import operator
import sys
from collections import deque
from fractions import Fraction

import pytest

from sapwood._objects import Damaged

from . import game
from .support import copied, decode, encode, entry


def tools():
    numbers = [1, 2, 5, 0, 7, 1]
    yield from (it.cycle("abc"), it.cycle(numbers), it.cycle([]), it.count(3), it.count(-2, 2**70))
    yield from (it.count(Fraction(1, 3), 2), it.count(sys.maxsize - 2), it.count(0.5, float("inf")))
    yield from (it.chain("ab", [], range(3)), it.chain.from_iterable(["ab", "", "cde"]), it.chain())
    yield from (it.islice(it.count(), 2, 12, 3), it.islice(numbers, 4), it.islice(numbers, 5, 2))
    yield from (it.islice(numbers, 1, None, 2), it.compress("abcde", [1, 0, 1, 1]))
    yield from (each(bool, numbers) for each in (it.takewhile, it.dropwhile, it.filterfalse))
    yield from (it.dropwhile(operator.not_, [0, 0, 1, 0, 2]), it.starmap(pow, [(2, 3), (3, 2)]))
    yield from (it.accumulate(numbers), it.accumulate(numbers, max, initial=3), it.pairwise("abcde"))
    yield from (it.zip_longest("a", "abcd", "ab", fillvalue=0), iter([0, 1, 2, 3].pop, 0))
    yield from (it.product("ab", "aab"), it.product("ab", repeat=3), it.product(), it.product("a", ""))
    for size in (0, 2, 3, 5):
        yield from (it.combinations("aabc", size), it.permutations("aabc", size))
        yield it.combinations_with_replacement("abc", size)
    yield enumerate(it.cycle(it.chain(it.pairwise("abc"), it.product("ab"))))
    if sys.version_info >= (3, 12):
        yield it.batched("abcdefg", 2)


@pytest.mark.parametrize("taken", [0, 1, 2, 3, 4, 7, 30])
def test_a_tool_goes_on_and_the_original_is_not_disturbed(taken):
    for original, untouched in zip(tools(), tools(), strict=True):
        for iterator in (original, untouched):
            deque(it.islice(iterator, taken), 0)
        twin = copied(copied(original))
        expected = list(it.islice(untouched, 30))
        assert list(it.islice(twin, 30)) == expected == list(it.islice(original, 30)), original


def test_a_tool_that_is_restored_at_every_step_does_not_grow():
    for iterator, untouched in zip(tools(), tools(), strict=True):
        for _ in range(14):
            iterator = copied(copied(iterator))
            assert next(iterator, None) == next(untouched, None), untouched
    for iterator in (it.pairwise(range(99)), it.chain.from_iterable(["ab"] * 50), it.product(range(99))):
        counts = []
        for _ in range(40):
            next(iterator := copied(copied(iterator)))
            counts.append(sum(len(group["numbers"]) for group in encode(iterator)[1]))
        assert max(counts[20:]) <= max(counts[:20])


def test_a_cycle_in_its_first_round_sees_its_list_grow():
    route = [1, 2]
    next(patrol := it.cycle(route))
    route, patrol = copied([route, patrol])
    route.append(3)
    assert list(it.islice(patrol, 5)) == [2, 3, 1, 2, 3]


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="a cycle can no longer be copied")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_cycle_that_was_copied():
    deque(it.islice(patrol := it.cycle("abc"), 4), 0)
    assert "".join(it.islice(copied(copy.deepcopy(patrol)), 7)) == "bcabcab"


@pytest.mark.parametrize("used", [0, 1, 9])
def test_groups_that_are_restored_at_every_step(used):
    def play(through):
        log, groups = [], it.groupby("aAabccCd", str.lower)
        while (pair := next(groups := through(groups), None)) is not None:
            key, group = pair
            for _ in range(used):
                groups, group = through([groups, group])
                log.append((key, next(group, None)))
            log.append(key)
        return log

    assert play(copied) == play(lambda same: same)


def test_an_iterator_of_the_games_own_is_not_started_again():
    next(numbered := enumerate(game.Countdown()))
    assert list(copied(copied(numbered))) == [(1, 1), (2, 0)]


def test_a_far_position_costs_nothing_to_load():
    pool = entry(1, "tuple", range(1000))
    decode([[0], [entry(0, "itertool", ["product", 10**17, *[[1]] * 6]), pool]])
    with pytest.raises(Damaged):
        decode([[0], [entry(0, "itertool", ["combinations", 0, [1], 10**10]), pool]])


def test_loops_over_one_set_share_its_order():
    members = {f"member {number}" for number in range(500)}
    loops = [iter(members) for _ in range(100)]
    for taken, loop in enumerate(loops):
        deque(it.islice(loop, taken), 0)
    twins = copied(loops)
    for each in (loops, twins):
        assert json.dumps(encode(each)).count('"member 7"') == 2
    assert list(map(list, copied(twins))) == list(map(list, loops))


def test_a_loop_over_a_set_that_has_swapped_a_member():
    members = {1, 2, 3, 4}
    next(loop := iter(members))
    members.remove(4), members.add(0)
    assert list(copied(loop)) == list(loop)


def test_a_loop_over_a_set_in_format_1():
    assert list(decode([[0], [entry(0, "set-iterator", [[1], 3, 1]), entry(1, "set", state=[1, 2, 3])]])) == [
        3,
        1,
    ]


@pytest.mark.parametrize("start", [iter, reversed])
@pytest.mark.parametrize("taken", [0, 1, 3])
@pytest.mark.parametrize("change", [deque.rotate, deque.pop, deque.clear, lambda queue: queue.append(4), len])
def test_a_loop_whose_deque_has_changed(start, taken, change):
    def rest(loop):
        try:
            return list(loop)
        except RuntimeError as error:
            return str(error)

    loop = start(queue := deque([1, 2, 3], 3))
    deque(it.islice(loop, taken), 0)
    change(queue)
    assert rest(copied(copied(loop))) == rest(loop)
