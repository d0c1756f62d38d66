"""Each piece of syntax is continued exactly, or refused with a fix."""

import sys
import textwrap

import pytest

from sapwood._frames import Unresumable, read

from .harness import Pause, discard, module_from, read_chain, run, shared

# A body, and what is held at its first await.
BODIES = {
    "plain": ("x = 1\nsay(x)\ny = await Pause()\nreturn x, y", ()),
    "unbound": ("x = 1\ndel x\nawait Pause()\nreturn x", ()),
    "for": ("for i in Count(3):\n say(i)\n await Pause()\nelse:\n await Pause()", ("for",)),
    "for, break": ("for i in Count(3):\n if await Pause() > 1: break\nelse:\n say('no')", ("for",)),
    "for over an await": ("for i in range(await Pause()):\n await Pause()", ("value",)),
    "while": ("while await Pause() < say(4):\n if await Pause() == 2: continue\n say(0)\nelse: say(1)", ()),
    "elif": ("if say(0): pass\nelif say(1): await Pause()\nelse: say(2)", ()),
    "with": ("with Manager(1) as a, Manager(2):\n a = 5\n await Pause()\n say(a)", ("with", "with")),
    "with, second item": ("with Manager(1), Manager(await Pause()) as b: say(b)", ("with", "value")),
    "with that swallows": ("with Manager(1, True):\n await Pause()\n raise KeyError\nsay(1)", ("with",)),
    "async with": ("async with Manager(1) as a, Manager(2):\n say(a, await Pause())", ("async with",)),
    "async with, return": ("async with Manager(1): return [say(1)]", ("async with",)),
    "async with, error": ("async with Manager(1): raise KeyError(1)", ("async with",)),
    "async with, swallowed": ("async with Manager(1, True): raise KeyError\nsay(1)", ("async with",)),
    "async for": ("async for i in Count(2): say(i, await Pause())\nelse: say(0)", ("async for",)),
    "try, else": ("try: say(1)\nexcept KeyError: say(2)\nelse:\n await Pause()\n raise KeyError", ()),
    "except": ("try: raise KeyError(1)\nexcept KeyError:\n await Pause()\n raise", ("error",)),
    "except, name": ("try: 1/0\nexcept Exception as e:\n e = 1\n await Pause()\n say(e)\ne", ("error",)),
    "except in except": (
        "try: 1/0\nexcept Exception:\n try: [][0]\n except Exception: await Pause()\n raise",
        ("error", "error"),
    ),
    "try of except*": ("try:\n await Pause()\n raise KeyError\nexcept* KeyError: say(1)", ()),
    "finally": ("try: say(1)\nfinally: await Pause()\nsay(2)", ("exit",)),
    "finally, error": ("try: raise KeyError(1)\nfinally: await Pause()", ("exit",)),
    "finally, return": ("try: return await Pause()\nfinally:\n with Manager(1): await Pause()", ()),
    "finally, constants": ("try:\n if say(0): return 1\n return -2, 3\nfinally: await Pause()", ("exit",)),
    "finally, jumps": (
        "for i in Count(4):\n try:\n  if i == 1: continue\n  if i == 3: break\n"
        " finally: await Pause()\n say(i)",
        ("for", "exit"),
    ),
    "match": ("match await Pause():\n case 0: pass\n case n if say(n): say(n, await Pause())", ()),
    "assert": ("assert say(1) == await Pause()", ("value",)),
    "raise": ("raise KeyError(1) from IndexError(await Pause())", ("value", "value")),
    "walrus": ("if (x := await Pause()) > 0: say(x)", ()),
    "annotated": ("x: int\ny: int = await Pause()\nreturn y", ()),
    "augmented name": ("x = y = [0]\nx += [await Pause()]\nreturn y", ("value",)),
    "augmented attribute": ("m = Manager(1)\nsay(m).name += await Pause()\nreturn m", ("value",) * 2),
    "augmented item": ("d = [5]\nd[say(0)] *= 1 + await Pause()\nreturn d", ("value",) * 3),
    "boolean": ("return say(0) or await Pause() and await Pause()", ()),
    "conditional": ("return await Pause() if say(1) else await Pause()", ()),
    "comparison": ("return say(-1) < say(0) < await Pause() < await Pause()", ("value",)),
    "method": ("log = []\nlog.append(await Pause())\nreturn log", ("value",)),
    "methods": ("import math\nlog = []\nlog.append(math.floor(await Pause()))\nreturn log", ("value",) * 2),
    "keywords": ("return dict([], a=say(1), b=2, c=await Pause())", ("value",) * 3),
    "containers": ("return (say(1), [2, {3, await Pause()}])", ("value",)),
    "dicts": ("return {'a': say(1), 'b': await Pause()}, {say(1): 2, 3: await Pause()}", ("value",)),
    "subscript": ("return say('abcd')[await Pause() : 1 + await Pause()]", ("value",)),
    "f-string": ("return f'a{say(1)!r:>3}b{await Pause():02}c'", ("value",)),
    "comprehension's iterable": ("n = 2\nreturn [i * n for i in range(await Pause())]", ("value",)),
    "comprehension's closure": (
        "x = [any(j for j in [i] if i) for i in (0, 1)]\nawait Pause()\nreturn x",
        (),
    ),
    "closure": ("n = 0\ndef up():\n nonlocal n\n n += 1\nawait Pause()\nup()\nreturn n", ()),
    "unbound cell": ("get = lambda: n\nawait Pause()\nn = 1\nreturn get()", ()),
    "global": ("if say(1):\n global g\n g = 0\nawait Pause()\ng = 2\nreturn globals()['g']", ()),
    "nested names": (
        "await Pause()\nclass A:\n def f(self): pass\nreturn A.__qualname__, A.f.__qualname__",
        (),
    ),
}

MODULES = {
    "method": """
        class Base:
            async def step(self, n): return n + await Pause()
        class Child(Base):
            __secret = 7
            def __add(self, n): return n + 1
            async def step(self, __n):
                await Pause()
                return self.__add(await super().step(await Pause())), self.__secret, __n
        def leaf(): return Child().step(1)
    """,
    "self in a cell": """
        class Base:
            def name(self): return "base"
        class Child(Base):
            async def step(self):
                get = lambda: self
                await Pause()
                return super().name(), get() is self
        def leaf(): return Child().step()
    """,
    "decorated": """
        import functools
        def traced(function):
            @functools.wraps(function)
            async def wrapper(*args, **kwargs):
                return say(await function(*args, **kwargs))
            return wrapper
        @traced
        @traced
        async def leaf(a=1, /, *, b=2): return a, b, await Pause()
    """,
    "nonlocal parameter": """
        async def leaf(n=1):
            def up():
                nonlocal n
                n += 1
            await Pause()
            up()
            return n
    """,
    "free variables": """
        def leaf():
            n = 0
            async def inner():
                nonlocal n
                n += await Pause()
                n += await Pause()
                return get()
            get = lambda: n
            return inner()
    """,
    "lazy annotations": """
        from __future__ import annotations
        async def leaf():
            await Pause()
            def f(x: Missing): pass
            return f.__annotations__
    """,
    "recursion": """
        async def leaf(n=2):
            await Pause()
            return n and 1 + await leaf(n - 1)
    """,
}

REFUSED = {
    "star": ("say(*[1], await Pause())", "line of its own"),
    "double star": ("dict(**{}, a=await Pause())", "line of its own"),
    "target": ("d = {}\nd[await Pause()] = 1", "line of its own"),
    "slice": ("d = []\nd[:] += [await Pause()]", "line of its own"),
    "percent": ("'x%s' % (await Pause(),)", "line of its own"),
    "format": ("f'{1:{await Pause()}}'", "line of its own"),
    "long list": (f"[{'say(1), ' * 31} await Pause()]", "line of its own"),
    "guard": ("match 1:\n case 1 if await Pause(): pass", "line of its own"),
    "assert's message": ("assert say(0), await Pause()", "line of its own"),
    "exception's type": ("try: 1/0\nexcept await Pause(): pass", "line of its own"),
    "comprehension": ("[await Pause() for i in [1]]", "comprehension"),
    "async comprehension": ("[i async for i in Count(1)]", "comprehension"),
    "generator": ("any(i for i in await Pause())", "comprehension"),
    "except*": ("try: 1/0\nexcept* Exception: await Pause()", r"except\*"),
    "locals": ("await Pause()\nlocals()", "locals"),
    "static exit": (
        "class M:\n def __enter__(self): pass\n @staticmethod\n def __exit__(*_): pass\n"
        "with M(): await Pause()",
        "ordinary method|line of its own",
    ),
}


def leaf_with(body):
    return module_from("async def leaf():\n" + textwrap.indent(body, " ")).leaf


def started(function):
    coroutine = function()
    coroutine.send(None)
    return coroutine


@pytest.mark.parametrize(("body", "holds"), BODIES.values(), ids=BODIES)
def test_statement(body, holds):
    leaf = leaf_with(body)
    expected = run(leaf)
    assert run(leaf, takeover=shared) == expected
    assert run(leaf, takeover=shared, skips={1, 3}) == expected
    coroutine = started(leaf)
    assert read(coroutine)[0].holds == holds
    discard(coroutine)


@pytest.mark.parametrize("source", MODULES.values(), ids=MODULES)
def test_function(source):
    leaf = module_from(source).leaf
    assert run(leaf, takeover=shared) == run(leaf)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="new syntax")
def test_generic_function():
    leaf = module_from("async def leaf[T](x: T = 1): return await Pause(), T.__name__").leaf
    assert run(leaf, takeover=shared) == run(leaf)


@pytest.mark.parametrize(("body", "fix"), REFUSED.values(), ids=REFUSED)
def test_refusal(body, fix):
    coroutine = started(leaf_with(body))
    with pytest.raises(Unresumable, match=rf"leaf \(<frames \d+>:\d+\) .*({fix})"):
        read_chain(coroutine)
    discard(coroutine)


@pytest.mark.parametrize(
    ("body", "cleans_up"),
    [
        ("with Manager(1): await Pause()", False),
        ("try: await Pause()\nexcept (KeyError, Exception): pass", False),
        ("try: 1/0\nexcept BaseException: await Pause()", False),
        ("try: pass\nfinally: pass\nawait Pause()", False),
        ("try: await Pause()\nexcept: raise", True),
        ("try: await Pause()\nexcept (KeyError, GeneratorExit): raise", True),
        ("import asyncio\ntry: await Pause()\nexcept asyncio.CancelledError: raise", True),
        ("try: await Pause()\nfinally: pass", True),
        ("try: 1/0\nexcept Exception: await Pause()\nfinally: pass", True),
        ("try: pass\nfinally: await Pause()", True),
    ],
)
def test_cleans_up(body, cleans_up):
    coroutine = started(leaf_with(body))
    assert read(coroutine)[0].cleans_up is cleans_up
    discard(coroutine)


def test_a_function_whose_asserts_pytest_rewrote():
    async def leaf():
        for i in range(2):
            assert i < 2 and str(i)
            assert await Pause() > 0
        return i

    assert run(leaf, takeover=shared) == run(leaf)
    assert read(started(leaf))[2] == {"i": 0}
