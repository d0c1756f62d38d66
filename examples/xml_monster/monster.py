"""A monster whose tree is drawn in Groot2 and whose leaves are written here.

python examples/xml_monster/monster.py

Or in real time, following your edits to the XML:

cd examples/xml_monster && sapwood run monster.xml --leaves monster.py --subject Monster --watch
"""

from pathlib import Path
from typing import Annotated

import attrs

from sapwood import Scheduler, now, sleep
from sapwood.xml import Output, Registry, blackboard, load

leaves = Registry()


@attrs.define
class Enemy:
    name: str
    hp: int
    place: float


@attrs.define
class Monster:
    hp: int = 10
    place: float = 0.0
    enemies: list[Enemy] = attrs.Factory(lambda: [Enemy("rat", 5, 2.0), Enemy("knight", 15, 8.0)])
    loot: list[float] = attrs.Factory(list)


def say(text: str) -> None:
    print(f"{now():5.2f}  {text}")


@leaves.condition(name="IsHurt")
def is_hurt(monster: Monster, below: int = 5) -> bool:
    return monster.hp < below


@leaves.action(name="Flee")
async def flee(monster: Monster, seconds: float = 2.0) -> None:
    """Run away and recover."""
    say("flees")
    await sleep(seconds)
    monster.hp = 10


@leaves.condition(name="FindTarget")
def find_target(monster: Monster, found: Output[Enemy]) -> bool:
    if monster.enemies:
        found.set(monster.enemies[0])
    return bool(monster.enemies)


@leaves.action(name="Chase")
async def chase(monster: Monster, target: Enemy) -> None:
    await sleep(0.25)
    monster.place += (target.place - monster.place) / 2


@leaves.action(name="Attack")
async def attack(monster: Monster, target: Enemy, damage: Annotated[int, "hit points a blow"] = 1) -> bool:
    """Strike one blow. Succeeds if it kills."""
    say(f"attacks the {target.name}")
    await sleep(1.0)
    target.hp -= damage
    if target.hp > 0:
        monster.hp -= 4
        return False
    monster.enemies.remove(target)
    monster.loot.append(target.place)
    return True


@leaves.condition(name="FindLoot")
def find_loot(monster: Monster, found: Output[float]) -> bool:
    if monster.loot:
        found.set(monster.loot[-1])
    return bool(monster.loot)


@leaves.action(name="WalkTo")
async def walk_to(monster: Monster, place: float, speed: float = 4.0) -> None:
    await sleep(abs(place - monster.place) / speed)
    monster.place = place


@leaves.action(name="PickUp")
async def pick_up(monster: Monster, place: float) -> None:
    await sleep(0.5)
    monster.loot.remove(place)
    say(f"picks up the loot at {place:g}")


@leaves.action(name="Patrol")
async def patrol(monster: Monster) -> None:
    say("patrols")
    await sleep(3.0)


if __name__ == "__main__":
    world = Scheduler()
    agent = world.spawn(load(Path(__file__).with_name("monster.xml"), leaves), Monster())
    world.step(14)
    print("kills:", blackboard(agent)["kills"])
    world.close()
