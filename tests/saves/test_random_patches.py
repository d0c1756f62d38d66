"""Random leaves get random edits. Unless a restart is listed, no step is repeated or skipped."""

import copy
import itertools
import random
from collections import Counter

import attrs

from tests.sizes import quick_and_long

from .patches import Version

BLOCKS = ("for", "if", "finally", "with")
HELPER = """
async def act(log, step):
    log.append(step)
    await sleep(1)
"""


@attrs.define(eq=False)
class Line:
    """It keeps its number through every edit, and each step that it takes is logged under that."""

    kind: str
    number: int
    setting: int = 1
    body: list = attrs.Factory(list)


class Author:
    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count()

    def line(self, depth):
        kind = self.rng.choice(["step", "step", "wait", "wait", "act", "keep", *BLOCKS[: 4 * bool(depth)]])
        body = self.block(depth - 1, 3) if kind in BLOCKS else []
        return Line(kind, next(self.numbers), self.rng.choice([1, 1, 2]), body)

    def block(self, depth, most):
        return [self.line(depth) for _ in range(self.rng.randint(2, most))]

    def edit(self, program):
        """Changes it in place, and says whether every agent should be able to go on."""
        rng = self.rng
        blocks = [program, *(line.body for line in lines_of(program) if line.body)]
        block, other = rng.choice(blocks), rng.choice(blocks)
        line = block[at := rng.randrange(len(block))]
        match rng.choice(["setting", "log", "insert", "remove", "move", "move", "swap", "wrap", "unwrap"]):
            case "setting":
                line.setting += 2
                return line.kind != "for"
            case "log":
                block.insert(at, Line("log", next(self.numbers)))
                return True
            case "insert":
                block.insert(at, self.line(1))
            case "remove" if len(block) > 1:
                block.remove(line)
            case "move" if len(block) > 1 and not line.body:
                block.remove(line)
                other.insert(rng.randint(0, len(other)), line)
            case "swap":
                there = rng.randrange(len(block))
                block[at], block[there] = block[there], line
            case "wrap":
                block[at] = Line(rng.choice(BLOCKS), next(self.numbers), 1, [line])
            case "unwrap" if line.body:
                block[at : at + 1] = line.body
        return False


def lines_of(block):
    for line in block:
        yield line
        yield from lines_of(line.body)


def text_of(block, loops=""):
    for line in block:
        n, setting = line.number, line.setting
        step = f"(({n}, {loops}), {setting})"
        yield {
            "step": f"log.append({step})",
            "wait": f"await sleep({setting})",
            "act": f"await act(log, {step})",
            "keep": f"v{n} = {step}; await sleep(1); log.append(v{n})",
            "log": f"logging.debug('{n}')",
            "for": f"for i{n} in range({setting + 1}):",
            "if": f"if len(log) > -{setting}:",
            "finally": "try:",
            "with": f"with Noting(log, '{n}'):",
        }[line.kind]
        inner = f"{loops}({n}, i{n}), " if line.kind == "for" else loops
        yield from ("    " + text for text in text_of(line.body, inner))
        if line.kind == "finally":
            yield f"finally: log.append({step})"


def version_of(folder, program):
    source = "\n    ".join([HELPER + "async def leaf(log):", *text_of(program)]) + "\n"
    return Version(folder, source), source


def steps_in(log):
    return Counter(entry[0] for entry in log if type(entry) is tuple)


@quick_and_long("seeds", 12, 80)
def test_no_step_is_repeated_or_skipped_in_silence(tmp_path, seeds):
    outcomes = Counter()
    for seed in range(seeds):
        author = Author(rng := random.Random(seed))
        old = author.block(2, 5)
        before, old_source = version_of(tmp_path, old)
        files, old_log = before.saves([second + 0.5 for second in sorted(rng.sample(range(9), 5))])
        for count in (1, 1, 2):
            new = copy.deepcopy(old)
            is_harmless = [author.edit(new) for _ in range(count)] == [True]
            after, new_source = version_of(tmp_path, new)
            in_both = steps_in(old_log) & steps_in(after.saves([])[1])
            for number, data in enumerate(files):
                log, restarts = after.go_on(data)
                case = f"seed {seed}, save {number}: {restarts}\n{old_source}\n{new_source}"
                outcomes[bool(restarts)] += 1
                blocks = Counter(entry for entry in log if type(entry) is str)
                assert all(blocks["-" + name[1:]] == blocks["+" + name[1:]] for name in blocks), case
                if restarts:
                    assert not is_harmless, case
                else:
                    assert {step: steps_in(log)[step] for step in in_both} == in_both, case
    assert outcomes[False] > 2 * outcomes[True] > 0
