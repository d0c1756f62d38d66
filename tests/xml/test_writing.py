"""Trees that were built in Python, written as XML and loaded again."""

import functools
import random
from xml.etree import ElementTree

import pytest

from sapwood import (
    Action,
    Condition,
    Cooldown,
    ForceFailure,
    ForceSuccess,
    Guard,
    Inverter,
    Parallel,
    Priority,
    Repeater,
    Retry,
    Scheduler,
    Selector,
    Sequence,
    Timeout,
    Wait,
    now,
    sleep,
)
from sapwood.xml import Registry, TreeFileError, dumps, loads

from .support import document


async def work(log, job: int = 0, seconds: float = 0.25):
    log.append((job, now()))
    await sleep(seconds)
    return (len(log) + job) % 3 > 0


def is_early(log):
    return len(log) < 6


def known_leaves():
    registry = Registry()
    registry.action(work, name="Work")
    registry.condition(is_early)
    registry.node(Cooldown)
    return registry


def random_tree(dice, depth):
    def child():
        return random_tree(dice, depth - 1)

    def children():
        return [child() for _ in range(dice.randint(0, 3))]

    def flag():
        return dice.random() < 0.5

    job = functools.partial(work, job=dice.randrange(99))
    leaves = [Action(job), Action(job, precondition=is_early), Condition(is_early), Wait(0.5)]
    parents = [
        lambda: Sequence(*children()),
        lambda: Selector(*children()),
        lambda: dice.choice([Inverter, ForceSuccess, ForceFailure])(child()),
        lambda: Repeater(child(), dice.randint(0, 3), stop_on_success=flag(), stop_on_failure=flag()),
        lambda: Retry(child(), dice.randint(0, 3)),
        lambda: Timeout(child(), 0.6),
        lambda: Cooldown(child(), 0.7),
    ]
    return dice.choice(parents)() if depth else dice.choice(leaves)


def play(tree):
    log = []
    with Scheduler() as world:
        agent = world.spawn(tree, log)
        world.step(100)
        return agent.status, log


def test_random_trees_play_the_same_after_a_round_trip():
    registry = known_leaves()
    for seed in range(200):
        tree = random_tree(random.Random(seed), 4)
        assert play(loads(dumps(tree, registry), registry)) == play(tree), f"seed {seed}"


@pytest.mark.parametrize("counts", [{}, {"min_success": 1}, {"min_success": 2}, {"min_failure": 1}])
def test_parallels_and_guards_make_the_round_trip(counts):
    jobs = [Repeater(Action(functools.partial(work, job=n, seconds=0.3 + n / 100)), 3) for n in range(3)]
    tree = Parallel(Guard(Wait(5), when=is_early), *jobs, **counts)
    assert play(loads(dumps(tree, known_leaves()), known_leaves())) == play(tree)


def test_the_file_holds_names_as_text_and_a_model_of_its_leaves():
    name = 'a "<b>" & é\n{c}'
    root = ElementTree.fromstring(dumps(Sequence(Action(work), Condition(is_early), name=name), main="Day"))
    assert root.attrib == {"BTCPP_format": "4", "main_tree_to_execute": "Day"}
    assert root.find("BehaviorTree/Sequence").get("name") == name
    model = [(entry.tag, entry.get("ID")) for entry in root.find("TreeNodesModel")]
    assert model == [("Condition", "is_early"), ("Action", "work")]


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (Action(lambda log: None), "its function has no name"),
        (Action(work, fail_on=OSError), "no fail_on"),
        (Action(functools.partial(work, job="x")), "no text is read back as job='x'"),
        (Wait(lambda log: 1), "its duration is a function"),
        (Wait(0.0005), "whole milliseconds"),
        (Wait(1e9), "from 0 to 4294967295"),
        (Wait(1, name="\0"), "XML cannot hold the character"),
        (Timeout(Wait(1), 0), "means no limit"),
        (Guard(Wait(1), when=is_early, every=1), "every="),
        (Priority(Wait(1)), "XML has no Priority"),
        (
            loads(document('<Sequence><Script code="a := 1"/><Sleep msec="1"/></Sequence>')),
            "loaded from a file",
        ),
    ],
)
def test_what_xml_cannot_say_is_explained(node, words):
    with pytest.raises(TreeFileError) as caught:
        dumps(Sequence(node))
    [problem] = caught.value.problems
    assert words in problem.message


def test_every_such_node_is_listed_with_its_path():
    with pytest.raises(TreeFileError) as caught:
        dumps(Selector(Wait(0.0001, name="first"), Inverter(Priority(name="second")), name="top"))
    paths = [problem.message.partition(":")[0] for problem in caught.value.problems]
    assert paths == ["cannot write top > first", "cannot write top > Inverter > second"]
