"""A loaded tree survives pickle and copy, whatever it is made of."""

import copy
import enum
import pickle
from typing import Annotated, NamedTuple

import pytest

from sapwood import Cooldown, Node, Scheduler, Sequence, Wait, now
from sapwood.xml import Input, Output, Registry, blackboard, loads

from .support import document, tree


class Gait(enum.Enum):
    WALK = 1
    RUN = 2


class Point(NamedTuple):
    x: int
    y: int


def measure(log, path: list[Point], gait: Gait, word: Annotated[str, str.upper], length: Output[int]):
    log.append((path, gait, word))
    length.set(len(path))


def tell(log, what, size: int | bool = 0):
    log.append((what, size, now()))


def is_long(log, length: int) -> bool:
    return length > 1


def twice(child: Node, unused: Input[Gait] = "{gait}") -> Node:
    return Sequence(child, child)


BODY = """<Sequence name="top">
    <Script code="gait := RUN; pause := 2; msec := 500; code := '007'"/>
    <measure path='json:["1;2", "3;4"]' gait="{gait}" word="go" length="{n}"/>
    <ReactiveSequence><is_long length="{n}"/><Sleep msec="{msec}"/></ReactiveSequence>
    <Cooldown seconds="{pause}"><SubTree ID="Inner" said="{code}" _post="n += 1"/></Cooldown>
    <twice name="again"><Rest name="breathe"/></twice>
    <LoopInt queue="1;2" value="{i}"><tell what="item" size="{i}" _while="n == 3"/></LoopInt>
    <Unknown out="{guess}"><AlwaysSuccess/></Unknown>
    <SetBlackboard output_key="copy" value="{guess}"/>
</Sequence>"""


def loaded(body):
    registry = Registry()
    registry.action(measure)
    registry.action(tell)
    registry.condition(is_long)
    registry.node(twice)
    registry.node(Cooldown)
    registry.node(loads(document('<Sleep msec="1000"/>')), name="Rest")
    registry.enum(Gait)
    return loads(document(body, tree("Inner", '<tell what="{said}"/>')), registry, stub=True)


def played(root, **entries):
    with Scheduler() as world:
        agent = world.spawn(root, [])
        blackboard(agent).update(entries)
        world.step(10)
        return agent.status.name, agent.subject, dict(blackboard(agent))


def through_pickle(root):
    return pickle.loads(pickle.dumps(root))


@pytest.mark.parametrize("duplicate", [through_pickle, copy.deepcopy, copy.copy])
def test_a_duplicate_looks_and_plays_the_same(duplicate):
    original = loaded(BODY)
    status, log, entries = played(original)
    assert (status, log[1:]) == ("SUCCESS", [("007", 0, 0.5), ("item", 1, 2.5), ("item", 2, 2.5)])
    twin = duplicate(duplicate(original))
    assert type(twin) is type(original) and str(twin) == str(original)
    assert played(twin) == (status, log, entries)


@pytest.mark.parametrize(
    "body", ['<tell what="{x}"/>', '<Cooldown seconds="{x}"><tell what="{x}"/></Cooldown>']
)
def test_the_root_may_be_a_registered_type(body):
    assert played(through_pickle(loaded(body)), x=3)[1] == [(3, 0, 0)]


def test_a_loaded_node_pickles_inside_a_python_tree():
    inner = loaded('<Script code="x += 1"/>')
    assert played(through_pickle(Sequence(inner, Wait(1), inner)), x=0)[2] == {"x": 2}
