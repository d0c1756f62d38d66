"""No agent harms the others, or vanishes."""

import asyncio
import dataclasses
import signal
import threading

import pytest
import trio

from sapwood import (
    Action,
    Agent,
    Ensure,
    EventKind,
    Guard,
    LivelockError,
    Parallel,
    Priority,
    Race,
    Repeater,
    Scheduler,
    Sequence,
    Service,
    Signal,
    Status,
    Timeout,
    Uninterruptible,
    Wait,
    WaitForSignal,
    current_agent,
    open_scheduler,
    shield,
    sleep,
)  # fmt: skip
from sapwood._diagnostics import livelock
from sapwood.testing import scripted
from tests.conftest import REAL_JOBS_PER_INSTANT
from tests.hosts import HOSTS, LIVE_HOSTS, TRIO_HOSTS, Npc, everywhere, is_a, is_b, run_live, run_on

every_host = pytest.mark.parametrize("host", HOSTS)


def crashes_of(host, test):
    errors = {}
    run_on(host, test, on_error=lambda agent, error: errors.update({agent.name: error}))
    return errors


@pytest.mark.parametrize("fork", [Parallel, Race])
@everywhere
async def test_a_guard_that_trips_as_its_branches_start_waits_for_the_frame(stage, fork):
    stage.spawn(Repeater(Guard(fork(scripted("Never", 1)), when=is_a, hold=is_b, watch="b")), Npc(a=True))
    stage.spawn(scripted("Bystander", 0.5))
    await stage.play(1)
    assert stage.log == "+Bystander@0 =Bystander@0.5"


def flip(npc):
    npc.a = not npc.a


async def spawn_and_wait(_):
    while True:
        await current_agent().scheduler.spawn(Action(id, precondition=bool)).wait()


async def run_for_ever(_):
    while True:
        await Agent(Sequence()).run()


SPINS = {
    "own writes": Repeater(
        Ensure(Guard(Parallel(Action(flip), Wait(1)), when=is_a, watch="a"), Action(flip))
    ),
    "spawns": Action(spawn_and_wait),
    "nested runs": Action(run_for_ever),
    "branches": Repeater(Parallel(Sequence()), 10**12),
    "shielded": Uninterruptible(Action(run_for_ever)),
    "in cleanup": Ensure(Sequence(), Action(run_for_ever)),
}


@pytest.mark.usefixtures("quick_livelocks")
@pytest.mark.parametrize("spin", SPINS)
@pytest.mark.parametrize("host", ["stepped", "hand-off"])
def test_a_livelock_ends_its_culprit_and_spares_those_who_listen(host, spin):
    async def test(stage):
        npc, echo = Npc(a=True), Signal()
        stage.spawn(Repeater(WaitForSignal("a", receive=lambda *_: echo.fire())), npc, name="listener")
        stage.spawn(Repeater(Parallel(WaitForSignal(echo))), name="second listener")
        stage.spawn(SPINS[spin], npc, name="spinner")
        stage.spawn(scripted("Bystander", 1))
        await stage.play(1)
        assert stage.log == "+Bystander@0 =Bystander@1"

    errors = crashes_of(host, test)
    assert {name: type(error) for name, error in errors.items()} == {"spinner": LivelockError}


def test_a_chain_of_agents_that_each_spawn_the_next_is_stopped():
    async def multiply(_):
        world.spawn(tree)
        await sleep(9)

    tree, errors = Action(multiply), []
    with Scheduler(on_error=lambda agent, error: errors.append(type(error))) as world:
        world.spawn(tree)
        world.step(1)
        assert (world.now, set(errors)) == (1, {LivelockError})


def test_much_finite_work_at_one_instant_is_no_livelock(monkeypatch):
    async def boss(_):
        for _ in range(100_000):
            await world.spawn(job).wait()

    monkeypatch.setattr(livelock, "JOBS_PER_INSTANT", REAL_JOBS_PER_INSTANT)
    job = Sequence()
    with Scheduler() as world:
        agent = world.spawn(Action(boss))
        world.step(0)
    assert agent.status is Status.SUCCESS


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    item: str = "apple"


class Hostile(Exception):
    __notes__ = property(lambda self: 1 / 0)
    __hash__ = None

    def __bool__(self):
        return False

    def __str__(self):
        raise ValueError

    __eq__ = __repr__ = __str__


def raising(error):
    def fail(*_):
        raise error

    return fail


PLACES = {
    "leaf": Action,
    "branch": lambda fail: Parallel(Wait(9), Action(fail)),
    "condition": lambda fail: Guard(Wait(9), when=lambda _: True, hold=fail),
    "service": lambda fail: Service(Wait(9), fail, every=1),
    "cleanup": lambda fail: Timeout(Ensure(Wait(9), Action(fail)), 1),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("kind", [Frozen, Hostile, GeneratorExit, BaseException])
@every_host
def test_an_awkward_exception_ends_its_agent_alone_after_its_cleanup(host, kind, place):
    async def test(stage):
        stage.spawn(Ensure(PLACES[place](raising(error)), scripted("Cleanup")), name="culprit")
        stage.spawn(scripted("Bystander", 2))
        await stage.play(2)
        assert [entry.leaf for entry in stage.entries if entry.kind is EventKind.SUCCESS] == [
            "Cleanup",
            "Bystander",
        ]

    error = kind()
    ((name, reported),) = crashes_of(host, test).items()
    assert name == "culprit" and (reported if isinstance(error, Exception) else reported.__cause__) is error


@every_host
def test_a_frozen_exception_leaves_the_block_as_it_is(host):
    async def test(stage):
        stage.spawn(Action(raising(Frozen())))
        await stage.play(1)

    with pytest.raises(Frozen) as caught:
        run_on(host, test)
    assert caught.value.__notes__ == ["in agent 'agent-0' at fail (0)"]


@pytest.mark.parametrize("host", LIVE_HOSTS)
def test_a_frozen_exception_passes_through_run_and_shield(host):
    async def main():
        async with open_scheduler() as world:
            with shield(1):
                await Agent(Action(raising(Frozen()))).run(world)

    with pytest.raises(Frozen):
        run_live(host, main)


def test_an_exception_that_a_crowd_shares_keeps_few_notes_and_names_the_last():
    error, last_notes = KeyError(), []
    with Scheduler(on_error=lambda agent, error: last_notes.append(error.__notes__[-1])) as world:
        for _ in range(100):
            world.spawn(Action(raising(error)))
        world.step(0)
    assert last_notes == [f"in agent 'agent-{number}' at fail (0)" for number in range(100)]
    assert len(error.__notes__) == 10


@pytest.mark.parametrize("wrap", [Sequence, Parallel])
@every_host
def test_a_cancellation_that_nobody_asked_for_is_an_error(host, wrap):
    async def keep(caught):
        try:
            await sleep(9)
        except BaseException as cancellation:
            caught.append(cancellation)
            raise

    async def test(stage):
        caught = []
        stage.spawn(Timeout(Action(keep), 1), caught)
        stage.spawn(wrap(Action(lambda _: raising(caught[0])(), name="stray")), name="victim", delay=2)
        await stage.play(3)

    ((name, error),) = crashes_of(host, test).items()
    assert (name, "nobody asked" in str(error), "> stray" in error.__notes__[0]) == ("victim", True, True)
    assert isinstance(error.__cause__, asyncio.CancelledError | trio.Cancelled)


@everywhere
async def test_agents_nested_to_any_depth_can_be_paused_and_interrupted(stage):
    async def descend(depth):
        await (Agent(tree, depth - 1).run() if depth else sleep(100))

    tree = Parallel(Action(descend))
    agent = stage.spawn(Timeout(tree, 2), 600)
    stage.at(1, agent.pause)
    stage.at(3, agent.resume)
    await stage.play(3.9)
    assert not agent.done
    await stage.play(0.1)
    assert (agent.status, stage.world.agents) == (Status.FAILURE, ())


def test_a_call_that_posts_itself_runs_once_a_step_and_at_close():
    calls = []

    def again():
        calls.append(world.now)
        if len(calls) < 3:
            world.call_from_thread(again)

    with Scheduler() as world:
        world.call_from_thread(again)
        world.step(1)
        world.step(1)
    assert calls == [0, 1, 2]


@every_host
def test_a_call_that_was_accepted_is_made_before_the_agents_are_cancelled(host):
    async def test(stage):
        agent = stage.spawn(Wait(9))
        await stage.play(1)
        thread = threading.Thread(
            target=stage.world.call_from_thread, args=(lambda: seen.append(agent.done),)
        )
        thread.start()
        thread.join()

    seen = []
    run_on(host, test)
    assert seen == [False]


def press(*_):
    signal.raise_signal(signal.SIGINT)
    pytest.fail("Ctrl-C did not stop this function")


@pytest.mark.parametrize(
    "tree",
    [
        Guard(Wait(9), when=lambda _: True, hold=press),
        Priority(Guard(Wait(1), when=lambda npc: npc.a and press(), watch="a"), Wait(9)),
        Service(Wait(9), lambda npc: npc.a and press(), every=2),
        Timeout(Wait(1), press),
    ],
    ids=["hold", "takeover", "service", "duration"],
)
@pytest.mark.parametrize("host", ["stepped", "traced", *TRIO_HOSTS])
def test_ctrl_c_stops_any_function_of_the_users(host, tree):
    async def test(stage):
        npc = Npc()
        stage.spawn(tree, npc)
        stage.write(1, npc, a=True)
        await stage.play(5)

    with pytest.raises(KeyboardInterrupt):
        run_on(host, test)


@pytest.mark.parametrize("moment", range(4))
@pytest.mark.parametrize("host", ["stepped", *TRIO_HOSTS])
def test_ctrl_c_in_an_observer_leaves_no_start_without_its_ending(host, moment):
    async def test(stage):
        agent = stage.spawn(Sequence(Wait(1)))
        agent.observe(lambda event: before.append(event.kind))
        agent.observe(lambda event: len(before) == moment + 1 and press())
        agent.observe(lambda event: after.append(event.kind))
        await stage.play(2)

    before, after = [], []
    with pytest.raises(KeyboardInterrupt):
        run_on(host, test)
    assert before == after and len(before) == 2 * before.count(EventKind.START)


@pytest.mark.parametrize("hook", ["before_step", "after_step"])
def test_ctrl_c_in_a_step_hook_runs_the_cleanup(hook):
    hooks = {"before_step": lambda *_: None, hook: lambda *_: world.now == 2 and press()}
    observer = type("Observer", (), {"__call__": lambda *_: None, **hooks})()
    cleaned = []
    with pytest.raises(KeyboardInterrupt), Scheduler() as world:
        world.spawn(Ensure(Repeater(Wait(1)), Action(lambda _: cleaned.append(1)))).observe(observer)
        world.step(5)
    assert cleaned == [1]


@pytest.mark.usefixtures("quick_livelocks")
def test_a_livelock_that_on_error_starts_again_leaves_the_scheduler():
    world = Scheduler(on_error=lambda agent, error: world.spawn(agent.tree))
    with pytest.raises(LivelockError, match="delay"), world:
        world.spawn(Action(lambda _: {}["key"]))
        world.step(1)
