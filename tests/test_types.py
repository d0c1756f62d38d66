"""mypy and pyright both keep the type of a tree's subject."""

import os
import re
import subprocess
import sys

import pytest

from tests.sizes import long

PROGRAM = """\
from sapwood import *
from sapwood.saves import Catalog

class Cat: ...
class Dog: ...

def purr(cat: Cat) -> None: ...
def is_hungry(cat: Cat) -> bool: return True
def bark(dog: Dog) -> None: ...

world, rest = Scheduler(), Wait(1)
first = Sequence(Action(purr), Wait(1))
last = Selector(Wait(1), Action(purr))
deep = Repeater(Priority(Guard(Action(purr), when=is_hungry), Race(rest, Timeout(rest, 1))))
tidy = Ensure(Action(purr), rest)
drawn = Probability((1, Action(purr)), (2, rest))
machine = StateMachine(State("a", Transition("b", after=1), tree=Action(purr)), State("b"))
guarded = Guard(Wait(1), when=is_hungry)
served = Service(rest, purr, every=1)
entered = StateMachine(State("a", tree=rest, enter=purr))
loose = Repeater(Guard(Service(rest, lambda cat: cat.lives, every=1), when=lambda cat: cat.lives))
nested = Priority(Guard(Service(Action(purr), purr, every=1), when=is_hungry), Reserve(first, Slots(1)))
timed = Timeout(Cooldown(Action(lambda cat: purr(cat)), 1), lambda cat: cat.lives)
untyped = Sequence(rest, Action(lambda cat: purr(cat)), Condition(lambda cat: cat.lives))

world.spawn(first, Cat())
world.spawn(untyped, Cat())
world.spawn(first, Dog())  # wrong
world.spawn(last, Dog())  # wrong
world.spawn(deep, Dog())  # wrong
world.spawn(tidy, Dog())  # wrong
world.spawn(drawn, Dog())  # wrong
world.spawn(machine, Dog())  # wrong
world.spawn(guarded, Cat())
world.spawn(loose, Cat())
world.spawn(nested, Cat())
world.spawn(nested, Dog())  # wrong
world.spawn(guarded, Dog())  # wrong
world.spawn(served, Dog())  # wrong
world.spawn(entered, Dog())  # wrong
Guard(Action(bark), when=is_hungry)  # wrong

trees = {"cat": first, "dog": Action(bark)}
Catalog(trees)
"""


@pytest.mark.parametrize(
    "command",
    [long(["mypy", "--strict"], id="mypy"), long(["pyright", "--pythonpath", sys.executable], id="pyright")],
)
def test_a_node_for_any_subject_does_not_hide_its_siblings_subject(tmp_path, command):
    (tmp_path / "typed.py").write_text(PROGRAM)
    result = subprocess.run(
        [sys.executable, "-m", *command, "typed.py"],
        cwd=tmp_path,
        env=os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},  # or it asks PyPI for a newer release
        capture_output=True,
        text=True,
    )
    flagged = {int(line) for line in re.findall(r"typed\.py:(\d+):(?:\d+ -)? error:", result.stdout)}
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert flagged == wrong, result.stdout + result.stderr
