import gc
import weakref

import attrs
import pytest
import trio

from sapwood import Action, Sequence, Signal, WaitForSignal, WaitUntil, changed, watched
from sapwood.testing import scripted
from tests.hosts import Npc, everywhere, is_a, under_trio


@attrs.define
class Body:
    hp: int = watched(10, converter=int, validator=attrs.validators.ge(0))
    bag: list = watched(factory=list)


def test_a_watched_field_keeps_its_converter_and_validator():
    body, seen = Body(), []
    changed(body, "hp").subscribe(lambda value: seen.append((value, body.hp)))
    body.hp = "7"
    body.hp = 7
    with pytest.raises(ValueError, match="hp"):
        body.hp = -1
    assert (seen, body.hp, hasattr(body, "__dict__")) == ([(7, 7)], 7, False)


def test_assigning_a_mutable_value_again_announces_it():
    body, seen = Body(), []
    stop = changed(body, "bag").subscribe(seen.append)
    body.bag += ["key"]
    stop()
    body.bag = []
    assert seen == [["key"]]


def test_watching_keeps_no_object_alive():
    body = Body()
    signal, gone = weakref.ref(changed(body, "hp")), weakref.ref(body)
    del body
    gc.collect()
    assert (gone(), signal()) == (None, None)


def test_a_plain_class_cannot_be_watched():
    with pytest.raises(TypeError, match=r"@attrs.define.*sapwood.watched\(\).*every="):
        changed(object(), "hp")


def test_a_broken_subscriber_costs_the_others_nothing():
    signal, seen = Signal(), []
    signal.subscribe(lambda _: 1 / 0)
    signal.subscribe(seen.append)
    with pytest.raises(ZeroDivisionError):
        signal.fire(1)
    assert seen == [1]


@everywhere
async def test_a_write_runs_no_tree_code_until_the_writer_waits(stage):
    npc = Npc()
    stage.spawn(Sequence(WaitUntil(is_a, watch="a"), scripted("Reader")), npc)
    stage.spawn(Sequence(Action(lambda npc: setattr(npc, "a", True)), scripted("Writer", 1)), npc)
    await stage.play(0)
    assert stage.log == "+Writer@0 +Reader@0 =Reader@0"


@under_trio
async def test_agents_and_trio_tasks_signal_each_other(stage):
    question, answer = Signal(), Signal()
    stage.spawn(WaitForSignal(question, receive=lambda _, number: answer.fire(number * 2)))
    await trio.sleep(1)
    question.fire(21)
    assert (await answer.wait(), stage.world.now) == (42, 1)
