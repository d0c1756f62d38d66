"""What monsters do. None of them looks for players: a player who comes near writes `monster.target`."""

import cmath
import math
import random

from sapwood import Action, Guard, Priority, Repeater, Sequence, current_agent, next_frame, now, sleep

from .realm import STRIDE, TOWN_RADIUS, Monster, Realm, towards

REACH = 28.0
LOSES_SIGHT_AT = 380.0
STROLLING_SPEED = 40.0
RUNNING_SPEED = 140.0


def lair(realm: Realm, dice: random.Random) -> complex:
    """A place in the wilds, far enough out that no stroll leads into town."""
    nearest = TOWN_RADIUS + STRIDE
    return cmath.rect(math.sqrt(dice.uniform(nearest**2, realm.radius**2)), dice.uniform(0, math.tau))


async def stroll(monster: Monster) -> None:
    dice, start = current_agent().random, monster.place_at(now())
    goal = monster.home + cmath.rect(dice.uniform(0, STRIDE), dice.uniform(0, math.tau))
    end = towards(start, goal, STRIDE)
    seconds = abs(end - start) / STROLLING_SPEED
    monster.doing = "stroll"
    monster.set_path(start, end, now(), now() + seconds)
    await sleep(seconds)


async def rest(monster: Monster) -> None:
    monster.doing = "rest"
    await sleep(current_agent().random.uniform(0.5, 3))


async def chase(monster: Monster) -> bool:
    monster.doing = "chase"
    place, step = monster.place_at(now()), 0.0
    while (player := monster.target) is not None:
        if player.gone or player.in_town or abs(player.place - place) > LOSES_SIGHT_AT:
            monster.target = None
            break
        place = towards(place, player.place, step)
        monster.set_path(place, place)
        if abs(player.place - place) <= REACH:
            return True
        step = RUNNING_SPEED * await next_frame()
    return False


async def strike(monster: Monster) -> None:
    monster.doing = "strike"
    await sleep(0.7)  # time enough to step aside
    player = monster.target
    if (
        player is not None
        and not player.in_town
        and abs(player.place - monster.place_at(now())) <= 1.5 * REACH
    ):
        player.health -= 5


async def lie_dead(monster: Monster) -> None:
    monster.target = None
    monster.vanish()
    await sleep(20)
    monster.set_path(monster.home, monster.home)
    monster.health = 20


def is_dead(monster: Monster) -> bool:
    return monster.health <= 0


def has_target(monster: Monster) -> bool:
    return monster.target is not None


MONSTER = Repeater(
    Priority(
        Guard(Action(lie_dead), when=is_dead, watch="health"),
        Guard(Repeater(Sequence(Action(chase), Action(strike))), when=has_target, watch="target"),
        Repeater(Sequence(Action(stroll), Action(rest))),
    )
)


def populate(realm: Realm, count: int) -> None:
    for number in range(count):
        monster = Monster(realm, number, lair(realm, realm.dice))
        monster.set_path(monster.home, monster.home)
        realm.world.spawn(MONSTER, monster, name=f"monster {number}", delay=realm.dice.random())
