"""The skirmish as a state machine over a tree, in the shape of the demo's brain."""

import attrs

from sapwood import (
    Action,
    Condition,
    Cooldown,
    ForceSuccess,
    Guard,
    Inverter,
    Priority,
    Race,
    Repeater,
    Scheduler,
    Selector,
    Sequence,
    Service,
    Signal,
    State,
    StateMachine,
    Status,
    Transition,
    WaitForSignal,
    now,
    sleep,
    watched,
)

from . import rules

FRAMES_A_SECOND = 20


@attrs.define(eq=False)
class Pack(rules.Pack):
    call: Signal = attrs.Factory(Signal)


@attrs.define(eq=False)
class Fighter(rules.Fighter):
    hp: int = watched(rules.FULL_HEALTH)
    target: object = watched(None)
    knocked_down: Signal = attrs.Factory(Signal)
    fell: Signal = attrs.Factory(Signal)


def do(deed, effect=None):
    async def act(fighter):
        await sleep(rules.milliseconds(fighter, deed, round(now() * 1000)) / 1000)
        rules.finish(fighter, deed)
        if effect:
            effect(fighter)

    return Action(act)


def call_pack(fighter):
    rules.call_pack(fighter)
    fighter.pack.call.fire()


def strike(fighter):
    if rules.strike(fighter):
        fighter.target.knocked_down.fire()


def stun_seconds(fighter):
    return rules.milliseconds(fighter, rules.STUN, round(now() * 1000)) / 1000


def brain():
    chase = Race(do(rules.CHASE), Inverter(WaitForSignal(lambda fighter: fighter.target.fell)))
    exchange = Sequence(Condition(rules.keeps_target), chase, do(rules.STRIKE, strike))
    fight = Sequence(
        ForceSuccess(Cooldown(do(rules.CALL, call_pack), rules.CALL_COOLDOWN_MS / 1000)),
        Inverter(Repeater(exchange, stop_on_failure=True)),
        do(rules.LEAVE, rules.stand_down),
    )
    roam = Repeater(Selector(Sequence(Condition(rules.sees_loot), do(rules.FETCH)), do(rules.PATROL)))
    mind = Priority(
        Guard(Sequence(do(rules.FLEE), do(rules.REST, rules.recover)), when=rules.is_hurt, watch="hp"),
        Guard(fight, when=rules.has_target, watch="target"),
        Guard(do(rules.RALLY, rules.join_fight), when=rules.is_called, watch=lambda f: f.pack.call),
        Service(roam, rules.look, every=rules.LOOK_MS / 1000),
    )
    return StateMachine(
        State("standing", Transition("stunned", on=lambda f: f.knocked_down), tree=Repeater(mind)),
        State("stunned", Transition("standing", after=stun_seconds)),
        State(
            "dead",
            Transition("standing", on=Status.SUCCESS),
            enter=lambda fighter: fighter.fell.fire(),
            tree=do(rules.LIE_DEAD, rules.recover),
        ),
        Transition("dead", when=rules.is_slain, watch="hp"),
    )


def on_sapwood(agents, seconds):
    fighters = rules.muster(agents, Fighter, Pack)
    world, tree = Scheduler(), brain()
    for fighter in fighters:
        world.spawn(tree, fighter, delay=fighter.start / 1000)
    for _ in range(seconds * FRAMES_A_SECOND):
        world.step(1 / FRAMES_A_SECOND)
    return fighters
