"""A final save loses nothing that was accepted, lets calls end, and a restore counts the downtime."""

import io
import logging
import threading

import anyio
import anyio.lowlevel
import attrs
import pytest

import sapwood as sw
from sapwood.saves import Catalog, SaveError, pack, restore, save, save_async, unpack
from sapwood.zones import Zones
from tests.hosts import LIVE_HOSTS, on, run_live

from .support import catalog_of, saved

JOBS = sw.Mailbox()
IDLE = sw.Wait(1000)

live = pytest.mark.parametrize("host", LIVE_HOSTS)


def keep(log, message):
    log.append(message)


def note(text):
    return sw.Action(lambda log: log.append((text, sw.now())), name=text)


async def call(log):
    log.append("begun")
    await anyio.sleep(1)
    log.append("ended")


# Nothing accepted is lost


@live
@pytest.mark.parametrize("target", ["inbox", "module", "state", "spawn", "signal"])
def test_all_that_other_tasks_hand_in_is_saved_or_refused(host, target):
    own, bell, accepted, file = sw.Mailbox(), sw.Signal(), [], io.BytesIO()
    catalog = catalog_of(IDLE)

    async def hand_in(world, agent, heard):
        inbox = agent.inbox
        give = {
            "inbox": inbox.put,
            "module": JOBS.put,
            "state": own.put,
            "spawn": lambda number: world.spawn(IDLE, number),
            "signal": lambda number: (world.call_from_thread(int), bell.fire(number)),
        }[target]
        with pytest.raises(RuntimeError, match=r"saved for good|closed"):
            while True:
                give(len(accepted))
                accepted.append(len(accepted))
                await anyio.sleep(0 if len(accepted) % 20 else 0.01)

    async def main():
        async with sw.open_scheduler() as world, anyio.create_task_group() as tasks:
            bell.subscribe((heard := []).append)
            agent = world.spawn(IDLE)
            tasks.start_soon(hand_in, world, agent, heard)
            await save_async(world, file, catalog, state=(agent, own, heard), final=True)

    run_live(host, main)
    with sw.Scheduler() as world:
        agent, own, heard = restore(world, io.BytesIO(file.getvalue()), catalog).state
        count = len(agent.inbox) + len(JOBS) + len(own) + len(world.agents[1:]) + len(heard)
        for _ in range(len(JOBS)):
            world.spawn(sw.Receive(JOBS, receive=keep), [])
        world.step(0)
    assert count == len(accepted) > 0


@live
def test_a_mailbox_of_the_program_opens_again_with_its_limit_after_the_worlds_block(host):
    box = sw.Mailbox(1)

    async def main():
        async with sw.open_scheduler() as world:
            await save_async(world, io.BytesIO(), catalog_of(IDLE), state=box, final=True)
            with pytest.raises(RuntimeError, match="saved for good"):
                box.put("late")

    run_live(host, main)
    box.put("for the next world")
    with pytest.raises(Exception, match="is full, with 1"):
        box.put("too many")


@pytest.mark.parametrize("has_inbox", [False, True])
def test_a_message_for_a_packed_agent_is_refused(has_inbox):
    with sw.Scheduler() as world:
        agent = world.spawn(IDLE, name="courier")
        inbox = agent.inbox if has_inbox else None
        data = pack(agent, catalog := catalog_of(IDLE))
        with pytest.raises(RuntimeError, match="inbox of courier"):
            (agent.inbox if inbox is None else inbox).put("order")
        unpack(world, data, catalog).inbox.put("order")


def test_a_call_from_a_thread_during_a_final_save_is_refused():
    outcomes = []

    def call_in():
        try:
            world.call_from_thread(outcomes.append, "made, but too late for the save")
        except RuntimeError:
            outcomes.append("refused")

    class File(io.BytesIO):
        def write(self, data):
            thread.start()
            thread.join(0.05)
            return super().write(data)

    world, thread = sw.Scheduler(), threading.Thread(target=call_in)
    save(world, File(), catalog_of(IDLE), final=True)
    thread.join()
    assert outcomes == ["refused"]


def test_a_world_goes_on_if_its_open_file_cannot_be_flushed():
    class FullDisk(io.BytesIO):
        def flush(self):
            raise OSError("no space left")

    with sw.Scheduler() as world:
        agent = world.spawn(IDLE)
        with pytest.raises(OSError, match="no space"):
            save(world, FullDisk(), catalog_of(IDLE), final=True)
        agent.inbox.put("still open")
        assert not agent.done


# Ids


def after_a_crash():
    """A save, and an agent that was spawned and packed after it."""
    with sw.Scheduler() as world:
        data = saved(world, catalog := catalog_of(IDLE))
        world.spawn(IDLE)
        agent = world.spawn(IDLE, name="late")
        packed, agent_id, draw = pack(agent, catalog), agent.id, agent.random.random()
    restore(world := sw.Scheduler(), io.BytesIO(data), catalog)
    return world, catalog, packed, agent_id, draw


def test_no_new_agent_gets_the_id_of_one_that_has_been_unpacked():
    world, catalog, packed, agent_id, _ = after_a_crash()
    with world:
        assert unpack(world, packed, catalog, strict=True).id == agent_id
        assert agent_id not in [world.spawn(IDLE).id for _ in range(3)]


def test_an_agent_whose_id_is_taken_gets_another_and_keeps_its_generator(caplog):
    world, catalog, packed, agent_id, draw = after_a_crash()
    with world:
        assert agent_id in [world.spawn(IDLE).id for _ in range(2)]
        assert unpack(world, packed, catalog).random.random() == draw
        assert len({agent.id for agent in world.agents}) == len(world.agents) == 3
    assert "new id" in caplog.text


# Grace

CALLERS = {
    "a sequence": sw.Sequence(sw.Action(call), sw.Action(call), sw.Action(call)),
    "a counted loop": sw.Repeater(sw.Timeout(sw.Action(call), 5), 3),
    "branches": sw.Repeater(sw.Parallel(sw.Wait(0.7), sw.Action(call, restartable=False)), 3),
}


@live
@pytest.mark.parametrize("name", CALLERS)
def test_calls_in_flight_end_within_the_grace_and_no_other_begins(host, name):
    catalog, file = catalog_of(CALLERS[name]), io.BytesIO()

    async def main():
        async with sw.open_scheduler() as world:
            logs = [world.spawn(CALLERS[name], [], delay=n / 10).subject for n in range(4)]
            await anyio.sleep(0.5)
            start = anyio.current_time()
            await save_async(world, file, catalog, state=logs, strict=True, final=True, grace=30)
            assert anyio.current_time() - start == pytest.approx(0.8, abs=0.02)
        assert logs == [["begun", "ended"]] * 4
        async with sw.open_scheduler() as world:
            logs = restore(world, io.BytesIO(file.getvalue()), catalog, strict=True).state
            await anyio.sleep(10)
        assert logs == [["begun", "ended"] * 3] * 4

    run_live(host, main)


@on(*LIVE_HOSTS)
async def test_a_call_that_outlasts_the_grace_restarts(stage):
    stage.spawn(tree := sw.Action(call), [])
    report = await save_async(stage.world, io.BytesIO(), catalog_of(tree), final=True, grace=0.5)
    assert [restart.path for restart in report.restarts] == ["call"]


@on(*LIVE_HOSTS)
async def test_a_world_goes_on_if_the_save_fails_after_the_grace(stage, tmp_path):
    log = stage.spawn(tree := CALLERS["a sequence"], []).subject
    with pytest.raises(FileNotFoundError):
        await save_async(stage.world, tmp_path / "no" / "slot", catalog_of(tree), final=True, grace=5)
    await stage.play(3)
    assert log == ["begun", "ended"] * 3


@on("asyncio")
async def test_grace_needs_a_final_save(stage):
    with pytest.raises(ValueError, match="final=True"):
        await save_async(stage.world, io.BytesIO(), catalog_of(IDLE), grace=1)


# Downtime


async def until_50(log):
    await sw.sleep_until(50)


TIMERS = sw.Parallel(
    sw.Sequence(sw.Wait(30), note("third")),
    sw.Selector(sw.Timeout(sw.Sequence(sw.Wait(25), note("too late")), 20), note("second")),
    sw.Sequence(sw.Wait(10), note("first")),
    sw.Sequence(sw.Action(until_50), note("not overdue")),
    sw.Sequence(sw.Wait(35), sw.Wait(1), note("begun afterwards")),
)


@pytest.mark.parametrize("way", ["restore", "restore and save again", "unpack"])
def test_overdue_timers_fire_in_their_order_and_others_have_less_left(way):
    catalog = catalog_of(TIMERS)
    with sw.Scheduler() as world:
        agent = world.spawn(TIMERS, [])
        world.step(1)
        data = pack(agent, catalog) if way == "unpack" else saved(world, catalog)
    world = sw.Scheduler()
    if way == "unpack":
        world.step(41)
        unpack(world, data, catalog, elapsed=40)
    else:
        restore(world, io.BytesIO(data), catalog, elapsed=40)
    if way == "restore and save again":
        data = saved(world, catalog, final=True)
        restore(world := sw.Scheduler(), io.BytesIO(data), catalog)
    [agent] = world.agents
    assert (world.now, agent.clock) == (41, 41)
    world.step(20)
    times = [("first", 41), ("second", 41), ("third", 41), ("begun afterwards", 42), ("not overdue", 50)]
    assert [(text, round(time, 1 if "again" in way else 3)) for text, time in agent.subject] == times


def test_what_was_paused_has_no_downtime():
    catalog = catalog_of(tree := sw.Wait(10))
    with sw.Scheduler() as world:
        paused = world.spawn(tree)
        world.step(1)
        paused.pause()
        one = saved(world, catalog, state=paused)
        world.pause()
        whole = saved(world, catalog)
    with sw.Scheduler() as world:
        agent = restore(world, io.BytesIO(one), catalog, elapsed=100).state
        agent.resume()
        world.step(8)
        assert (world.now, agent.clock, agent.done) == (109, 9, False)
    with sw.Scheduler() as world:
        restore(world, io.BytesIO(whole), catalog, elapsed=100)
        assert world.now == 1


LIMITED = {
    "begun by an overdue timer": sw.Sequence(sw.Wait(10), sw.Timeout(sw.Action(call), 2)),
    "under an overdue deadline": sw.Timeout(sw.Sequence(sw.Wait(10), sw.Action(call)), 12),
    "restarted": sw.Timeout(sw.Action(call), 2),
    "in a race": sw.Race(sw.Action(call), sw.Inverter(sw.Wait(2))),
}


@live
@pytest.mark.parametrize("name", LIMITED)
def test_io_after_a_downtime_gets_its_real_time(host, name):
    catalog, file = catalog_of(LIMITED[name]), io.BytesIO()

    async def main():
        async with sw.open_scheduler() as world:
            agent = world.spawn(LIMITED[name], [])
            await anyio.sleep(0.5)
            await save_async(world, file, catalog, state=agent, final=True)
        async with sw.open_scheduler() as world:
            agent = restore(world, io.BytesIO(file.getvalue()), catalog, elapsed=3600).state
            await anyio.sleep(1.1)
            assert agent.status is sw.Status.SUCCESS

    run_live(host, main)


# Warnings


async def hold_a_lock(log):
    lock = threading.Lock()
    await sw.sleep(10)
    lock.locked()


@attrs.define
class Before:
    mana: int = 5


@attrs.define
class After:
    pass


def warnings_in(caplog):
    found = [
        each.getMessage()
        for each in caplog.records
        if (each.name, each.levelno) == ("sapwood", logging.WARNING)
    ]
    caplog.clear()
    return found


def test_each_cause_is_logged_once(caplog):
    catalog = catalog_of(tree := sw.Action(hold_a_lock))
    with sw.Scheduler() as world, sw.Scheduler() as restored, sw.Scheduler(seed=1) as other:
        agents = [world.spawn(tree) for _ in range(30)]
        world.step(1)
        saved(world, catalog)
        data = saved(world, catalog)
        [text] = warnings_in(caplog)
        assert all(words in text for words in ("a save", "agent-0 at hold_a_lock", "lock", "29 more"))
        restore(restored, io.BytesIO(data), catalog)
        [text] = warnings_in(caplog)
        assert "a restore" in text and "29 more" in text
        for agent in agents:
            unpack(other, pack(agent, catalog), catalog)
        assert [text.partition(" is ")[0] for text in warnings_in(caplog)] == [
            "a packed agent",
            "an unpacked agent",
        ]


HOLDER = sw.Action(hold_a_lock)


def populate(zone):
    for _ in range(3):
        zone.world.spawn(HOLDER)


def make_catalog():
    return Catalog({"holder": HOLDER}, modules=[__name__])


def test_zones_log_a_cause_once_for_all_of_them(caplog):
    with Zones(["west", "east"], populate, make_catalog) as zones:
        zones.step(1)
        zones.save(file := io.BytesIO())
    [text] = warnings_in(caplog)
    assert "hold_a_lock" in text
    with Zones.restore(io.BytesIO(file.getvalue()), make_catalog):
        [text] = warnings_in(caplog)
    assert "hold_a_lock" in text


def test_a_lost_field_is_logged_and_with_strict_an_error(caplog):
    with sw.Scheduler() as world:
        agent = world.spawn(IDLE, Before())
        data, packed = saved(world, catalog_of(IDLE)), pack(agent, catalog_of(IDLE))
    catalog = Catalog({"tree 0": IDLE}, modules=[__name__], renamed={f"{__name__}.Before": After})
    with sw.Scheduler() as world:
        with pytest.raises(SaveError, match="mana"):
            restore(world, io.BytesIO(data), catalog, strict=True)
        restore(world, io.BytesIO(data), catalog)
        [text] = warnings_in(caplog)
        assert "mana" in text
    with sw.Scheduler() as world, pytest.raises(SaveError, match="mana"):
        unpack(world, packed, catalog, strict=True)
