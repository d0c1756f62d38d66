"""Agents in a pygame loop: wolves walk a little each frame, and a bite lands 0.8 s after it starts.

python -m examples.pygame_loop
"""

import random
from typing import BinaryIO

import attrs
import click
import pygame
from pygame import Vector2

from sapwood import (
    Action,
    Guard,
    Priority,
    Repeater,
    Scheduler,
    Sequence,
    current_agent,
    next_frame,
    now,
    sleep,
)

SIZE = (800, 600)
SIGHT = 160
REACH = 26
WIND_UP = 0.8
LONGEST_STEP = 0.1  # after a stall, such as a dragged window, the game goes on and does not jump


@attrs.define
class Hero:
    place: Vector2
    bites: int = 0


@attrs.define
class Wolf:
    place: Vector2
    hero: Hero
    colour: str = "gray60"
    biting_since: float | None = None

    @property
    def distance(self) -> float:
        return self.place.distance_to(self.hero.place)


async def roam(wolf: Wolf) -> None:
    dice = current_agent().random
    goal = Vector2(dice.uniform(0, SIZE[0]), dice.uniform(0, SIZE[1]))
    wolf.colour = "gray60"
    while wolf.place != goal:
        wolf.place = wolf.place.move_towards(goal, 50 * await next_frame())
    await sleep(dice.uniform(0.5, 2))


async def close_in(wolf: Wolf) -> None:
    wolf.colour = "orange"
    while wolf.distance > REACH:
        dt = await next_frame()
        wolf.place = wolf.place.move_towards(wolf.hero.place, 120 * dt)


async def bite(wolf: Wolf) -> None:
    wolf.colour, wolf.biting_since = "firebrick1", now()
    try:
        await sleep(WIND_UP)
    finally:  # also when the hero gets out of sight in mid-bite
        wolf.biting_since = None
    if wolf.distance <= REACH * 1.5:
        wolf.hero.bites += 1


HUNT = Repeater(Sequence(Action(close_in), Action(bite)))
WOLF = Repeater(Priority(Guard(HUNT, when=lambda wolf: wolf.distance < SIGHT), Action(roam)))


def draw(screen: pygame.Surface, font: pygame.font.Font, hero: Hero, wolves: list[Wolf], time: float) -> None:
    screen.fill("#22321f")
    pygame.draw.circle(screen, "#2b3f27", hero.place, SIGHT)
    for wolf in wolves:
        pygame.draw.circle(screen, wolf.colour, wolf.place, 9)
        if wolf.biting_since is not None:
            left = 1 - (time - wolf.biting_since) / WIND_UP
            pygame.draw.circle(screen, wolf.colour, wolf.place, 10 + 14 * left, width=1)
    pygame.draw.circle(screen, "skyblue", hero.place, 12)
    screen.blit(font.render(f"Bites: {hero.bites}    Run with the arrow keys.", True, "white"), (12, 12))


@click.command()
@click.option("--wolves", "count", type=click.IntRange(0), default=30, show_default=True)
@click.option("--seed", type=int)
@click.option("--frames", type=click.IntRange(1), help="Play that many frames of 1/60 s at once, and stop.")
@click.option("--screenshot", type=click.File("wb"), help="Save the last frame here, as a PNG.")
def main(count: int, seed: int | None, frames: int | None, screenshot: BinaryIO | None) -> None:
    """Keep away from the wolves."""
    pygame.display.init()
    pygame.font.init()
    pygame.display.set_caption("Wolves")
    screen, font, clock = pygame.display.set_mode(SIZE), pygame.font.Font(None, 26), pygame.time.Clock()
    hero, dice = Hero(Vector2(SIZE) / 2), random.Random(seed)
    wolves = [Wolf(Vector2(dice.uniform(0, SIZE[0]), dice.uniform(0, SIZE[1])), hero) for _ in range(count)]
    played = 0
    with Scheduler(seed=seed, slow_leaf=0.1) as world:
        for wolf in wolves:
            world.spawn(WOLF, wolf)
        while played != frames and not any(event.type == pygame.QUIT for event in pygame.event.get()):
            dt = 1 / 60 if frames else min(clock.tick(60) / 1000, LONGEST_STEP)
            keys = pygame.key.get_pressed()
            heading = Vector2(
                keys[pygame.K_RIGHT] - keys[pygame.K_LEFT], keys[pygame.K_DOWN] - keys[pygame.K_UP]
            )
            x, y = hero.place.move_towards(hero.place + heading * 100, 200 * dt)
            hero.place = Vector2(min(max(x, 0), SIZE[0]), min(max(y, 0), SIZE[1]))
            world.step(dt)
            draw(screen, font, hero, wolves, world.now)
            pygame.display.flip()
            played += 1
        click.echo(f"Bitten {hero.bites} times in {world.now:.1f} s.")
    if screenshot is not None:
        pygame.image.save(screen, screenshot, "png")
    pygame.quit()


if __name__ == "__main__":
    main()
