"""The monster workload on sapwood, and the list of all engines that play it."""

import functools

import trio

from sapwood import Action, Condition, Repeater, Scheduler, Selector, Sequence, open_scheduler, sleep

from . import monsters as m
from . import peers
from .measure import on_mock_clock
from .paces import LOCKSTEP


def monster_tree(duration=m.duration):
    def timed(action):
        async def act(monster):
            await sleep(duration(monster, action))
            m.finish(monster, action)

        return Action(act)

    return Repeater(Sequence(Action(m.look), Selector(
        Sequence(Condition(m.hurt), timed(m.FLEE)),
        Sequence(Condition(m.sees_target), Repeater(timed(m.CHASE), 3), timed(m.ATTACK)),
        Sequence(Condition(m.sees_loot), timed(m.MOVE), timed(m.PICK_UP)),
        timed(m.PATROL),
    )))  # fmt: skip


def _spawn(world, tree, monsters, pace):
    for monster, start in pace.with_starts(monsters):
        world.spawn(tree, monster, delay=start)


def _stepped(tree, monsters, seconds, pace=LOCKSTEP):
    world = Scheduler()
    _spawn(world, tree, monsters, pace)
    world.step(seconds)


def sapwood_stepped(monsters, seconds, pace=LOCKSTEP):
    _stepped(monster_tree(pace.duration), monsters, seconds, pace)


@functools.cache
def _loaded_tree():
    from .xml_monster import xml_monster_tree

    return xml_monster_tree()


def sapwood_xml(monsters, seconds):
    _stepped(_loaded_tree(), monsters, seconds)


def sapwood_trio(monsters, seconds, pace=LOCKSTEP):
    async def main():
        tree = monster_tree(pace.duration)
        async with open_scheduler() as world:
            _spawn(world, tree, monsters, pace)
            await trio.sleep(pace.just_after(seconds))

    on_mock_clock(main)


ENGINES = {engine.__name__: engine for engine in [*peers.PEERS, sapwood_stepped, sapwood_trio, sapwood_xml]}
