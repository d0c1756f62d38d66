"""The colony example, on game time and offscreen."""

import itertools
import re
import sys
from collections import Counter

import httpx
import pygame
import pytest
from click.testing import CliRunner

from examples import colony as game
from examples.colony import CATALOG, DAY, DUSK, HOUR, NAMES, found, give_order, main
from sapwood import Scheduler
from sapwood.saves import restore, save
from sapwood.testing import SavingStage
from tests.sizes import long

FRAME = 0.05


@pytest.fixture(autouse=True)
def offscreen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.fixture(params=[1, 2])
def world(request):
    with Scheduler(seed=request.param) as world:
        yield world


def frames(world, seconds):
    for _ in range(round(seconds / FRAME)):
        world.step(FRAME)
        yield world.now


def view(colony):
    people = [(agent.subject, len(agent.inbox)) for agent in colony.people]
    return (
        [(tuple(one.place), one.doing, one.hunger, one.fatigue, one.order, mail) for one, mail in people],
        [agent.name for agent in colony.shop.waiting],
        (dict(colony.stock), colony.orders, colony.night),
    )


def test_no_bed_or_bench_is_used_by_two(world):
    colony, most = found(world), Counter()
    for _ in frames(world, 2 * DAY):
        for doing, spots in (("sleep", colony.beds), ("tools", colony.benches)):
            users = [agent for agent in colony.people if agent.subject.doing == doing]
            for spot in spots:
                here = tuple(agent for agent in users if agent.subject.place == spot.place)
                assert here in ((), spot.room.holders) and len(here) <= 1
            most[doing] = max(most[doing], sum(bool(spot.room.holders) for spot in spots))
    assert most == {"sleep": len(colony.beds), "tools": len(colony.benches)}


def test_the_shop_serves_the_one_who_has_stood_in_line_longest(world):
    colony, since, customer, choices = found(world), {}, None, 0
    for time in frames(world, 2 * DAY):
        eating = [agent for agent in colony.people if agent.subject.doing in ("to eat", "eat")]
        assert len(eating) <= 1
        line = {agent: since.get(agent, time) for agent in colony.people if agent.subject.doing == "queue"}
        if eating and eating[0] is not customer:
            customer = eating[0]
            assert all(since.get(customer, time) <= joined for joined in line.values())
            choices += bool(line)
        since = line
    assert choices >= 5


def test_all_sleep_at_night_and_get_up_at_dawn(world):
    colony = found(world)
    for time in frames(world, 2 * DAY + HOUR):
        doing = {agent.subject.doing for agent in colony.people}
        if time % DAY > DUSK + 2 * HOUR:
            assert doing == {"sleep"}
        elif time > DAY and FRAME < time % DAY < HOUR:
            assert "sleep" not in doing


def test_every_order_is_obeyed_once_though_night_interrupts(world):
    colony = found(world)
    world.step(DUSK - 1)
    for _ in range(2 * len(NAMES)):
        give_order(colony)
    world.step(2 * HOUR)
    assert all(agent.subject.order and len(agent.inbox) for agent in colony.people)
    world.step(DAY + 3 * HOUR)
    assert not any(agent.subject.order or len(agent.inbox) for agent in colony.people)
    wood = len(range(0, colony.orders, 3))
    assert colony.orders == 2 * len(NAMES) + 6
    assert (colony.stock["wood"], colony.stock["fish"]) == (wood, colony.orders - wood)


def test_nobody_dithers(world):
    colony, story = found(world), []
    for time in frames(world, 3 * DAY):
        story.append((time, [agent.subject.doing.removeprefix("to ") for agent in colony.people]))
    naps = 0
    for number in range(len(NAMES)):
        spells = itertools.groupby(story, lambda moment, number=number: moment[1][number])
        starts = [(job, next(moments)[0]) for job, moments in spells]
        naps += sum(job == "sleep" and time % DAY < DUSK - 1 for job, time in starts)
        # To dither is to go back to a job within an hour of dropping it.
        for (job, _), (_, left), (again, back) in zip(starts, starts[1:], starts[2:], strict=False):
            assert job != again or back - left >= HOUR or back % DAY >= DUSK, (NAMES[number], job, left)
    assert naps


@pytest.mark.parametrize("time", [long(0), 13.35, long(DUSK + 1), long(DAY - FRAME)])
def test_a_loaded_game_has_the_future_of_an_unbroken_one(world, time, tmp_path):
    colony = found(world)
    list(frames(world, time))
    give_order(colony)
    assert save(world, tmp_path / "game", CATALOG, state=colony).restarts == ()
    with Scheduler() as loaded:
        report = restore(loaded, tmp_path / "game", CATALOG)
        assert report.restarts == ()
        for _ in zip(frames(world, DAY), frames(loaded, DAY), strict=True):
            assert view(report.state) == view(colony)


def test_the_game_can_be_saved_at_every_frame():
    state = []
    with SavingStage(CATALOG, Scheduler(seed=1, frame=1), state=state) as stage:
        state.append(colony := found(stage.world))
        stage.run(DAY + HOUR)
        assert all(colony.stock.values())


def play(monkeypatch, keys, *arguments):
    """Runs the main loop, presses keys after the frames given, and gives what each frame showed."""
    shown, draw = [], game.draw

    def draw_and_press(screen, font, colony, time, news):
        shown.append((time, view(colony), news))
        if key := keys.get(len(shown)):
            draw(screen, font, colony, time, news)
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))

    with monkeypatch.context() as patch:
        patch.setattr(game, "draw", draw_and_press)
        assert CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    return shown


def test_the_keys_give_an_order_save_and_load(monkeypatch, tmp_path):
    keys = {10: pygame.K_o, 40: pygame.K_s, 240: pygame.K_l}
    shown = play(monkeypatch, keys, "--seed", 1, "--frames", 440, "--save", tmp_path / "game")
    assert [shown[frame][1][2][1] for frame in (9, 10)] == [0, 1]
    assert [shown[frame][2] for frame in (39, 40, 240)] == ["", "Saved game.", "Loaded game."]
    assert [frame[:2] for frame in shown[240:]] == [frame[:2] for frame in shown[40:240]]
    later = play(monkeypatch, {1: pygame.K_l}, "--seed", 2, "--frames", 201, "--save", tmp_path / "game")
    assert later[1:] == shown[240:]


@pytest.mark.parametrize("content", [None, b"not a save"])
def test_the_game_goes_on_if_there_is_nothing_to_load(monkeypatch, tmp_path, content):
    if content:
        (tmp_path / "game").write_bytes(content)
    time, _, news = play(monkeypatch, {5: pygame.K_l}, "--frames", 20, "--save", tmp_path / "game")[-1]
    assert time == pytest.approx(1) and news and "Loaded" not in news


def test_the_inspector_follows_the_game_through_a_load(monkeypatch, tmp_path):
    seen, draw = [], game.draw

    def draw_and_look(screen, font, colony, time, news):
        url = re.findall(r"http://\S+", sys.stderr.buffer.getvalue().decode())[-1]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            seen.append(http.post("api/update", json={}).json()["world"]["now"])
            if len(seen) == 2:  # so that the save is one of a paused world
                http.post("api/control", json={"action": "pause"})
        draw(screen, font, colony, time, news)

    monkeypatch.setattr(game, "draw", draw_and_look)
    keys = {1: pygame.K_o, 2: pygame.K_s, 3: pygame.K_l, 4: pygame.K_o, 5: pygame.K_l, 6: pygame.K_o}
    play(monkeypatch, keys, "--inspect", "--frames", 6, "--save", tmp_path / "game")
    assert seen == [0.05, 0.1, 0.1, 0.15, 0.2, 0.15]


def test_the_real_time_loop_draws_until_the_window_is_closed(tmp_path):
    pygame.display.init()
    pygame.time.set_timer(pygame.QUIT, 200)
    result = CliRunner().invoke(main, ["--screenshot", str(tmp_path / "last.png")], catch_exceptions=False)
    assert " orders, " in result.output
    assert pygame.image.load(tmp_path / "last.png").get_at(game.POND) == pygame.Color("#3d74a3")
