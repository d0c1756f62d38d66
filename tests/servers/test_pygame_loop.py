"""The pygame example, offscreen."""

import pygame
import pytest
from click.testing import CliRunner
from pygame import Vector2

from examples.pygame_loop import SIGHT, SIZE, WOLF, Hero, Wolf, main
from sapwood import Scheduler


@pytest.fixture(autouse=True)
def offscreen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def play(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_one_seed_gives_one_picture_of_a_hero_under_attack(tmp_path):
    paths = [tmp_path / "first.png", tmp_path / "second.png"]
    outputs = [play("--seed", 1, "--frames", 150, "--screenshot", path) for path in paths]
    assert outputs[0] == outputs[1] and outputs[0].endswith(" in 2.5 s.\n") and " 0 times" not in outputs[0]
    assert paths[0].read_bytes() == paths[1].read_bytes()
    picture = pygame.image.load(paths[0])
    assert picture.get_at((SIZE[0] // 2, SIZE[1] // 2)) == pygame.Color("skyblue")
    assert pygame.mask.from_threshold(picture, pygame.Color("firebrick1"), (1, 1, 1, 255)).count() > 100


def test_closing_the_window_ends_the_real_time_loop():
    pygame.display.init()
    pygame.time.set_timer(pygame.QUIT, 200)
    assert play("--wolves", 0).startswith("Bitten 0 times")


@pytest.mark.parametrize("rate", [25, 50, 200])
def test_a_wolf_moves_each_frame_and_bites_on_time_at_any_frame_rate(rate):
    wolf = Wolf(Vector2(145.9, 0), Hero(Vector2(0, 0)))
    with Scheduler() as world:
        world.spawn(WOLF, wolf)
        for frame in range(1, rate + 1):
            world.step(1 / rate)
            assert wolf.place.x == pytest.approx(145.9 - 120 * frame / rate)
        while not wolf.hero.bites:
            world.step(1 / rate)
        assert world.now == pytest.approx(1.8)


def test_a_hero_who_gets_away_in_mid_bite_is_not_bitten():
    wolf = Wolf(Vector2(10, 0), Hero(Vector2(0, 0)))
    with Scheduler(seed=1) as world:
        world.spawn(WOLF, wolf)
        world.step(0.5)
        assert wolf.biting_since == 0
        wolf.hero.place = Vector2(-10 * SIGHT, 0)
        world.step(1)
        assert (wolf.hero.bites, wolf.biting_since, wolf.colour) == (0, None, "gray60")
