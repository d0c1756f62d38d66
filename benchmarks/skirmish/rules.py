"""The game that both engines play, in whole milliseconds. Two packs of five share each field.

slain:        tell those who give chase, lie dead, and respawn
knocked down: lie stunned
otherwise, by priority:
    hurt:         flee, and rest
    has a target: call the pack, at most every 10 s; chase and strike until the target falls; leave
    called:       rally, and take the pack's foe as the target
    else:         fetch loot or patrol, and look for an enemy twice a second

Engines order the events of one instant differently. So each fighter of a field has a slot, one millisecond
in 20, at which its deeds end and its looks fall: no two of them ever write at the same instant.
"""

import attrs

FLEE, REST, CALL, CHASE, STRIKE, LEAVE, RALLY, FETCH, PATROL, STUN, LIE_DEAD = range(11)
_SHORTEST_MS = (1000, 1500, 200, 300, 400, 200, 800, 1000, 1500, 1000, 4000)  # and up to twice that
FULL_HEALTH = 100
LOOK_MS = 500
CALL_COOLDOWN_MS = 10_000
_PACK = 5
_CYCLE_MS = 4 * _PACK  # two packs, and a spare slot after each fighter's


@attrs.define(eq=False)
class Pack:
    members: list = attrs.Factory(list)
    enemies: list = attrs.Factory(list)
    calls: int = 0
    foe: object = None


@attrs.define(eq=False)
class Fighter:
    """Each engine adds `hp` and `target`, and its own means to get a fighter's attention."""

    pack: Pack
    start: int  # which also gives its slot
    roll: int
    luck: int
    score: int = 0
    calls_answered: int = 0


def muster(agents, new_fighter, new_pack):
    fighters = []
    for field in range(agents // (2 * _PACK)):
        ours, theirs = new_pack(), new_pack()
        ours.enemies, theirs.enemies = theirs.members, ours.members
        for seat, pack in enumerate([ours, theirs] * _PACK):
            number = len(fighters)
            start = (field + 2 * seat) % _CYCLE_MS + number * 7 % 50 * _CYCLE_MS
            fighters.append(new_fighter(pack, start, number * 7919 % 32749, number * 104_729 % 32749))
            pack.members.append(fighters[-1])
    return fighters


def milliseconds(fighter, deed, now):
    shortest = _SHORTEST_MS[deed]
    length = shortest + fighter.roll % shortest
    slot = fighter.start + (deed in (FETCH, PATROL))  # these two must not end just as it looks
    return length + (slot - now - length) % _CYCLE_MS


def finish(fighter, deed):
    fighter.roll = (fighter.roll * 219 + 7) % 32749
    fighter.score = (fighter.score * 31 + deed + fighter.hp) % 1000003


def is_slain(fighter):
    return fighter.hp <= 0


def is_hurt(fighter):
    return fighter.hp < 35


def has_target(fighter):
    return fighter.target is not None


def keeps_target(fighter):
    return fighter.target.hp > 0


def is_called(fighter):
    return fighter.calls_answered < fighter.pack.calls


def sees_loot(fighter):
    return fighter.roll % 4 == 0


def _engage(fighter, enemy):
    if enemy.target is None:
        enemy.target = fighter


def look(fighter):
    """Sight is mutual: an enemy that is found gets a target too."""
    fighter.luck = luck = (fighter.luck * 219 + 7) % 32749
    if luck < 200 and (enemy := fighter.pack.enemies[luck % _PACK]).hp > 0:
        fighter.target = enemy
        _engage(fighter, enemy)


def call_pack(fighter):
    pack = fighter.pack
    pack.foe = fighter.target
    pack.calls += 1


def strike(fighter):
    """Gives whether the blow knocks the target down."""
    target = fighter.target
    if target.hp <= 0:
        return False
    target.hp -= 10 + fighter.roll % 21
    _engage(fighter, target)
    return target.hp > 0 and fighter.roll % 8 == 0


def stand_down(fighter):
    fighter.target = None
    fighter.calls_answered = fighter.pack.calls


def join_fight(fighter):
    pack = fighter.pack
    fighter.calls_answered = pack.calls
    if pack.foe.hp > 0:
        fighter.target = pack.foe


def recover(fighter):
    fighter.hp = FULL_HEALTH
    stand_down(fighter)
