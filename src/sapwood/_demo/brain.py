"""The one tree that all monsters share. Every guard watches a field or a signal, so none polls."""

from .. import (
    Action,
    Condition,
    Cooldown,
    ForceSuccess,
    Guard,
    Inverter,
    Node,
    Priority,
    Probability,
    Repeater,
    Selector,
    Sequence,
    Signal,
    State,
    StateMachine,
    Status,
    Transition,
    Wait,
)
from . import actions as do
from . import senses as sense
from .arena import Monster


def _pack_call(monster: Monster) -> Signal[Monster]:
    return monster.pack.call


def _knocked_down(monster: Monster) -> Signal[None]:
    return monster.knocked_down


def _until_an_enemy_is_found(step: Node[Monster], name: str) -> Node[Monster]:
    return Repeater(Sequence(Inverter(Condition(sense.finds_target)), step), stop_on_failure=True, name=name)


_roam = _until_an_enemy_is_found(
    Selector(
        Sequence(Condition(sense.finds_loot), Action(do.move_to_loot), Action(do.pick_up), name="loot"),
        Probability((3, Action(do.patrol)), (2, Action(do.stand))),
    ),
    "roam",
)

_exchange: Node[Monster] = Selector(
    Sequence(Condition(sense.is_crowded), Action(do.keep_distance), Action(do.shoot)),
    Action(do.shoot, precondition=sense.has_a_shot),
    Action(do.attack, precondition=sense.in_reach),
    Action(do.chase),
)

_fight: Node[Monster] = Sequence(
    ForceSuccess(Cooldown(Action(do.call_pack), 10)),
    Inverter(Repeater(Sequence(Condition(sense.keeps_target), _exchange), stop_on_failure=True)),
    Inverter(Action(do.leave_fight)),  # the failure falls to the next branch of the Priority
)

_mind: Node[Monster] = Priority(
    Guard(Sequence(Action(do.flee), Action(do.rest)), when=sense.is_hurt, watch="hp", name="hurt"),
    Guard(_fight, when=sense.has_target, watch="target", name="fight"),
    Guard(
        _until_an_enemy_is_found(Action(do.follow), "rally"),
        when=sense.is_called,
        watch=_pack_call,
        name="called",
    ),
    _roam,
    name="mind",
)

BRAIN: Node[Monster] = StateMachine(
    State("standing", Transition("stunned", on=_knocked_down), tree=Repeater(_mind)),
    State("stunned", Transition("standing", after=1.5), enter=do.fall_stunned),
    State(
        "dead",
        Transition("standing", on=Status.SUCCESS),
        enter=do.die,
        tree=Sequence(Wait(5, name="lie_dead"), Action(do.respawn)),
    ),
    Transition("dead", when=sense.is_slain, watch="hp"),
    field="body",
    name="body",
)
