"""Generators, replaced by a twin at every yield, tell the story of an unbroken run."""

import contextlib
import itertools
import random
import re
import warnings

import pytest

from sapwood._frames import (
    Call,
    Unresumable,
    call_again,
    ended_generator,
    point_of,
    prime,
    read_generator,
    resume,
)
from tests.sizes import quick_and_long

from .harness import deep, module_from, say, shared, story
from .test_random import Writer


def twin_of(generator, takeover):
    state = read_generator(generator)
    if isinstance(state, Call):
        return call_again(takeover(state))
    point, function, variables, held = state
    told = len(story)
    twin = resume(
        function, point_of(function, point.number, point.fingerprint), *takeover((variables, held)), None
    )
    prime(twin)
    assert len(story) == told
    return twin


def play(generator, takeover=None, throws=(), skips=(), refusals=None):
    story.clear()
    replaced = []  # dropping one now would run its cleanups
    try:
        for step in itertools.count():
            if takeover and step not in skips:
                replaced.append(generator)
                try:
                    generator = twin_of(generator, takeover)
                except Unresumable as reason:
                    if refusals is None:
                        raise
                    refusals.append(str(reason))
            say("gave", generator.throw(KeyError(step)) if step in throws else generator.send(step or None))
    except StopIteration as end:
        say("returned", end.value)
    except (LookupError, ArithmeticError, NameError, AttributeError) as error:
        say("raised", error, error.__context__)
    told = list(story)
    for each in replaced:
        while each.gi_frame is not None:
            with contextlib.suppress(BaseException):
                each.throw(SystemExit())
    return told


def random_generator(rng):
    source = Writer(rng).function()
    while re.search(r" for i in |len\(say\(f'", source):  # no yield may be in either
        source = Writer(rng).function()
    source = re.sub(r"await \w+", "yield ", source).replace("async ", "") + "    yield\n"
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # for jumps in a `finally`
        return module_from(source).leaf, source


@quick_and_long("seeds", 25, 100)
def test_a_copy_at_every_yield_tells_the_same_story(seeds):
    yields, refusals = 0, []
    for seed in range(seeds):
        rng = random.Random(seed)
        function, source = random_generator(rng)
        for share in (0, 0.25):
            throws = {step for step in range(1, 60) if rng.random() < share}
            expected = play(function(), throws=throws)
            for skips in ((), {step for step in range(60) if rng.random() < 0.7}):
                assert play(function(), deep, throws, skips, refusals) == expected, (seed, source)
            yields += sum(line.startswith("('gave'") for line in expected)
    assert yields > 2 * seeds
    assert len(refusals) < yields * 0.1
    assert all("middle of a statement" in reason for reason in refusals)


SOURCE = """
    def inner():
        try:
            say("got", (yield 1))
            yield 2
        except KeyError:
            yield "caught"
        return "result"
    def delegating():
        say((yield from inner()), (yield from inner()))
    def over_a_list():
        yield 0
        yield from [1, 2, 3]
    def arguments(a, /, b, *c, d=4, **e):
        yield lambda: a
        yield a, b, c, d, e
    def expressions(rows):
        first = (say(x) * y for row in rows if row for x in row for y in [x + 1] if y)
        return first
    def walrus(items):
        last = None
        return (say(last, last := item) for item in items)
    def counting():
        return (x for x in Count(3))
"""


@pytest.mark.parametrize(
    ("call", "throws"),
    [
        ("delegating()", ()),
        ("delegating()", {2}),
        ("over_a_list()", {2}),
        ("expressions([[1, 2], (), b'ab', range(2)])", ()),
        ("walrus('abc')", ()),
        ("counting()", ()),
    ],
)
def test_delegation_and_generator_expressions(call, throws):
    names = vars(module_from(SOURCE))
    assert play(eval(call, names), shared, throws) == play(eval(call, names), None, throws)


def test_a_twin_goes_on_in_the_middle_of_yield_from():
    generator = module_from(SOURCE).over_a_list()
    assert [next(generator), next(generator)] == [0, 1]
    twin = twin_of(generator, deep)
    assert next(twin) == 2
    assert [list(each) for each in (twin_of(twin, deep), twin, generator)] == [[3], [3], [2, 3]]


@pytest.mark.parametrize("call", ["arguments(1, 2)", "arguments(1, 2, 3, 4, d=5, a=6)"])
def test_one_that_has_not_started_keeps_its_arguments(call):
    generator = eval(call, vars(module_from(SOURCE)))
    assert list(twin_of(generator, deep))[1] == list(generator)[1]


def test_one_that_has_ended():
    generator = module_from(SOURCE).inner()
    list(generator)
    assert read_generator(generator) is None
    assert read_generator(ended_generator(False)) is read_generator(ended_generator(True)) is None


def test_only_a_generator_function_is_called_again():
    module = module_from(SOURCE)
    expression = read_generator(module.counting()).function
    for call, reason in [
        (Call(module.counting, [], {}), "no longer a generator"),
        (Call(module.inner, [1], {}), "no longer takes"),
        (Call(expression, [5], {}), "has no iterator"),
    ]:
        with pytest.raises(Unresumable, match=reason):
            call_again(call)
