"""A player's figure is an agent too, which does as its connection says."""

from sapwood import (
    Action,
    Parallel,
    Repeater,
    Sequence,
    Wait,
    WaitForSignal,
    WaitUntil,
    next_frame,
    now,
)

from .realm import Player, towards

NOTICED_AT = 200.0
SWORD_LENGTH = 60.0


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
    for monster, _ in player.realm.monsters_near(player.place, SWORD_LENGTH, now()):
        monster.health -= player.damage
        if monster.health <= 0:
            player.gold += 5


PLAYER = Parallel(
    Repeater(Sequence(WaitUntil(is_moving, watch="heading"), Action(walk))),
    Repeater(Sequence(WaitForSignal(lambda player: player.swung), Action(swing), Wait(0.3))),
    Repeater(Sequence(Action(draw_attention), Wait(0.25))),
)
