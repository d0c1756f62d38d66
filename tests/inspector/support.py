import attrs

from sapwood import Guard, Parallel, Priority, Repeater, Sequence, Wait, watched
from sapwood.testing import scripted


@attrs.define(eq=False)
class Sheep:
    danger: bool = watched(False)
    motto: str = "baa"


# Nodes in order: 0 Repeater, 1 Priority, 2 danger, 3 Flee, 4 Sequence, 5 Graze, 6 Parallel, 7 Chew, 8 Doze.
TREE = Repeater(
    Priority(
        Guard(scripted("Flee", 50), when=lambda sheep: sheep.danger, watch="danger", name="danger"),
        Sequence(scripted("Graze", 1), Parallel(Wait(1, name="Chew"), Wait(1, name="Doze"))),
    )
)


async def gather_flock(world, size=20):
    """Leaves the world paused, with every tenth sheep in flight and the others grazing."""
    world.pause()
    flock = [world.spawn(TREE, Sheep(danger=n % 10 == 9), name=f"sheep-{n}") for n in range(size)]
    world.advance(0)
    await world.settle()
    return flock
