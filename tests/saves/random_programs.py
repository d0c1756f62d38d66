"""Draws small programs, each with an edited version that behaves the same, and plays them in this process.

    python -m tests.saves.random_programs save FOLDER COUNT    # prints the story of each unbroken run
    python -m tests.saves.random_programs restore FOLDER COUNT # prints that of each restored one

Each line of a program is a pair: what the first version has, and what the edited one has.
"""

import importlib
import json
import random
import sys
from pathlib import Path

from sapwood import Scheduler
from sapwood.saves import restore, save

END = 24
HEAD = """import collections, contextlib, functools, itertools, logging
from dataclasses import dataclass, field
from sapwood import *
from sapwood.saves import Catalog

@dataclass(eq=False)
class Item:
    name: str
    wear: int = 0
    parts: list = field(default_factory=list)

class Hero:
    def __init__(self):
        self.log, self.bag = [], []

    def note(self, *values):
        self.log.append([now(), *values])

def named(items, name):
    return next(item for item in items if item.name == name)
"""


class Drawing:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_edited = seed % 3 > 0
        self.is_late = seed % 5 == 4
        self.lines = []
        self.items, self.counters, self.signals, self.mailboxes = [], [], [], []  # expressions
        self.number = 0

    def add(self, line, edited=None, chance=0.4):
        is_changed = self.random.random() < chance and self.is_edited and edited is not None
        self.lines.append((line, edited if is_changed else line))

    def name(self, stem):
        self.number += 1
        return f"{stem}{self.number}"

    def place(self, value, into):
        """Puts a value somewhere in the program, and notes the expression that reaches it."""
        name = self.name("G")
        match self.random.randrange(6):
            case 0:
                self.add(f"{name} = {value}")
                into.append(name)
            case 1:
                self.add(
                    f"{name} = {{'a': 1, 'b': {value}}}", f"{name} = {{'new': [], 'b': {value}, 'a': 1}}"
                )
                into.append(f"{name}['b']")
            case 2:
                self.add(f"{name} = {{(1, 'x'): [({value},)]}}")
                into.append(f"{name}[1, 'x'][0][0]")
            case 3:
                self.add(f"class {name}:\n    held = {value}")
                into.append(f"{name}.held")
            case 4:
                self.add(f"{name} = (lambda held: lambda: held)({value})")
                into.append(f"{name}()")
            case 5:
                self.add(f"def {name}(held={value}):\n    return held")
                into.append(f"{name}()")

    def declare(self):
        for _ in range(self.random.randint(1, 3)):
            self.place(f"Item({self.name('item')!r})", self.items)
        table, names = self.name("TABLE"), [self.name("item") for _ in range(3)]
        rows = [f"Item({name!r})" for name in names]
        self.add(f"{table} = [{', '.join(rows)}]", f"{table} = [Item('new'), {', '.join(reversed(rows))}]")
        self.items += [f"named({table}, {name!r})" for name in names]
        self.place("Signal()", self.signals)
        self.place("Mailbox()", self.mailboxes)
        self.place("itertools.count(1)", iterators := [])
        serial, closure = self.name("serial"), self.name("tally")
        self.add(
            f"{serial} = 0\ndef next_{serial}():\n    global {serial}\n    {serial} += 1\n    return {serial}"
        )
        self.add(
            f"def make_{closure}(n=0):\n    def step():\n        nonlocal n\n"
            "        n += 2\n        return n\n"
            f"    return step\n{closure} = make_{closure}()"
        )
        self.counters += [f"next({iterators[0]})", f"next_{serial}()", f"{closure}()"]

    def statement(self):
        choice = self.random.choice
        item, other = choice(self.items), choice(self.items)
        signal, mailbox = self.signals[0], self.mailboxes[0]
        return choice(
            [
                f"hero.bag.append({item})",
                f"held = {item}",
                "held.wear += 1",
                f"{item}.wear += 1",
                f"{item}.parts.append({choice([other, 'held', 'hero'])})",
                f"hero.note(held is {item}, held.wear, {other}.wear, [each is {other} for each in hero.bag])",
                f"hero.note([each is hero or each is {other} for each in {item}.parts])",
                f"hero.note({choice(self.counters)})",
                f"{signal}.fire({choice(self.counters)})",
                f"{signal}.subscribe(lambda value: hero.note('heard', value))",
                f"{signal}.subscribe(hero.note)",
                f"{mailbox}.put({item})",
                f"hero.note(len({mailbox}) and (await {mailbox}.get()) is {item})",
            ]
        )

    def leaf(self):
        name = self.name("leaf")
        self.add(f"async def {name}(hero):\n    held = {self.random.choice(self.items)}")
        header = self.random.choice([None, "for turn in range(2):", "with contextlib.nullcontext():", "try:"])
        indent = "    " * (1 + bool(header))
        if header:
            self.add(f"    {header}")
        for _ in range(self.random.randint(1, 2)):
            line = indent + self.statement()
            self.add(line, f"{line}\n{indent}logging.debug('edited')", 0.2)
            seconds = self.random.randint(1, 3)
            self.add(f"{indent}await sleep({seconds})", f"{indent}await sleep({seconds}.0)", 0.2)
            self.add(indent + self.statement())
        if header == "try:":
            self.add("    finally:\n        hero.note('finally', held.name)")
        return name

    def tree(self, depth):
        """Gives its text in both versions."""
        if depth == 0:
            leaf = self.leaf()
            pair = self.random.choice([(f"Action({leaf})",) * 2] * 3 + [("Wait(1)",) * 2])
        else:
            kind = self.random.choice(["Sequence", "Sequence", "Parallel"])
            children = [self.tree(self.random.randrange(depth)) for _ in range(self.random.randint(2, 3))]
            pair = tuple(f"{kind}({', '.join(each)})" for each in zip(*children, strict=True))
        edit = self.random.choice(["Timeout({}, 1000)", "{}", "{}", "{}", "name"]) if self.is_edited else "{}"
        return pair[0], f"{pair[1][:-1]}, name={self.name('node')!r})" if edit == "name" else edit.format(
            pair[1]
        )

    def sources(self):
        self.declare()
        first, edited = self.tree(2)
        self.lines.append((f"TREE = Repeater({first}, 3)", f"TREE = Repeater({edited}, 3)"))
        self.add("def make_catalog():\n    return Catalog({'tree': TREE}, modules=[__name__])")
        self.add(f"CATALOG = {None if self.is_late else 'make_catalog()'}")
        return [HEAD + "\n".join(version) + "\n" for version in zip(*self.lines, strict=True)]


def play(seed, folder, is_restored):
    drawing = Drawing(seed)
    (folder / f"program_{seed}.py").write_text(drawing.sources()[is_restored])
    importlib.invalidate_caches()
    game, file = importlib.import_module(f"program_{seed}"), folder.parent / f"{seed}.sav"
    with Scheduler(seed=seed) as world:
        if is_restored:
            report = restore(world, file, game.CATALOG or game.make_catalog())
        else:
            heroes = [game.Hero(), game.Hero()]
            for number, hero in enumerate(heroes):
                world.spawn(game.TREE, hero, delay=number / 2)
            world.step(drawing.random.randrange(40) / 4)
            report = save(world, file, game.CATALOG or game.make_catalog(), state=heroes)
        world.step(END - world.now)
        logs = json.loads(json.dumps([hero.log for hero in report.state]))
    return {"logs": logs, "listed": [*map(str, report.restarts), *report.lost_fields]}


if __name__ == "__main__":
    verb, folder, count = sys.argv[1], Path(sys.argv[2]) / sys.argv[1], int(sys.argv[3])
    folder.mkdir()
    sys.path.insert(0, str(folder))
    print(json.dumps([play(seed, folder, verb == "restore") for seed in range(count)]))
