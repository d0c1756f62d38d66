"""One monster, grown step by step: a sequence, if, if-else, and if-else-if."""

import attrs

from sapwood import Action, Condition, Node, Scheduler, Selector, Sequence, now, sleep


@attrs.define
class Monster:
    target: str | None = None
    loot_at: float | None = None
    x: float = 0.0

    def say(self, text: str) -> None:
        print(f"  {now():.1f} s  {text}")


def has_target(monster: Monster) -> bool:
    return monster.target is not None


def sees_loot(monster: Monster) -> bool:
    return monster.loot_at is not None


def roar(monster: Monster) -> None:
    monster.say("roars")


async def attack(monster: Monster) -> None:
    monster.say(f"swings at the {monster.target}")
    await sleep(1.0)  # the tree waits here, and the rest of the world goes on
    monster.say("the blow lands")


async def walk_to_loot(monster: Monster) -> None:
    assert monster.loot_at is not None
    monster.say("walks to the loot")
    await sleep(abs(monster.loot_at - monster.x) / 2.0)
    monster.x = monster.loot_at


def pick_up(monster: Monster) -> None:
    monster.say("picks it up")
    monster.loot_at = None


async def patrol(monster: Monster) -> None:
    monster.say("patrols")
    await sleep(3.0)


def play(title: str, tree: Node[Monster], monster: Monster) -> None:
    print(title)
    with Scheduler() as world:
        agent = world.spawn(tree, monster)
        world.step(10)
    print(f"  {agent.status}")


strike = Sequence(Action(roar), Action(attack))
play("A sequence", strike, Monster(target="knight"))

fight = Sequence(Condition(has_target), strike)
play("If, with no target", fight, Monster())

play("If-else, with no target", Selector(fight, Action(patrol)), Monster())

loot = Sequence(Condition(sees_loot), Action(walk_to_loot), Action(pick_up))
play("If-else-if, with loot 5 m away", Selector(fight, loot, Action(patrol)), Monster(loot_at=5.0))
