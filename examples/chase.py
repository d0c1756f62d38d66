"""Chase three times, and then attack."""

import attrs

from sapwood import Action, Repeater, Scheduler, Sequence, now, sleep


@attrs.define
class Wolf:
    gap: float


async def chase(wolf: Wolf) -> None:
    await sleep(0.5)
    wolf.gap /= 2
    print(f"{now():.1f} s  {wolf.gap:g} m behind")


async def attack(wolf: Wolf) -> None:
    await sleep(1.0)
    print(f"{now():.1f} s  bites")


hunt = Sequence(Repeater(Action(chase), 3), Action(attack, precondition=lambda wolf: wolf.gap <= 1))
print(hunt)

with Scheduler() as world:
    world.spawn(hunt, Wolf(gap=8))
    while world.agents:
        world.step(1 / 60)
