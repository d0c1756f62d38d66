"""A variable that is said not to be read again can be left out."""

import random
import warnings

import pytest

from sapwood._frames import live_at, point_of, read
from tests.sizes import quick_and_long

from .harness import deep, discard, module_from, run
from .test_random import Writer


@pytest.mark.parametrize(
    ("body", "is_live"),
    [
        ("say(x); await Pause()", False),
        ("await Pause(x)", False),
        ("say(await Pause(), x)", True),
        ("await Pause(); x = 2; say(x)", False),
        ("await Pause(); x += 2", True),
        ("await Pause(); del x", True),
        ("await Pause(); say(lambda: x)", True),
        ("await Pause(); say(lambda x: x, [x for x in ()])", False),
        ("await Pause(); say(eval('x'))", True),
        ("await Pause(); say(0 and (x := 2)); say(x)", True),
        ("await Pause(); return\nsay(x)", False),
        ("while True:\n say(x); await Pause()", True),
        ("while True:\n x = 2; say(x); await Pause()", False),
        ("for _ in 'a':\n await Pause()\nelse: say(x)", True),
        ("await Pause()\nfor x in (): pass\nsay(x)", True),
        ("try: x = await Pause()\nexcept KeyError: say(x)", True),
        ("try: await Pause(); x = 2\nfinally: say(x)", True),
        ("try: await Pause(); x = 2\nfinally: say(1)\nsay(x)", False),
        ("with Manager(1): await Pause(); x = 2\nsay(x)", True),
    ],
)
def test_whether_a_variable_is_read_again(body, is_live):
    coroutine = module_from("async def leaf(x):\n " + body.replace("\n", "\n ")).leaf(1)
    coroutine.send(None)
    assert ("x" in live_at(read(coroutine)[0])) == is_live
    discard(coroutine)


@quick_and_long("seeds", 8, 60)
def test_random_coroutines_need_only_their_live_variables(seeds):
    dropped = []

    def without_the_dead(state):
        frames, awaited = deep(state)
        for function, number, fingerprint, variables, _ in frames:
            for name in variables.keys() - live_at(point_of(function, number, fingerprint)):
                dropped.append(variables.pop(name))
        return frames, awaited

    for seed in range(seeds):
        rng = random.Random(seed)
        source = (
            Writer(rng).function().replace("say(a, b, box, ", "say(").replace("return a, b, box", "return")
        )
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            leaf = module_from(source).leaf
        throws = {step: rng.choice([KeyError, IndexError]) for step in range(60) if rng.random() < 0.2}
        assert run(leaf, takeover=without_the_dead, throws=throws, refusals=[]) == run(leaf, throws=throws), (
            source
        )
    assert len(dropped) > seeds
