"""The body is a state machine. The mind is a tree, which consults the body and is interrupted by it."""

import attrs

from sapwood import (
    Action,
    Guard,
    Priority,
    Race,
    Repeater,
    Scheduler,
    Signal,
    State,
    StateMachine,
    Status,
    Transition,
    Wait,
    now,
    sleep,
    watched,
)


@attrs.define
class Fighter:
    hp: int = watched(10)
    body: str = watched("standing")
    clubbed: Signal[None] = attrs.Factory(Signal)


def say(text: str) -> None:
    print(f"{now():.1f} s  {text}")


async def swing(fighter: Fighter) -> None:
    outcome = "drops the swing"
    try:
        await sleep(1.0)
        outcome = "lands a blow"
    finally:
        say(outcome)


body = StateMachine(
    State("standing", Transition("stunned", on=lambda fighter: fighter.clubbed)),
    State(
        "stunned",
        Transition("standing", after=2.0),
        enter=lambda _: say("is stunned"),
        exit=lambda _: say("comes round"),
    ),
    State("dead", enter=lambda _: say("dies"), result=Status.FAILURE),
    Transition("dead", when=lambda fighter: fighter.hp <= 0, watch="hp"),
    field="body",
)
mind = Repeater(
    Priority(
        Guard(Action(swing), when=lambda fighter: fighter.body == "standing", watch="body"),
        Wait(60, name="helpless"),
    )
)

fighter = Fighter()
with Scheduler() as world:
    world.spawn(Race(body, mind), fighter)  # the end of the body is the end of the mind
    world.step(1.5)
    fighter.clubbed.fire()
    world.step(3.5)
    fighter.hp = 0
    world.step(1)
