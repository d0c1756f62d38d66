"""What some versions of Python keep on the stack in their own way."""

import pytest

from sapwood._frames import read

from .harness import deep, discard, module_from, run, shared

LOOPS = """
    async def leaf():
        for x in {0}:
            with Manager("between"):
                for y in {0}:
                    say(x, y, await Pause())
"""


@pytest.mark.parametrize("sequence", ["[1, 1, 2]", "(1, 1, 2)", "'aé€'", "b'aab'", "list('ab') * 2"])
def test_a_loop_over_a_sequence_keeps_its_place(sequence):
    leaf = module_from(LOOPS.format(sequence)).leaf
    assert run(leaf, takeover=deep, skips=range(4)) == run(leaf)


def test_a_loop_is_read_beyond_the_end_of_a_list_that_has_shrunk():
    module = module_from("""
        async def leaf(items):
            for item in items:
                if item == 2:
                    items.clear()
                    await Pause()
    """)
    coroutine = module.leaf(items := [0, 1, 2])
    coroutine.send(None)
    (iterator,) = read(coroutine)[3]
    assert items == []
    items += "abcd"
    assert list(iterator) == ["d"]
    discard(coroutine)


@pytest.mark.parametrize("method", ["of_class", "static", "plain"])
def test_a_method_that_waits_for_its_argument(method):
    leaf = module_from(f"""
        class Base:
            @classmethod
            def of_class(cls, x): return cls.__name__, x
            @staticmethod
            def static(x): return x
            def plain(self, x=None): return x
        class Orc(Base): pass
        async def leaf():
            for owner in [Orc(), Orc] * 20:  # often enough for the interpreter to specialise the call
                say(owner.{method}(await Pause()))
    """).leaf
    assert run(leaf, takeover=shared, skips=range(2, 36)) == run(leaf)
