"""A cycle that changes nothing is stopped early, and work that gets somewhere keeps the whole budget."""

import itertools
import random
from types import SimpleNamespace

import pytest

import sapwood as sw
from sapwood._diagnostics import livelock
from tests.core.test_isolation import SPINS
from tests.hosts import Npc, run_on

ROUNDS = 5000  # of two steps each, which lasts through several looks


@pytest.fixture(autouse=True)
def early_looks(monkeypatch):
    limits = {"JOBS_PER_INSTANT": 30_000, "STRIDE": 1000, "FIRST_LOOK": 2000, "WARN_AFTER": 1e9}
    for name, value in limits.items():
        monkeypatch.setattr(livelock, name, value)
    monkeypatch.setattr(livelock.LivelockDetector.run, "__defaults__", (livelock.STRIDE,))


def rally(world, goes_on, subject=None, times=None):
    """Two agents, neither of which has a loop that could end by itself."""
    ping, pong = sw.Signal(), sw.Signal()
    answer = sw.Sequence(sw.WaitForSignal(pong), sw.Condition(goes_on), sw.Action(lambda _: ping.fire()))
    world.spawn(sw.Repeater(sw.WaitForSignal(ping, receive=lambda *_: pong.fire())), name="tom")
    world.spawn(sw.Repeater(answer, times), subject, name="jerry")
    world.spawn(sw.Action(lambda _: ping.fire()))


def by_mail(world, answer=lambda message: message):
    def forward(mailbox, message):
        if (reply := answer(message)) is not None:
            mailbox.put(reply)

    first, second = sw.Mailbox(), sw.Mailbox()
    first.put(ROUNDS * 2)
    world.spawn(sw.Repeater(sw.Receive(first, receive=forward)), second, name="tom")
    world.spawn(sw.Repeater(sw.Receive(second, receive=forward)), first, name="jerry")


def by_machines(world):
    npc = Npc()
    for name, mine, other in (("tom", "a", "b"), ("jerry", "b", "a")):
        flip = sw.Action(lambda npc, mine=mine: setattr(npc, mine, not getattr(npc, mine)))
        world.spawn(sw.StateMachine(sw.State("s", sw.Transition("s", on=other), tree=flip)), npc, name=name)


def spinning(name):
    return lambda world: world.spawn(SPINS[name], Npc(a=True), name="tom")


FUTILE = {
    "signals": lambda world: rally(world, lambda _: True),
    "messages": by_mail,
    "machines": by_machines,
    **{name: spinning(name) for name in ("own writes", "spawns", "nested runs", "in cleanup")},
}


def outcome(host, arrange, is_observed=False):
    async def test(stage):
        if is_observed:
            stage.world.observe(events.append)
        arrange(stage.world)
        await stage.play(1)
        return stage.world.statistics().wakeups

    errors, events = {}, []
    steps = run_on(host, test, on_error=lambda agent, error: errors.update({agent.name: type(error)}))
    return errors, steps


@pytest.mark.parametrize("cycle", FUTILE)
def test_a_cycle_that_changes_nothing_is_stopped_at_the_first_look(cycle):
    errors, steps = outcome("stepped", FUTILE[cycle])
    assert errors["tom"] is sw.LivelockError and steps < 8000


@pytest.mark.parametrize("host", ["hand-off", "asyncio"])
def test_it_is_stopped_at_the_same_step_on_any_host_and_when_observed(host):
    assert outcome(host, by_mail, is_observed=True) == outcome("stepped", by_mail)


rounds_left = 0


def count_in_a_global(_):
    global rounds_left
    rounds_left = (rounds_left - 1) % ROUNDS
    return rounds_left


def count_in_a_closure():
    def goes_on(_):
        nonlocal left
        left -= 1
        return left

    left = ROUNDS
    return goes_on


class Tally:
    left = 0

    def goes_on(self):
        Tally.left = (Tally.left - 1) % ROUNDS
        return Tally.left


def follow_a_chain(walker):
    walker.link = walker.link.after
    return walker.link


def chain():
    link = None
    for _ in range(ROUNDS):
        link = SimpleNamespace(after=link)
    return SimpleNamespace(link=link)


def backlog(world):
    agent = world.spawn(sw.Repeater(sw.Receive(receive=lambda *_: None)))
    for _ in range(2 * ROUNDS):
        agent.inbox.put("job")


def clients_in_turn(world):
    """The server's own data never changes."""

    async def client(turn):
        await turn[0].wait()
        desk.put(None)
        await served.wait()
        turn[1].fire()

    desk, served, turns = sw.Mailbox(), sw.Signal(), [sw.Signal() for _ in range(ROUNDS // 2)]
    world.spawn(sw.Repeater(sw.Receive(desk, receive=lambda *_: served.fire())))
    tree = sw.Action(client)
    for pair in itertools.pairwise(turns):
        world.spawn(tree, pair)
    world.spawn(sw.Action(lambda _: turns[0].fire()))


FINITE = {
    "a count in the message": lambda world: by_mail(world, lambda left: left - 1 if left else None),
    "a global": lambda world: rally(world, count_in_a_global),
    "a closure": lambda world: rally(world, count_in_a_closure()),
    "a class attribute": lambda world: rally(world, lambda tally: tally.goes_on(), Tally()),
    "a list": lambda world: rally(world, list.pop, [False] + [True] * ROUNDS),
    "a linked list": lambda world: rally(world, follow_a_chain, chain()),
    "an iterator": lambda world: rally(world, lambda rest: next(rest, False), itertools.repeat(True, ROUNDS)),
    "chance": lambda world: rally(world, lambda dice: dice.random() > 1 / ROUNDS, random.Random(14)),
    "a Repeater's count": lambda world: rally(world, lambda _: True, times=ROUNDS),
    "a backlog": backlog,
    "clients in turn": clients_in_turn,
}


@pytest.mark.parametrize("work", FINITE)
def test_work_that_ends_is_not_stopped(work):
    errors, steps = outcome("stepped", FINITE[work])
    assert (errors, steps > 7000) == ({}, True)


def test_a_long_instant_is_logged_once_and_the_clock_changes_no_history(monkeypatch, caplog):
    def endless(world):
        by_mail(world, lambda count: count + 1)

    monkeypatch.setattr(livelock, "JOBS_PER_INSTANT", 15_000)
    unwarned = outcome("stepped", endless)
    assert (unwarned[0]["tom"], caplog.text) == (sw.LivelockError, "")
    monkeypatch.setattr(livelock, "WARN_AFTER", 0)
    assert outcome("stepped", endless) == unwarned
    assert ["tom, jerry are still busy" in record.message for record in caplog.records] == [True]
