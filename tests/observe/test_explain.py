import pytest
from hypothesis import given

import sapwood as sw
from sapwood.observe import explain
from sapwood.testing import scripted
from tests.core.host_io import wait_on_io
from tests.core.recipes import CLOCK, SECONDS, all_trees, arrange, build, happenings, only_livelocks, receive
from tests.hosts import LIVE_HOSTS, Npc, everywhere, is_a, is_b, on, run_on
from tests.saves.support import catalog_of, restored, saved


async def nap():
    await sw.sleep(50)  # here


async def rest(npc):
    await sw.sleep(1)
    await nap()


def lines_of(agent):
    return [" ".join(line.split()) for line in explain(agent).splitlines()]


@everywhere
async def test_it_tells_the_wait_the_line_and_all_that_could_end_it(stage):
    choice = sw.Utility((is_a, scripted("eat", 1)), (0.5, sw.Action(rest)), watch="a", name="needs")
    machine = sw.StateMachine(
        sw.State(
            "up",
            sw.Transition("down", after=9),
            sw.Transition("down", when=is_b, watch="b"),
            sw.Transition("down", on="state"),
            tree=sw.Parallel(sw.Guard(choice, when=lambda npc: npc.sent == 0, watch="a", name="calm")),
        ),
        sw.State("down"),
        name="body",
    )
    agent = stage.spawn(machine, Npc(), name="orc")
    await stage.play(3)
    agent.subject.sent = 1
    assert lines_of(agent) == [
        "orc: body > up > Parallel > calm > needs > rest: waiting for a timer until 51 s",
        "since 1 s, which is 2 s ago",
        f"code test_explain.py:{nap.__code__.co_firstlineno + 1} in nap: await sw.sleep(50) # here",
        "score eat: 0",
        "score rest: 0.5, running",
        "guard calm: false, but nothing in its watch= has told it so",
        "way body: to down on Npc.state",
        "way body: to down when true; it is false",
        "timer body: goes to down in 6 s",
    ]


@on(*LIVE_HOSTS)
async def test_a_wait_on_io_has_its_time_and_line(stage):
    async def call(_):
        await sw.sleep(1)
        await wait_on_io(stage.host, "sleep", 99)

    agent = stage.spawn(sw.Action(call))
    await stage.play(3)
    heading, since, code = lines_of(agent)
    assert (heading, since) == ("agent-0: call: waiting for I/O", "since 1 s, which is 2 s ago")
    assert code.startswith("code host_io.py")


def test_cooldowns_mailboxes_and_conditions_that_raise():
    bite = sw.Guard(sw.Cooldown(sw.Wait(1), 5), when=is_a, watch="a", name="bite")
    odd = sw.Guard(sw.Wait(1), when=lambda npc: 1 / (1 - npc.sent) > 5, watch="b", name="odd")
    with sw.Scheduler() as world:
        agent = world.spawn(sw.Repeater(sw.Priority(bite, odd, sw.Receive(receive=receive))), Npc(a=True))
        world.step(2)
        agent.subject.sent = 1
        assert lines_of(agent)[2:] == [
            "mailbox is empty",
            "guard bite: cooling down for 4 s more",
            "guard odd: it raises ZeroDivisionError('division by zero')",
        ]


def test_agents_that_are_not_running():
    with sw.Scheduler(on_error=lambda *_: None) as world:
        crashed, done = world.spawn(sw.Action(lambda _: {}["key"])), world.spawn(sw.Wait(1))
        world.step(2)
    assert explain(crashed) == "agent-0 has ended with the error KeyError('key')"
    assert explain(done) == "agent-1 has ended with success"
    assert explain(sw.Agent(sw.Wait(1))) == "agent has not started"


@pytest.mark.usefixtures("quick_livelocks")
@given(all_trees, all_trees, happenings)
def test_asking_changes_nothing(recipe, other_recipe, happenings):
    async def play(stage, look):
        agent = stage.spawn(build(recipe), Npc(a=True))
        arrange(stage, agent, happenings, other_recipe)
        for _ in range(SECONDS):
            await stage.play(1)
            assert "it raises" not in look(agent)
        return stage.log, agent.subject.received[:]

    stories = [
        run_on("stepped", lambda stage, look=look: play(stage, look), on_error=only_livelocks, **CLOCK)
        for look in (explain, repr)
    ]
    assert stories[0] == stories[1]


def machine(*transitions):
    return sw.StateMachine(sw.State("x", *transitions), sw.State("y", sw.Transition("x", on="b")), name="m")


def has_sent(npc):
    return npc.sent > 0


@pytest.mark.parametrize(
    ("tree", "line"),
    [
        (machine(), "orc: m > x: waiting for an interrupt"),
        (machine(sw.Transition("y", on="a")), "orc: m > x: waiting for Npc.a"),
        (sw.WaitUntil(is_a, every=1, name="w"), "orc: w: waiting for a condition"),
        (
            machine(sw.Transition("y", after=5, when=is_a)),
            "timer m: goes to y, if its condition holds, in 3 s",
        ),
        (
            machine(sw.Transition("y", when=has_sent, watch="a")),
            "way m: to y when true; it is true, but nothing in its watch= has told it so",
        ),
        (
            sw.Utility((0.5, sw.Wait(9)), (has_sent, sw.Wait(8)), watch="a"),
            "score another child leads, but nothing in its watch= has told it so",
        ),
        (
            sw.Utility((0.5, sw.Wait(9)), (has_sent, sw.Wait(8)), stickiness=1),
            "score Wait(8): 1, within stickiness",
        ),
        (
            sw.Timeout(sw.Uninterruptible(sw.Wait(3)), 1),
            "ending timeout at Timeout(1), which waits for this to end",
        ),
        (
            sw.Ensure(sw.Wait(1), sw.Wait(9), grace=4),
            "shield interrupts from further out wait for the end of a shield, for at most 3 s more",
        ),
    ],
)
def test_it_promises_no_more_than_will_happen(tree, line):
    with sw.Scheduler() as world:
        agent = world.spawn(tree, Npc(), name="orc")
        world.step(2)
        agent.subject.sent = 1
        assert line in lines_of(agent)


def test_it_knows_the_holder_and_the_mailbox_after_a_restore():
    tree = sw.Parallel(sw.Reserve(sw.Wait(9), lambda bed: bed), sw.Receive(receive=print))
    with sw.Scheduler() as world:
        bed = sw.Slots(1)
        for name in ("ann", "bob"):
            world.spawn(tree, bed, name=name)
        world.step(1)
        stage, _ = restored(saved(world, catalog_of(tree)), catalog_of(tree), strict=True)
    with stage:
        lines = lines_of(stage.world.agents[1])
    assert {"slot held by ann; it is number 1 of 1 waiting", "mailbox is empty"} <= {*lines}
