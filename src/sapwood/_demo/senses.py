"""What a monster can ask about the world."""

from .arena import FULL_HEALTH, SIGHT, Monster, clock

REACH = 2.0
BOWSHOT = 8.0
_CROWDED = 3.0  # an archer backs away from a target this near
_PURSUIT = 11.0  # a target further off than this has got away


def _distance_to_target(monster: Monster) -> float:
    assert monster.target is not None
    time = clock()
    return abs(monster.target.place(time) - monster.place(time))


def finds_target(monster: Monster) -> bool:
    """Sight is mutual: the enemy gets a target too, and so nobody has to poll for one."""
    arena = monster.arena
    target, nearest = None, SIGHT
    if enemies := arena.living[1 - monster.pack.clan].around(monster.origin):
        time = clock()
        for enemy in enemies:
            if (distance := abs(enemy.place(time) - monster.origin)) < nearest and enemy.hp > 0:
                target, nearest = enemy, distance
    if target is None:
        return False
    monster.target = target
    if target.target is None:
        target.target = monster
    return True


def finds_loot(monster: Monster) -> bool:
    for loot in monster.arena.loot.around(monster.origin):
        if abs(loot.place - monster.origin) < SIGHT:
            monster.loot = loot
            return True
    return False


def has_target(monster: Monster) -> bool:
    return monster.target is not None


def keeps_target(monster: Monster) -> bool:
    return monster.target is not None and monster.target.hp > 0 and _distance_to_target(monster) < _PURSUIT


def in_reach(monster: Monster) -> bool:
    return _distance_to_target(monster) <= REACH


def has_a_shot(monster: Monster) -> bool:
    return monster.is_archer and _distance_to_target(monster) <= BOWSHOT


def is_crowded(monster: Monster) -> bool:
    return monster.is_archer and _distance_to_target(monster) < _CROWDED


def is_called(monster: Monster) -> bool:
    return monster.pack.caller is not None and monster.pack.caller is not monster


def is_hurt(monster: Monster) -> bool:
    return monster.hp < 0.35 * FULL_HEALTH


def is_slain(monster: Monster) -> bool:
    return monster.hp <= 0
