"""The skirmish written by hand for SimPy: one process a fighter, and a writer knows whom to interrupt."""

import attrs

from . import rules
from .rules import finish, milliseconds

DEAD, STUNNED, HURT, FIGHTING, CALLED, ROAMING = range(6)  # the most urgent first


@attrs.define(eq=False)
class Fighter(rules.Fighter):
    hp: int = rules.FULL_HEALTH
    target: object = None
    doing: int = DEAD  # nothing interrupts a fighter before its start
    process: object = None
    fell: object = None


def alert(fighter, matter):
    if matter < fighter.doing:
        fighter.doing = matter
        fighter.process.interrupt()


def strike(fighter):
    target = fighter.target
    if rules.strike(fighter):
        alert(target, STUNNED)
    else:
        alert(target, DEAD if rules.is_slain(target) else HURT if rules.is_hurt(target) else FIGHTING)


def on_simpy(agents, seconds):
    import simpy

    env = simpy.Environment()
    timeout = env.timeout

    def roam(f):
        """Until it finds an enemy. The looks need no process of their own."""
        next_look = now = env.now
        while True:
            deed = rules.FETCH if rules.sees_loot(f) else rules.PATROL
            end = now + milliseconds(f, deed, now)
            while next_look < end:
                if next_look > now:
                    yield timeout(next_look - now)
                now, next_look = next_look, next_look + rules.LOOK_MS
                rules.look(f)
                if f.target is not None:
                    return alert(f.target, FIGHTING)
            yield timeout(end - now)
            now = end
            finish(f, deed)

    def live(f):
        may_call_at = 0
        yield timeout(f.start)
        while True:
            try:
                if rules.is_slain(f):
                    f.doing = DEAD
                    f.fell.succeed()
                    yield timeout(milliseconds(f, rules.LIE_DEAD, env.now))
                    finish(f, rules.LIE_DEAD)
                    rules.recover(f)
                    f.fell = env.event()
                elif f.doing == STUNNED:
                    yield timeout(milliseconds(f, rules.STUN, env.now))
                    f.doing = ROAMING
                elif rules.is_hurt(f):
                    f.doing = HURT
                    for deed in (rules.FLEE, rules.REST):
                        yield timeout(milliseconds(f, deed, env.now))
                        finish(f, deed)
                    rules.recover(f)
                elif rules.has_target(f):
                    f.doing = FIGHTING
                    if env.now >= may_call_at:
                        yield timeout(milliseconds(f, rules.CALL, env.now))
                        finish(f, rules.CALL)
                        rules.call_pack(f)
                        may_call_at = env.now + rules.CALL_COOLDOWN_MS
                        for member in f.pack.members:
                            alert(member, CALLED)
                    while rules.keeps_target(f):
                        chase = timeout(milliseconds(f, rules.CHASE, env.now))
                        if chase not in (yield chase | f.target.fell):
                            break
                        finish(f, rules.CHASE)
                        yield timeout(milliseconds(f, rules.STRIKE, env.now))
                        finish(f, rules.STRIKE)
                        strike(f)
                    yield timeout(milliseconds(f, rules.LEAVE, env.now))
                    finish(f, rules.LEAVE)
                    rules.stand_down(f)
                elif rules.is_called(f):
                    f.doing = CALLED
                    yield timeout(milliseconds(f, rules.RALLY, env.now))
                    finish(f, rules.RALLY)
                    rules.join_fight(f)
                else:
                    f.doing = ROAMING
                    yield from roam(f)
            except simpy.Interrupt:
                pass

    fighters = rules.muster(agents, Fighter, rules.Pack)
    for fighter in fighters:
        fighter.process, fighter.fell = env.process(live(fighter)), env.event()
    env.run(until=seconds * 1000 + 0.5)  # run() stops short of the last instant
    return fighters
