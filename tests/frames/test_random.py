"""Random coroutines, copied at every await, tell the story of an unbroken run."""

import random
import warnings

from tests.sizes import quick_and_long

from .harness import deep, module_from, run


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.serial = 0

    def label(self):
        self.serial += 1
        return self.serial

    def expression(self, depth=None):
        rng = self.rng
        depth = rng.choice([0, 1, 2]) if depth is None else depth
        if depth == 0 or rng.random() < 0.3:
            simple = ["a", "b", "2", f"say({self.label()})", f"(await helper({self.label()}))"]
            return rng.choice([*simple, *[f"(await Pause({self.label()}))"] * 3])
        forms = [
            *("({} + {})", "(-{})", "({} % 2 and {})", "({} % 2 or {} or {})", "({} if {} % 2 else {})"),
            *(
                "({} < {} <= {})",
                "say({}, {})",
                "[{}, 1, {}][{} % 3]",
                "(b := {})",
                "len(say(f'{{{}}}-{{{}}}'))",
            ),
            *(
                "say({{'x': {}, 'y': {}}})['x']",
                "box.get({}, {})",
                "max({}, {}, key=abs)",
                "len('abc'[{}:{}])",
            ),
            "sum([a + i for i in ({}, {})])",
        ]
        form = rng.choice(forms)
        parts = [self.expression(0 if "f'" in form or " for " in form else depth - 1) for _ in range(3)]
        if rng.random() < 0.01:
            form = "say(*[{}], {})"  # refused
        return form.format(*parts)

    def block(self, depth, in_loop):
        count = self.rng.choice([1, 1, 2])
        return ["    " + line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        rng, value = self.rng, self.expression
        if depth == 0 or rng.random() < 0.15:
            jumps = [f"return {value(1)}", "return -1", "return 'x'", "return", f"raise KeyError({value(0)})"]
            jump = rng.choice(jumps + ["break", "continue"] * 3 * in_loop)
            simple = [f"a = {value()}", f"a += {value()}", f"box[a % 2] -= {value()}"]
            simple += [f"say(a, b, box, sys.exception(), {value(0)})"] * 2
            return [rng.choice([*simple, jump, f"if {value(0)} % 2: {jump}"])]

        def block(loop=in_loop):
            return self.block(depth - 1, loop)

        def maybe(heading):
            return [heading, *block()] if rng.random() < 0.4 else []

        def manager():
            return f"Manager({value(0)}, {rng.random() < 0.3})" + rng.choice(["", " as b"])

        match rng.choice(
            ["if", "for", "while", "with", "async with", "except", "finally", "finally", "match"]
        ):
            case "if":
                return [f"if {value(1)} % 2:", *block(), *maybe("else:")]
            case "for":
                headings = ["for b in Count(2):", "async for b in Count(2):", f"for a in [1, {value(0)}]:"]
                return [rng.choice(headings), *block(True), *maybe("else:")]
            case "while":
                n = f"n{self.label()}"
                test = f"({n} := {n} + 1) < 3" + rng.choice(["", f" and {value(0)} % 5"])
                return [f"{n} = 0", f"while {test}:", *block(True), *maybe("else:")]
            case "except":
                handler = rng.choice(["except KeyError as error:", "except LookupError:"])
                again = ["    raise"] * (rng.random() < 0.3)
                body = block() + ["    raise KeyError(a)"] * (rng.random() < 0.5)
                return ["try:", *body, handler, *block(), *again, *maybe("else:"), *maybe("finally:")]
            case "finally":
                return ["try:", *block(), "finally:", *block()]
            case "match":
                cases = ["case 0:", *block(), "case 1 if b:", *block(), *maybe("case _:")]
                return [f"match {value(1)} % 3:", *("    " + line for line in cases)]
            case keyword:
                return [f"{keyword} {', '.join(manager() for _ in range(rng.randint(1, 2)))}:", *block()]

    def function(self):
        body = [*self.block(3, False), *self.block(1, False), "    return a, b, box"]
        return "\n".join(["import sys", "async def leaf():", "    a, b, box = 0, 1, {0: 0, 1: 0}", *body, ""])


def check(seeds):
    awaits, refusals = 0, []
    for seed in seeds:
        rng = random.Random(seed)
        source = Writer(rng).function()
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # for jumps in a `finally`
            leaf = module_from(source).leaf
        for share in (0, 0.15, 0.3):
            errors = [KeyError, IndexError, ZeroDivisionError]
            throws = {step: rng.choice(errors) for step in range(60) if rng.random() < share}
            expected = run(leaf, throws=throws)
            assert run(leaf, takeover=deep, throws=throws, refusals=refusals) == expected, (seed, source)
            # A twin that runs on for a while, or the original, is at other copies of the awaits.
            skips = {step for step in range(60) if rng.random() < 0.7}
            assert run(leaf, takeover=deep, throws=throws, skips=skips, refusals=refusals) == expected, seed
            awaits += 2 * sum(line.startswith("('at'") for line in expected)
    return awaits, refusals


@quick_and_long("functions", 15, 60)
def test_a_copy_at_every_await_tells_the_same_story(functions):
    awaits, refusals = check(range(functions))
    assert awaits > 5 * functions
    assert len(refusals) < awaits * 0.03
    assert all("middle of a statement" in reason for reason in refusals)
