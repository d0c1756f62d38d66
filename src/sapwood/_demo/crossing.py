"""The tree of a monster in a zone: the usual brain, until the monster has stepped over the border."""

from .. import Action, Guard, Node, Repeater, Selector
from ..zones import travel
from .actions import leave_fight
from .arena import Pack
from .brain import BRAIN
from .senses import has_target, is_hurt
from .strip import Rover


def stays(rover: Rover) -> bool:
    """One that is over the border first ends its fight, its flight or its time on the ground."""
    strip = rover.arena
    if strip.west <= rover.origin.real <= strip.east:
        return True
    is_busy = has_target(rover) or is_hurt(rover) or rover.body != "standing"
    return is_busy or strip.number_at(rover.origin) == strip.number


async def cross(rover: Rover) -> None:
    """The brain is not running, so nothing calls the journey off."""
    clan, den = rover.pack.clan, rover.pack.den
    leave_fight(rover)
    rover.arena.living[clan].remove(rover)
    rover.pack, rover.loot, rover.doing = Pack(clan, den), None, "stand"  # its pack and the loot stay behind
    health, rover.hp = rover.hp, 0  # so that enemies give up on the subject that this zone keeps
    await travel(str(rover.arena.number_at(rover.origin)))
    strip = rover.arena  # now the other zone's
    rover.hp, rover.pack = health, strip.packs.setdefault(den, rover.pack)
    strip.living[clan].file(rover, rover.origin)
    strip.deeds["crossings"] += 1


ROVER: Node[Rover] = Repeater(Selector(Guard(BRAIN, when=stays, watch="origin", name="here"), Action(cross)))
