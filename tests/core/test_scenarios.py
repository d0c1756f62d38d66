"""Faults and wishes that users of other engines have reported."""

import math
from types import SimpleNamespace

import pytest

from sapwood import (
    Action,
    Condition,
    Cooldown,
    Ensure,
    ForceSuccess,
    Guard,
    Inverter,
    Parallel,
    Priority,
    Repeater,
    ResumingSequence,
    Retry,
    Scheduler,
    Selector,
    Sequence,
    Service,
    Status,
    Timeout,
    Wait,
    changed,
    current_agent,
    next_frame,
    now,
    shield,
    sleep,
)  # fmt: skip
from sapwood.testing import scripted
from tests.hosts import Npc, everywhere, is_a

WATCHING = pytest.mark.parametrize("looks", [{"watch": "a"}, {"every": 0.5}, {}], ids=str)


def flee_or(patrol, **looks):
    return Priority(Guard(scripted("Flee", 2), when=is_a, **looks), patrol)


@WATCHING
@everywhere
async def test_danger_breaks_off_a_patrol(stage, looks):
    npc = Npc()
    agent = stage.spawn(flee_or(scripted("Patrol", 10), **looks), npc)
    stage.write(3, npc, a=True)
    await stage.play(5)
    assert stage.log == "+Patrol@0 xPatrol@3 +Flee@3 =Flee@5"
    assert agent.status is Status.SUCCESS


@pytest.mark.parametrize(
    "wrap",
    [
        Selector,
        Inverter,
        Repeater,
        Retry,
        ForceSuccess,
        Parallel,
        lambda child: Timeout(child, 20),
        lambda child: Cooldown(child, 20),
        lambda child: Guard(child, when=is_a),
        lambda child: Ensure(child, Sequence()),
        lambda child: Service(child, id, every=1),
    ],
)
@everywhere
async def test_a_guard_stops_a_nested_action_once(stage, wrap):
    npc = Npc(a=True)
    walk = Guard(Selector(wrap(scripted("Walk", 10)), scripted("Never")), when=is_a, watch="a")
    agent = stage.spawn(Selector(walk, scripted("Sit", 1)), npc)
    stage.write(2, npc, a=False)
    await stage.play(3)
    assert stage.log == "+Walk@0 xWalk@2 +Sit@2 =Sit@3"
    assert agent.status is Status.SUCCESS


def drive(*script):
    return Ensure(Sequence(scripted("On"), scripted("Drive", *script)), scripted("Off"))


@everywhere
async def test_cleanup_runs_before_the_next_branch(stage):
    stage.spawn(Selector(Timeout(drive(10), 4), scripted("Next")))
    await stage.play(4)
    assert stage.log == "+On@0 =On@0 +Drive@0 xDrive@4 +Off@4 =Off@4 +Next@4 =Next@4"


@pytest.mark.parametrize(("script", "mark"), [((1, True), "="), ((1, False), "-"), ((9,), "x")])
@everywhere
async def test_cleanup_runs_once_however_the_child_ends(stage, script, mark):
    agent = stage.spawn(drive(*script))
    await stage.play(1)
    agent.cancel()
    await stage.play(1)
    assert stage.log == f"+On@0 =On@0 +Drive@0 {mark}Drive@1 +Off@1 =Off@1"
    assert agent.status is {"=": Status.SUCCESS, "-": Status.FAILURE, "x": None}[mark]


@everywhere
async def test_the_new_branch_waits_for_slow_cleanup(stage):
    npc = Npc()
    agent = stage.spawn(flee_or(scripted("Patrol", 10, cleanup=2), watch="a"), npc)
    other = stage.spawn(scripted("Other", 4))
    stage.write(3, npc, a=True)
    await stage.play(7)
    assert stage.log_of(agent) == "+Patrol@0 xPatrol@5 +Flee@5 =Flee@7"
    assert stage.log_of(other) == "+Other@0 =Other@4"


@everywhere
async def test_grace_cuts_slow_cleanup_short(stage):
    async def patrol(npc):
        try:
            await sleep(10)
        finally:
            with shield(1):
                await sleep(2)
            npc.notes.append(now())

    npc = Npc()
    stage.spawn(flee_or(Action(patrol), watch="a"), npc)
    stage.write(3, npc, a=True)
    await stage.play(6)
    assert (stage.log, npc.notes) == ("+Flee@4 =Flee@6", [4])


@everywhere
async def test_guards_are_checked_again_after_cleanup(stage):
    npc = Npc()
    stage.spawn(flee_or(scripted("Patrol", 10, cleanup=2), watch="a"), npc)
    stage.write(3, npc, a=True)
    stage.write(4, npc, a=False)
    await stage.play(15)
    assert stage.log == "+Patrol@0 xPatrol@5 +Patrol@5 =Patrol@15"


@everywhere
async def test_the_next_branch_sees_what_a_loser_wrote(stage):
    forever = Ensure(scripted("Forever", math.inf), Action(lambda npc: setattr(npc, "a", True)))
    report = Sequence(Condition(is_a), scripted("Report"))
    stage.spawn(Selector(Parallel(forever, scripted("Fails", 1, False)), report), Npc())
    await stage.play(1)
    assert stage.log == "+Forever@0 +Fails@0 -Fails@1 xForever@1 +Report@1 =Report@1"


@everywhere
async def test_parallel_runs_each_child_once(stage):
    agent = stage.spawn(Parallel(scripted("A", 2), scripted("B", 3)))
    await stage.play(3)
    assert (stage.log, agent.status) == ("+A@0 +B@0 =A@2 =B@3", Status.SUCCESS)


@everywhere
async def test_a_busy_retry_lets_the_clock_move(stage):
    npc = Npc()
    stage.spawn(Sequence(Retry(Condition(is_a)), scripted("Through")), npc)
    stage.write(1.01, npc, a=True)
    await stage.play(2)
    assert stage.log == "+Through@1.05 =Through@1.05"


@WATCHING
@everywhere
async def test_nothing_runs_after_the_write_that_ends_a_guard(stage, looks):
    npc = Npc(a=True)
    steer = Action(lambda npc: npc.notes.append(npc.a))
    agent = stage.spawn(Guard(Repeater(steer), when=is_a, **looks), npc)
    stage.write(1, npc, a=False)
    await stage.play(1)
    assert (npc.notes, agent.status) == ([True] * 20, Status.FAILURE)


@everywhere
async def test_a_squad_reacts_in_spawn_order(stage):
    squad = Npc()
    tree = flee_or(scripted("Patrol", 10), watch=lambda squad: changed(squad, "a"))
    stage.spawn(tree, squad, name="one")
    stage.spawn(tree, squad, name="two")
    stage.write(2, squad, a=True)
    await stage.play(2)
    assert [f"{entry.agent} {entry}" for entry in stage.entries[2:]] == [
        "one xPatrol@2", "one +Flee@2", "two xPatrol@2", "two +Flee@2",
    ]  # fmt: skip


@everywhere
async def test_a_long_timeout_is_exact_and_takes_no_real_time(stage):
    stage.spawn(Selector(Timeout(Wait(7200), 3600), scripted("Late")))
    await stage.play(7200)
    assert stage.log == "+Late@3600 =Late@3600"


@everywhere
async def test_a_pause_freezes_deadlines_and_cooldowns(stage):
    agent = stage.spawn(Timeout(scripted("A", 5), 6))
    cooling = stage.spawn(Repeater(Selector(Cooldown(scripted("Shot"), 5), Wait(1))))
    other = stage.spawn(scripted("Other", 7))
    stage.at(2, lambda: (agent.pause(), cooling.pause()))
    stage.at(12, lambda: (agent.resume(), cooling.resume()))
    await stage.play(16)
    assert (stage.log_of(agent), agent.status) == ("+A@0 =A@15", Status.SUCCESS)
    assert stage.log_of(cooling) == "+Shot@0 =Shot@0 +Shot@15.05 =Shot@15.05"
    assert stage.log_of(other) == "+Other@0 =Other@7"


@everywhere
async def test_a_duration_is_read_on_entry(stage):
    subject = SimpleNamespace(delay=4)
    tree = Repeater(Sequence(scripted("Hit"), Wait(lambda s: s.delay)), 2)
    stage.spawn(Sequence(tree, scripted("End")), subject)
    stage.write(2, subject, delay=1)
    await stage.play(9)
    assert stage.log == "+Hit@0 =Hit@0 +Hit@4 =Hit@4 +End@5 =End@5"


@everywhere
async def test_the_first_spawned_takes_the_last_apple(stage):
    tree = Sequence(Wait(1), Condition(lambda apples: apples and apples.pop()))
    for _ in range(100):
        apples = ["apple"]
        agents = [stage.spawn(tree, apples) for _ in range(5)]
        await stage.play(1)
        assert [agent.status for agent in agents] == [Status.SUCCESS] + [Status.FAILURE] * 4


@everywhere
async def test_a_leaf_swaps_its_own_tree(stage):
    new = scripted("New", 1, effect=lambda npc: npc.notes.append("same subject"))
    swap = Action(lambda _: current_agent().swap(new))
    npc = Npc()
    agent = stage.spawn(Parallel(scripted("Hum", math.inf), Sequence(Wait(2), swap, scripted("Never"))), npc)
    await stage.play(3)
    assert stage.log == "+Hum@0 xHum@2 +New@2 =New@3"
    assert (agent.tree, agent.status, npc.notes) == (new, Status.SUCCESS, ["same subject"])


@everywhere
async def test_a_sleeping_crowd_costs_nothing(stage):
    checks = []

    def alert(npc):
        checks.append(npc)
        return npc.a

    tree = Priority(Guard(scripted("Fight", 1), when=alert, watch="a"), Wait(60))
    crowd = [Npc() for _ in range(10_000 if stage.host in ("stepped", "hand-off") else 200)]
    for npc in crowd:
        stage.spawn(tree, npc)
    await stage.play(0)
    checks.clear()
    wakeups = stage.world.statistics().wakeups
    await stage.play(30)
    assert (checks, stage.world.statistics().wakeups) == ([], wakeups)
    crowd[77].a = True
    await stage.play(0)
    assert (set(checks), stage.world.statistics().wakeups) == ({crowd[77]}, wakeups + 1)
    assert stage.log == "+Fight@30"


@WATCHING
@everywhere
async def test_a_cooldown_counts_as_part_of_the_guard(stage, looks):
    attack = Guard(Cooldown(scripted("Attack", 1), 5), when=is_a, **looks)
    stage.spawn(Repeater(Priority(attack, scripted("Patrol", 30))), Npc(a=True))
    await stage.play(12)
    assert stage.log == (
        "+Attack@0 =Attack@1 +Patrol@1 xPatrol@6 +Attack@6 =Attack@7 +Patrol@7 xPatrol@12 +Attack@12"
    )


@pytest.mark.parametrize(
    ("kind", "rest"), [(Sequence, "+A@5 =A@7 +B@7"), (ResumingSequence, "+B@5 =B@9 +C@9 =C@10 +A@10")]
)
@everywhere
async def test_a_job_after_a_fight(stage, kind, rest):
    fight = scripted("Fight", 2, effect=lambda npc: setattr(npc, "a", False))
    job = kind(scripted("A", 2), scripted("B", 4), scripted("C", 1))
    npc = Npc()
    stage.spawn(Repeater(Priority(Guard(fight, when=is_a, watch="a"), job)), npc)
    stage.write(3, npc, a=True)
    await stage.play(10)
    assert stage.log == f"+A@0 =A@2 +B@2 xB@3 +Fight@3 =Fight@5 {rest}"


@everywhere
async def test_whatever_is_awaitable_is_awaited(stage):
    class Speaker:
        async def __call__(self, npc):
            await sleep(1)
            npc.notes.append(now())
            return False

    speak, npc = Speaker(), Npc()
    stage.spawn(Selector(Action(lambda npc: speak(npc)), Action(speak), Condition(speak)), npc)
    await stage.play(3)
    assert npc.notes == [1, 2, 3]


def test_a_walker_moves_once_a_step():
    moves = []

    async def walk(_):
        while True:
            moves.append(await next_frame())

    with Scheduler() as world:
        world.spawn(Action(walk))
        for step in range(600):
            world.step(1 / 60)
            assert len(moves) == step + 1
        assert set(moves) == {0.016, 0.017}
        assert sum(moves) == pytest.approx(world.now) == 10
