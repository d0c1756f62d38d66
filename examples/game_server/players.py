"""A player's figure is an agent too, which does as its connection says."""

from sapwood import (
    Action,
    Parallel,
    Race,
    Repeater,
    Sequence,
    Wait,
    WaitForSignal,
    WaitUntil,
    next_frame,
    now,
)

from .realm import FULL_HEALTH, Player, towards

NOTICED_AT = 200.0
SWORD_LENGTH = 60.0
SWING_COOLDOWN = 0.3
NOTICE_SECONDS = 8.0
MOST_LAG = 1.0


def drop_lost_time(player: Player) -> None:
    """After the server has stood still, the world would catch up with no player able to steer or strike."""
    world = player.realm.world
    if world.statistics().lag > MOST_LAG:
        world.pause()  # a world that lags stops where it is, and goes on from there
        world.resume()


def is_moving(player: Player) -> bool:
    return player.heading != 0


async def walk(player: Player) -> None:
    while is_moving(player):
        dt = await next_frame()
        player.place = towards(0j, player.place + player.heading * player.speed * dt, player.realm.radius)


def draw_attention(player: Player) -> None:
    if not player.in_town:
        for monster, _ in player.realm.monsters_near(player.place, NOTICED_AT, now()):
            if monster.target is None:
                monster.target = player


def swing(player: Player) -> None:
    player.swings += 1
    for monster, _ in player.realm.monsters_near(player.place, SWORD_LENGTH, now()):
        monster.health -= player.damage
        if monster.health <= 0:
            player.gold += 5


def is_slain(player: Player) -> bool:
    return player.health <= 0


def revive(player: Player) -> None:
    penalty = player.gold // 2
    player.gold -= penalty
    player.place, player.health = player.realm.starting_place(), FULL_HEALTH
    player.notice = f"You were slain, and lost {penalty} gold. You wake up in town."


def clear_notice(player: Player) -> None:
    player.notice = ""


DEATH = WaitUntil(is_slain, watch="health")

PLAYER = Parallel(
    Repeater(Sequence(WaitUntil(is_moving, watch="heading"), Action(walk))),
    Repeater(Sequence(WaitForSignal(lambda player: player.swung), Action(swing), Wait(SWING_COOLDOWN))),
    Repeater(Sequence(Action(draw_attention), Wait(0.25))),
    # The Race is for a player who dies again while the notice still shows.
    Repeater(Sequence(DEATH, Action(revive), Race(Wait(NOTICE_SECONDS), DEATH), Action(clear_notice))),
    Repeater(Sequence(Action(drop_lost_time), Wait(0.1))),
)
