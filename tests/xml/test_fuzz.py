"""Damaged files and scripts give the package's own errors and no others."""

import contextlib
import os
import random
from pathlib import Path
from xml.sax.saxutils import quoteattr

from sapwood import Scheduler
from sapwood.xml import TreeFileError, TreeRunError, blackboard, check, loads
from tests.sizes import quick_and_long

from .random_trees import LOOPS, SEQUENTIAL, TICKING, TreeMaker
from .support import Subject, document, standard_registry, write
from .test_nodes import STORIES

ROUNDS = int(os.environ.get("SAPWOOD_FUZZ_ROUNDS", "2000"))
EXAMPLE = Path(__file__).parents[2] / "examples" / "xml_monster" / "monster.xml"

MARKUP = [
    *(
        b"<",
        b">",
        b"/>",
        b"</",
        b'"',
        b"'",
        b"&",
        b"&#0;",
        b"&#xD800;",
        b"&x;",
        b"<!--",
        b"-->",
        b"<![CDATA[",
    ),
    *(b"]]>", b"<?", b"?>", b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"\r", b"{", b"}", b"=", b" xmlns:a=''"),
    *(b"<!DOCTYPE a>", b"<?xml version='1.0' encoding='utf-32'?>", b"<include path=''/>", b"<include/>"),
    *(
        b"<SubTree ID='Main'/>",
        b"<SubTree/>",
        b"<Action ID='SubTree'/>",
        b"<TreeNodesModel/>",
        b" _while='a'",
    ),
    *(b" ID=''", b" name=''", b" _autoremap='x'", b" __shared_blackboard='1'", b"<BehaviorTree/>"),
]
VALUES = [
    "",
    " ",
    "{}",
    "{=}",
    "=",
    "{@}",
    "{@a}",
    "{a}",
    "{s}",
    "{big}",
    "{o}",
    "${a}",
    "-1",
    "0",
    "1e999",
    "nan",
]
VALUES += [
    "9" * 30,
    "json:[[]]",
    "json:[1e999]",
    "json:",
    ";",
    "RUNNING",
    "SKIPPED",
    "٣",
    "a := a .. 1",
    "true",
]
OPERANDS = [
    "a",
    "s",
    "big",
    "o",
    "gone",
    "@a",
    "0",
    "1",
    "2.5",
    "1e999",
    "0x7fffffffffffffff",
    "'x'",
    "'1'",
    "true",
]
OPERATORS = [*"+-*/&|^<>=;?:", "..", "&&", "||", "==", "!=", ":=", "+=", "/=", "- ~", "+ !"]
NOISE = [*"()'\"@.[{%é²\\", "1.", "0x", "1e", ""]


def damage(data, dice):
    for _ in range(dice.randint(1, 3)):
        start = dice.randrange(len(data) + 1)
        end = start + dice.choice([0, 0, 1, 20])
        filler = dice.choice([b"", dice.randbytes(1), data[dice.randint(0, start) : start], *MARKUP])
        data = data[:start] + filler + data[end:]
    return data


def change_values(data, dice):
    pieces = data.split(b'"')
    for _ in range(2):
        pieces[dice.randrange(1, len(pieces), 2)] = dice.choice(VALUES).encode()
    return b'"'.join(pieces)


def outcome(text):
    """Load and run a file. Any error but the two of the package escapes."""
    try:
        tree = loads(text, standard_registry(), stub=True)
    except TreeFileError as error:
        assert error.problems and all(str(problem).isprintable() for problem in error.problems)
        return "refused"
    with contextlib.suppress(TreeRunError), Scheduler() as world:
        agent = world.spawn(tree, Subject())
        blackboard(agent).update(a=1, s="text", big=10**400, o=[None])
        world.step(0.1)
        return "ran"
    return "stopped"


@quick_and_long("rounds", 300, ROUNDS)
def test_damaged_files(tmp_path, rounds):
    samples = [EXAMPLE.read_text("utf-8"), *(document(body) for body, _ in STORIES)]
    samples += [TreeMaker(seed, SEQUENTIAL + TICKING + LOOPS, feedback=True).file() for seed in range(20)]
    outcomes = set()
    for seed in range(rounds):
        dice = random.Random(seed)
        data = dice.choice([damage, change_values])(dice.choice(samples).encode(), dice)
        outcomes.add(result := outcome(data))
        if seed % 10 == 0 and not check(write(tmp_path, data), standard_registry()).problems:
            assert result != "refused" or b'main_tree_to_execute="Main' not in data, data
    assert outcomes == {"refused", "stopped", "ran"}


@quick_and_long("rounds", 300, ROUNDS)
def test_random_scripts(rounds):
    outcomes = set()
    for seed in range(rounds):
        dice = random.Random(seed)
        tokens = [dice.choice(OPERATORS if n % 2 else OPERANDS) for n in range(dice.choice([1, 3, 3, 5, 7]))]
        if dice.random() < 0.3:
            tokens.insert(dice.randint(0, len(tokens)), dice.choice(NOISE))
        outcomes.add(outcome(document(f"<ScriptCondition code={quoteattr(' '.join(tokens))}/>")))
    assert outcomes == {"refused", "stopped", "ran"}
