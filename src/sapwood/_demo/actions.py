"""What a monster can do. An action that takes time is a coroutine, and an interrupt cancels it."""

from .. import current_agent, sleep
from .arena import FULL_HEALTH, ROAMING, Loot, Monster, clock
from .senses import BOWSHOT, REACH, has_target, is_called

_WALKING, _RUNNING, _FLEEING = 1.5, 3.0, 4.0  # metres a second
_SHORTEST_LEG = 0.5  # seconds
_LONGEST_LEG = 6.0  # metres; the grid files a monster at the middle of its leg
_STUN_CHANCE = 0.2


async def _walk(monster: Monster, doing: str, goal: complex, speed: float) -> None:
    """One straight leg towards `goal`. If it is interrupted, the monster stops where it has got to."""
    way = monster.arena.clamp(goal) - monster.origin
    if (length := abs(way)) > _LONGEST_LEG:
        way, length = way * (_LONGEST_LEG / length), _LONGEST_LEG
    milliseconds = int(1000 * max(_SHORTEST_LEG, length / speed))
    monster.doing, monster.velocity, monster.departed = doing, way / milliseconds, clock()
    monster.arena.living[monster.pack.clan].file(monster, monster.origin + way / 2)
    try:
        await sleep(milliseconds / 1000)
    finally:
        monster.origin, monster.velocity = monster.place(clock()), 0j


def _spot_near(monster: Monster, other: Monster, distance: float) -> complex:
    """The place at that distance from `other`, on this monster's side of it."""
    there = other.place(clock())
    away = monster.origin - there or 1
    return there + away * (distance / abs(away))


def _hit(monster: Monster, victim: Monster, damage: int) -> None:
    monster.arena.note_hit(monster)
    victim.hp -= damage
    if victim.target is None:
        victim.target = monster


async def stand(monster: Monster) -> None:
    monster.doing = "stand"
    await sleep(current_agent().random.uniform(2, 6))


async def patrol(monster: Monster) -> None:
    draw = current_agent().random.random
    goal = monster.pack.den + complex(2 * draw() - 1, 2 * draw() - 1) * ROAMING
    try:
        await _walk(monster, "patrol", goal, _WALKING * (0.7 + 0.6 * draw()))
    finally:
        if has_target(monster) or is_called(monster):
            monster.arena.deeds["patrols_broken_off"] += 1


async def move_to_loot(monster: Monster) -> None:
    assert monster.loot is not None
    await _walk(monster, "move to loot", monster.loot.place, _WALKING)


def pick_up(monster: Monster) -> bool:
    """Fails if another monster got there first."""
    loot, monster.loot = monster.loot, None
    if loot is None or loot not in monster.arena.loot:
        return False
    monster.arena.loot.remove(loot)
    monster.gold += loot.gold
    monster.arena.deeds["loot_picked_up"] += 1
    return True


async def chase(monster: Monster) -> None:
    assert monster.target is not None
    await _walk(monster, "chase", _spot_near(monster, monster.target, REACH / 2), _RUNNING)


async def keep_distance(monster: Monster) -> None:
    assert monster.target is not None
    await _walk(monster, "keep distance", _spot_near(monster, monster.target, 0.75 * BOWSHOT), _RUNNING)


async def attack(monster: Monster) -> None:
    """The blow lands about a second after the swing starts, unless the victim has moved off."""
    victim, dice = monster.target, current_agent().random
    assert victim is not None
    monster.doing = "attack"
    await sleep(dice.uniform(0.9, 1.1))
    if victim.hp > 0 and abs(victim.place(clock()) - monster.origin) <= 1.5 * REACH:
        monster.arena.deeds["blows"] += 1
        _hit(monster, victim, int(dice.uniform(15, 35)))
        if victim.hp > 0 and dice.random() < _STUN_CHANCE:
            victim.knocked_down.fire()


async def shoot(monster: Monster) -> None:
    victim, dice = monster.target, current_agent().random
    assert victim is not None
    monster.doing = "shoot"
    await sleep(dice.uniform(1.2, 1.6))
    if victim.hp > 0:
        monster.arena.deeds["shots"] += 1
        _hit(monster, victim, int(dice.uniform(10, 25)))


def call_pack(monster: Monster) -> bool:
    """Fails if the pack is already on its way to another."""
    if monster.pack.caller is not None:
        return False
    monster.arena.deeds["pack_calls"] += 1
    monster.pack.caller = monster
    monster.pack.call.fire(monster)
    return True


async def follow(monster: Monster) -> None:
    assert monster.pack.caller is not None
    await _walk(monster, "follow", _spot_near(monster, monster.pack.caller, 1.0), _RUNNING)


def leave_fight(monster: Monster) -> None:
    monster.target = None
    if monster.pack.caller is monster:
        monster.pack.caller = None


async def flee(monster: Monster) -> None:
    threat = monster.target
    leave_fight(monster)
    monster.arena.deeds["flights"] += 1
    for _ in range(3):
        goal = monster.pack.den if threat is None else _spot_near(monster, threat, 30.0)
        await _walk(monster, "flee", goal, _FLEEING)


async def rest(monster: Monster) -> None:
    monster.doing = "rest"
    await sleep(4.0)
    monster.hp = FULL_HEALTH


def fall_stunned(monster: Monster) -> None:
    monster.doing = "stunned"
    monster.arena.deeds["stuns"] += 1


def die(monster: Monster) -> None:
    arena = monster.arena
    monster.doing = "dead"
    leave_fight(monster)
    arena.living[monster.pack.clan].remove(monster)
    arena.drop(Loot(monster.origin, monster.gold + 1))
    monster.gold = 0
    arena.deeds["deaths"] += 1


def respawn(monster: Monster) -> None:
    monster.origin, monster.hp, monster.target = monster.pack.den, FULL_HEALTH, None
    monster.arena.living[monster.pack.clan].file(monster, monster.origin)
    monster.arena.deeds["respawns"] += 1
