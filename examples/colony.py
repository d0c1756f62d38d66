"""Villagers who choose jobs by score, share beds and benches, queue at a shop and obey their chief.

python -m examples.colony [--inspect]
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import click
import pygame
from pygame import Vector2

import sapwood as bt
from sapwood.inspector import open_inspector
from sapwood.saves import Catalog, SaveError, restore, save

HOUR = 3  # seconds
DAY, DUSK = 24 * HOUR, 16 * HOUR  # a day begins at six in the morning
SPEED = 150
NAMES = ("Ada", "Bo", "Cy", "Dot", "Eli", "Fay", "Gus", "Hal")
SHOP, FIRE, WOOD, POND = (110, 400), (380, 265), (640, 250), (600, 450)


@dataclass
class Spot:
    place: tuple[int, int]
    room: bt.Slots = field(default_factory=lambda: bt.Slots(1))


@dataclass
class Colony:
    beds: list[Spot] = field(default_factory=lambda: [Spot((60 + 66 * n, 125)) for n in range(6)])
    benches: list[Spot] = field(default_factory=lambda: [Spot((510 + 80 * n, 125)) for n in range(3)])
    shop: bt.Slots = field(default_factory=lambda: bt.Slots(1))
    people: list[bt.Agent] = field(default_factory=list)
    stock: dict[str, int] = field(default_factory=lambda: {"tools": 0, "wood": 0, "fish": 0})
    orders: int = 0
    night: bool = bt.watched(False)


@dataclass
class Villager:
    colony: Colony
    place: Vector2
    hunger: float = bt.watched(0.0)
    fatigue: float = bt.watched(0.0)
    order: str = bt.watched("")
    spot: Spot | None = None
    doing: str = "idle"


async def walk(villager: Villager, goal: tuple[float, float], to: str, spread: int = 0) -> None:
    end = Vector2(goal) + Vector2(spread, 0).rotate(45 * bt.current_agent().number)  # a place of its own
    villager.doing = f"to {to}"
    while villager.place != end:
        dt = await bt.next_frame()
        villager.place = villager.place.move_towards(end, SPEED * dt)
    villager.doing = to


def feel(villager: Villager) -> None:
    villager.hunger = min(villager.hunger + 0.004, 1)
    villager.fatigue = min(max(villager.fatigue + (-0.01 if villager.doing == "sleep" else 0.003), 0), 1)


def occupy(spots: Callable[[Colony], list[Spot]], job: bt.Node[Villager]) -> bt.Node[Villager]:
    def choose(villager: Villager) -> bool:
        villager.spot = next((spot for spot in spots(villager.colony) if not spot.room.holders), None)
        return villager.spot is not None

    # Reserved before the walk, or two would set out for the same spot.
    return bt.Sequence(bt.Action(choose), bt.Reserve(job, lambda villager: villager.spot.room, name="spot"))


async def doze(villager: Villager) -> None:
    await walk(villager, villager.spot.place if villager.spot else FIRE, "sleep", 0 if villager.spot else 65)
    await bt.sleep(math.inf)  # until something else scores higher


async def produce(villager: Villager, goal: tuple[int, int], good: str, spread: int = 0) -> None:
    await walk(villager, goal, good, spread)
    await bt.sleep(2 * HOUR)
    villager.colony.stock[good] += 1


async def craft(villager: Villager) -> None:
    await produce(villager, villager.spot.place, "tools")


async def stand_in_line(villager: Villager) -> None:
    me, dt = bt.current_agent(), 0.0
    while True:
        if me in (line := villager.colony.shop.waiting):
            goal = (SHOP[0] + 70 + 55 * line.index(me), SHOP[1])
            villager.doing, villager.place = "queue", villager.place.move_towards(goal, SPEED * dt)
        dt = await bt.next_frame()


async def eat(villager: Villager) -> None:
    await walk(villager, SHOP, "eat")
    await bt.sleep(HOUR * 0.7)
    villager.hunger = 0


async def idle(villager: Villager) -> None:
    await walk(villager, FIRE, "chat", 65)
    await bt.sleep(bt.current_agent().random.uniform(1, 1.5) * HOUR)


def set_order(villager: Villager, order: str = "") -> None:
    villager.order = order


JOBS = {
    "wood": bt.Action(lambda villager: produce(villager, WOOD, "wood", 40), name="chop"),
    "fish": bt.Action(lambda villager: produce(villager, POND, "fish", 58), name="fish"),
}
# Nightfall may interrupt an order. In the morning this goes on with the job, and takes no new one.
OBEY = bt.ResumingSequence(
    bt.Receive(receive=set_order),
    bt.Dynamic(lambda villager: JOBS[villager.order]),
    bt.Action(set_order, name="report"),
    name="obey",
)
IN_BED = occupy(lambda colony: colony.beds, bt.Action(doze))
AT_BENCH = occupy(lambda colony: colony.benches, bt.Action(craft))
AT_SHOP = bt.Reserve(bt.Action(eat), lambda villager: villager.colony.shop, name="shop")
MEAL = bt.Race(AT_SHOP, bt.Action(stand_in_line), name="meal")
REST = bt.Selector(IN_BED, bt.Action(doze), name="rest")
NEWS = (lambda villager: bt.changed(villager.colony, "night"), lambda _: bt.current_agent().inbox)
CHOICE = bt.Utility(
    (lambda villager: 2 if villager.colony.night else villager.fatigue, REST),
    (lambda villager: 1.5 if villager.order or len(bt.current_agent().inbox) else 0, OBEY),
    (lambda villager: villager.hunger, MEAL),
    (0.6, bt.Selector(AT_BENCH, bt.Action(idle), name="work")),
    stickiness=0.2,  # or a sleeper would get up as soon as a nap had lowered its score
    watch=("hunger", "fatigue", "order", *NEWS),
    name="needs",
)
VILLAGER = bt.Service(bt.Repeater(CHOICE), feel, every=0.25)


def give_order(colony: Colony) -> None:
    agent = colony.people[colony.orders % len(colony.people)]
    agent.inbox.put("fish" if colony.orders % 3 else "wood")
    colony.orders += 1


async def lead_a_day(colony: Colony) -> None:
    dawn = bt.now() // DAY * DAY  # times of the clock, so the days do not drift
    for hour in (2, 6, 10):
        await bt.sleep_until(dawn + hour * HOUR)
        give_order(colony)
    await bt.sleep_until(dawn + DUSK)
    colony.night = True
    await bt.sleep_until(dawn + DAY)
    colony.night = False


CHIEF = bt.Repeater(bt.Action(lead_a_day))
CATALOG = Catalog(
    {"villager": VILLAGER, "chief": CHIEF, **JOBS}, modules=[__name__], codecs={Vector2: (tuple, Vector2)}
)


def found(world: bt.Scheduler) -> Colony:
    colony = Colony()
    for number, name in enumerate(NAMES):
        villager = Villager(colony, Vector2(150 + 60 * number, 200), 0.3 + number / 25, number / 16)
        colony.people.append(world.spawn(VILLAGER, villager, name=name))
    world.spawn(CHIEF, colony, name="chief")
    return colony


def draw(screen: pygame.Surface, font: pygame.font.Font, colony: Colony, time: float, news: str) -> None:
    def write(text: str, colour: str = "ivory", **anchor: tuple[float, float]) -> None:
        image = font.render(text, True, colour)
        screen.blit(image, image.get_rect(**anchor))

    screen.fill("#1b2838" if colony.night else "#46693f")
    for spots, colour, label in ((colony.beds, "#6d6a9c", "BEDS"), (colony.benches, "#94703f", "BENCHES")):
        write(label, "wheat", topleft=(spots[0].place[0] - 27, 62))
        for x, y in (spot.place for spot in spots):
            pygame.draw.rect(screen, colour, (x - 27, y - 42, 54, 80), border_radius=8)
    sights = (
        ("SHOP", SHOP, 42, "#a2533f"),
        ("FIRE", FIRE, 13, "#f09a36"),
        ("WOOD", WOOD, 56, "#27492c"),
        ("POND", POND, 50, "#3d74a3"),
    )
    for label, (x, y), radius, colour in sights:
        pygame.draw.circle(screen, colour, (x, y), radius)
        write(label, "wheat", center=(x, y - radius - 10))
    for panel in ((740, 0, 260, 600), (0, 0, 1000, 40), (0, 564, 1000, 36)):
        pygame.draw.rect(screen, "#14181c", panel)
    for row, agent in enumerate(colony.people):
        villager, colour, top = agent.subject, pygame.Color(0), 54 + 63 * row
        colour.hsva = (45 * row, 45, 100, 100)
        pygame.draw.circle(screen, colour, villager.place, 10)
        write(agent.name, center=villager.place - Vector2(0, 20))
        write(villager.doing, center=villager.place + Vector2(0, 20))
        write(f"{agent.name}: {villager.doing}", colour, topleft=(756, top))
        if orders := len(agent.inbox) + bool(villager.order):
            write(f"orders: {orders}", "gold", topright=(984, top))
        for y, need, ink in ((top + 19, "hunger", "coral"), (top + 35, "fatigue", "skyblue")):
            write(need, "gray60", topleft=(756, y))
            pygame.draw.rect(screen, "gray20", (820, y + 3, 164, 8))
            pygame.draw.rect(screen, ink, (820, y + 3, 164 * getattr(villager, need), 8))
    day, minute = divmod(int((time / HOUR + 6) * 60), 24 * 60)
    write(f"Day {day + 1}, {minute // 60:02}:{minute % 60:02}", midleft=(16, 20))
    write("Queue: " + (", ".join(agent.name for agent in colony.shop.waiting) or "nobody"), midleft=(180, 20))
    write("    ".join(f"{good} {count}" for good, count in colony.stock.items()), midright=(984, 20))
    write(f"O: give an order     S: save     L: load          {news}", midleft=(16, 582))


@dataclass
class Game:
    world: bt.Scheduler
    colony: Colony
    file: Path
    news: str = ""
    over: bool = False

    def press(self, key: int) -> None:
        try:
            if key == pygame.K_o:
                give_order(self.colony)
            elif key == pygame.K_s:
                save(self.world, self.file, CATALOG, state=self.colony, strict=True)
                self.news = f"Saved {self.file.name}."
            elif key == pygame.K_l:
                # The worlds share no slots, so the old one can stay until the file has proved good.
                self.colony = restore(loaded := bt.Scheduler(), self.file, CATALOG).state
                loaded.resume()  # a save keeps the pause and the speed that were set in the inspector
                loaded.speed = 1
                self.world, self.news = loaded, f"Loaded {self.file.name}."
        except (OSError, SaveError) as error:
            self.news = str(error)


@click.command()
@click.option("--save", "file", type=click.Path(path_type=Path), default="colony.sav", show_default=True)
@click.option("--seed", type=int)
@click.option("--frames", type=click.IntRange(1), help="Play that many frames of 1/20 s at once, and stop.")
@click.option("--screenshot", type=click.Path(dir_okay=False), help="Save the last frame here, as a PNG.")
@click.option("--inspect", is_flag=True, help="Serve the inspector. A loaded game gets a new URL.")
def main(file: Path, seed: int | None, frames: int | None, screenshot: str | None, inspect: bool) -> None:
    """Watch a colony live."""
    pygame.display.init()
    pygame.font.init()
    pygame.display.set_caption("Colony")
    screen, font = pygame.display.set_mode((1000, 600)), pygame.font.Font(None, 21)
    world, clock = bt.Scheduler(seed=seed), pygame.time.Clock()
    game, played = Game(world, found(world), file), 0
    while not game.over:  # once for each world: the first, and those that are loaded
        with game.world as world, open_inspector(world) if inspect else nullcontext():
            while game.world is world and not game.over:
                world.step(1 / 20 if frames else min(clock.tick(60) / 1000, 0.1))
                draw(screen, font, game.colony, world.now, game.news)
                pygame.display.flip()
                played, events = played + 1, pygame.event.get()
                game.over = played == frames or pygame.QUIT in [event.type for event in events]
                for key in [event.key for event in events if event.type == pygame.KEYDOWN]:
                    game.press(key)
    click.echo(f"{world.now:.2f} s, {game.colony.orders} orders, {game.colony.stock}")
    if screenshot:
        pygame.image.save(screen, screenshot)
    pygame.quit()


if __name__ == "__main__":
    main()
