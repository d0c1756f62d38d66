"""The monster workload on sapwood, and the list of all engines that play it."""

import functools

import trio

from sapwood import Action, Condition, Repeater, Scheduler, Selector, Sequence, open_scheduler, sleep

from . import monsters as m
from . import peers
from .measure import on_mock_clock


def monster_tree():
    def timed(action):
        async def act(monster):
            await sleep(m.duration(monster, action))
            m.finish(monster, action)

        return Action(act)

    return Repeater(Sequence(Action(m.look), Selector(
        Sequence(Condition(m.hurt), timed(m.FLEE)),
        Sequence(Condition(m.sees_target), Repeater(timed(m.CHASE), 3), timed(m.ATTACK)),
        Sequence(Condition(m.sees_loot), timed(m.MOVE), timed(m.PICK_UP)),
        timed(m.PATROL),
    )))  # fmt: skip


def _stepped(tree, monsters, seconds):
    world = Scheduler()
    for monster in monsters:
        world.spawn(tree, monster)
    world.step(seconds)


def sapwood_stepped(monsters, seconds):
    _stepped(monster_tree(), monsters, seconds)


@functools.cache
def _loaded_tree():
    from .xml_monster import xml_monster_tree

    return xml_monster_tree()


def sapwood_xml(monsters, seconds):
    _stepped(_loaded_tree(), monsters, seconds)


def sapwood_trio(monsters, seconds):
    async def main():
        tree = monster_tree()
        async with open_scheduler() as world:
            for monster in monsters:
                world.spawn(tree, monster)
            await trio.sleep(seconds + m.TICK / 2)

    on_mock_clock(main)


ENGINES = {engine.__name__: engine for engine in [*peers.PEERS, sapwood_stepped, sapwood_trio, sapwood_xml]}
