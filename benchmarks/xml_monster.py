"""The monster workload, loaded from XML."""

import enum
from pathlib import Path

from sapwood import sleep
from sapwood.xml import Registry, load

from . import monsters as m


class Deed(enum.IntEnum):
    FLEE = m.FLEE
    CHASE = m.CHASE
    ATTACK = m.ATTACK
    MOVE = m.MOVE
    PICK_UP = m.PICK_UP
    PATROL = m.PATROL


async def act(monster: m.Monster, deed: Deed) -> None:
    await sleep(m.duration(monster, deed))
    m.finish(monster, deed)


def xml_monster_tree():
    registry = Registry()
    registry.action(m.look, name="Look")
    registry.action(act, name="Act")
    registry.condition(m.hurt, name="Hurt")
    registry.condition(m.sees_target, name="SeesTarget")
    registry.condition(m.sees_loot, name="SeesLoot")
    return load(Path(__file__).with_suffix(".xml"), registry)
