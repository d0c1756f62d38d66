"""The page's controls of time, and what is left of them afterwards."""

import json

import pytest

from sapwood import Repeater, Wait
from sapwood.inspector._control import Control
from sapwood.inspector._question import BadQuestion, Question
from tests.hosts import LIVE_HOSTS, on
from tests.inspector.hosts import HOSTS, open_game, until

on_each_host = on("stepped", "hand-off", "asyncio")


def do(control, action, **question):
    control.control(Question(json.dumps({"action": action, **question}).encode()))


@pytest.mark.parametrize("host", HOSTS)
def test_the_page_steps_and_sets_the_speed_until_the_block_ends(host):
    with open_game(host) as game:
        game.call(lambda: game.world.spawn(Repeater(Wait(1))))
        with game.inspected() as viewer:
            viewer.do("step", seconds=0)
            viewer.do("speed", speed=4)
            before = viewer.world()
            viewer.do("step", seconds=3)
            until(lambda: viewer.world()["wakeups"] >= before["wakeups"] + 3)
            until(lambda: viewer.world()["now"] == pytest.approx(before["now"] + 3, abs=0.0015))
            assert (game.world.paused, game.world.speed) == (True, 4)
        assert (game.world.paused, game.world.speed) == (False, 1)


@pytest.mark.parametrize(
    ("story", "paused"),
    [
        ("page.pause", False),
        ("program.pause", True),
        ("page.pause program.pause", True),
        ("page.pause program.resume program.pause", True),
        ("program.pause page.resume program.resume page.pause", False),
        ("program.pause page.pause", True),
        ("program.pause page.step", True),
        ("program.pause page.resume", False),
        ("program.pause page.resume page.pause", True),
        ("program.pause page.step program.resume page.pause", False),
        ("page.pause page.resume program.pause", True),
    ],
)
@on_each_host
async def test_leaving_undoes_only_the_pause_of_the_page(stage, story, paused):
    control = Control(stage.world)
    for who, action in (event.split(".") for event in story.split()):
        if who == "page":
            do(control, action, seconds=1)
        else:
            getattr(stage.world, action)()
    control.close()
    assert stage.world.paused == paused


@pytest.mark.parametrize("page_again", [False, True])
@on_each_host
async def test_leaving_goes_back_to_the_last_speed_of_the_program(stage, page_again):
    control = Control(stage.world)
    do(control, "speed", speed=10)
    stage.world.speed = 2
    if page_again:
        do(control, "speed", speed=0.5)
    control.close()
    assert stage.world.speed == 2


@on(*LIVE_HOSTS)
async def test_a_change_of_speed_does_not_cut_a_step_short(stage):
    stage.world.spawn(Repeater(Wait(1)))
    control = Control(stage.world)
    do(control, "step", seconds=30)
    do(control, "speed", speed=4)
    await stage.play(100)
    assert (stage.world.now, stage.world.paused, stage.world.speed) == (30, True, 4)


@pytest.mark.parametrize(
    ("question", "complaint"),
    [
        ({"action": "explode"}, "action must be"),
        ({"action": "speed", "speed": float("nan")}, "speed must be a number from"),
        ({"action": "step", "seconds": "1"}, "seconds must be"),
    ],
)
@on("stepped")
async def test_a_bad_order_changes_nothing(stage, question, complaint):
    with pytest.raises(BadQuestion, match=complaint):
        do(Control(stage.world), **question)
    assert (stage.world.paused, stage.world.speed) == (False, 1)
