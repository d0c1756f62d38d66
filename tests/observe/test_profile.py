import gc
import weakref

import pytest
import trio

from sapwood import Action, Inverter, Parallel, Repeater, Scheduler, Selector, Sequence, Timeout, Wait, sleep
from sapwood.observe import Profile
from sapwood.testing import Stage, scripted
from tests.hosts import everywhere, under_trio


class Processor:
    """A clock that moves only when a leaf says that it works."""

    time = 0.0

    def __call__(self):
        return self.time

    def worker(self, name, *bursts, wait=sleep):
        async def work(_):
            for burst in bursts:
                self.time += burst
                await wait(1)

        return Action(work, name=name)


def by_label(profile, value):
    return {record.position.node.label: value(record) for record in profile.nodes()}


def test_the_table_sums_over_agents():
    aim = scripted("Aim", 1, [True, False, False, False])
    tree = Repeater(Selector(aim, Timeout(scripted("Walk", 9), 2), scripted("Sit"), Wait(7)), 4)
    profile = Profile(clock=lambda: 0)
    with Stage(trace=False) as stage:
        stage.spawn(tree).observe(profile)
        stage.spawn(tree).observe(profile)
        stage.run()
    assert str(profile).splitlines() == [
        "visits  success  interrupts  game s  CPU ms  own ms  node",
        "     2     100%           0   20.00    0.00    0.00  Repeater(4)",
        "     8     100%           0   20.00    0.00    0.00  └── Selector",
        "     8      25%           0    8.00    0.00    0.00      ├── Action Aim",
        "     6       0%           0   12.00    0.00    0.00      ├── Timeout(2)",
        "     6        -           6   12.00    0.00    0.00      │   └── Action Walk",
        "     6     100%           0    0.00    0.00    0.00      ├── Action Sit",
        "     0        -           0    0.00    0.00    0.00      └── Wait(7)",
    ]
    assert profile.nodes(tree) == profile.nodes()


@everywhere
async def test_cpu_goes_to_the_node_whose_code_ran(stage):
    cpu = Processor()
    profile = Profile(clock=cpu)
    both = Parallel(cpu.worker("left", 1, 2, 4), cpu.worker("right", 8, 16))
    stage.spawn(Sequence(both, Timeout(cpu.worker("last", 32, 64, 128), 1.5))).observe(profile)
    stage.spawn(Repeater(cpu.worker("stranger", 1000)))
    await stage.play(9)
    assert by_label(profile, lambda record: (record.cpu, record.own_cpu)) == {
        "Sequence": (127, 0),
        "Parallel": (31, 0),
        "left": (7, 7),
        "right": (24, 24),
        "Timeout(1.5)": (96, 0),
        "last": (96, 96),
    }


@under_trio
async def test_steps_after_io_are_timed_too(stage):
    cpu = Processor()
    profile = Profile(clock=cpu)
    stage.spawn(Timeout(cpu.worker("fetch", 1, 2, 4, wait=trio.sleep), 1.5)).observe(profile)
    await stage.play(9)
    assert by_label(profile, lambda record: (record.own_cpu, record.interrupts))["fetch"] == (3, 1)


def test_a_profile_can_be_taken_off_and_put_on_again_midway():
    cpu = Processor()
    profile = Profile(clock=cpu)
    with Scheduler() as world:
        agent = world.spawn(Repeater(Sequence(cpu.worker("A", 1, 1), cpu.worker("B", 10, 10))))
        agent.observe(profile)
        world.step(0.5)
        agent.unobserve(profile)
        world.step(2)  # A ends unseen, and B starts unseen
        agent.observe(profile)
        world.step(5)
    figures = by_label(profile, lambda record: (record.visits, record.successes, record.game_time))
    assert (figures["A"], figures["B"]) == ((2, 1, 2), (1, 0, 1.5))
    assert by_label(profile, lambda record: record.own_cpu)["B"] == 20


def test_an_ending_that_was_missed_does_not_confuse_the_next():
    profile = Profile()
    with Scheduler() as world:
        agent = world.spawn(Sequence(Sequence(Wait(1), Wait(2))))
        agent.observe(profile)
        world.step(0.5)
        agent.unobserve(profile)
        world.step(1)
        agent.observe(profile)
        world.step(5)
    assert [(record.visits, record.game_time) for record in profile.nodes()] == [
        (1, 3),
        (1, 3),
        (1, 0),
        (0, 0),
    ]


def test_it_keeps_no_agent_alive():
    profile = Profile()
    with Scheduler() as world:
        agent = world.spawn(Repeater(Wait(1)))
        agent.observe(profile)
        world.step(3)
        agent.unobserve(profile)
    agent = weakref.ref(agent)
    gc.collect()
    assert agent() is None and profile.nodes()[0].cpu > 0


def test_the_deepest_tree_can_be_profiled():
    tree, profile = Wait(1), Profile()
    for _ in range(255):
        tree = Inverter(tree)
    with Stage() as stage:
        stage.spawn(tree).observe(profile)
        stage.run()
    assert [record.visits for record in profile.nodes()] == [1] * 256


def test_bad_input():
    assert "no node" in str(Profile())
    with pytest.raises(TypeError, match="a tree or an agent"):
        Profile().nodes("patrol")
