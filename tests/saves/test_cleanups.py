"""Each cleanup runs once: before a restart, and in only one of the two processes round a final save."""

import asyncio
import contextlib
import cProfile
import gc
import io
import socket
import sys
import threading
import weakref

import attrs
import pytest
import trio

import sapwood as sw
from sapwood.saves import SaveError, pack, restore, save, unpack
from tests.hosts import LIVE_HOSTS, run_on

from .support import carried_over, catalog_of, compiled, restored, saved


@attrs.define
class Noting:
    notes: list
    name: str = "with"

    def __enter__(self):
        self.notes.append(f"+{self.name}")

    def __exit__(self, *error):
        self.notes.append(f"-{self.name}")

    async def __aenter__(self):
        self.__enter__()

    async def __aexit__(self, *error):
        await sw.sleep(0.5)
        self.__exit__()


async def exact(notes):
    with Noting(notes):
        try:
            await sw.sleep(2)
        finally:
            notes.append("finally")


async def with_a_lock(notes):
    lock = threading.Lock()
    with Noting(notes):
        try:
            await sw.sleep(2)
            lock.locked()
        finally:
            notes.append("finally")


async def over_an_unsavable_iterator(notes):
    for _ in memoryview(b"x"):
        await exact(notes)


async def in_a_comprehension(notes):
    with Noting(notes):
        try:
            [await sw.sleep(seconds) for seconds in [2]]
        finally:
            notes.append("finally")


async def with_a_view(notes):
    with Noting(notes), memoryview(b""):
        try:
            await sw.sleep(2)
        finally:
            notes.append("finally")


ONCE = ["+with", "finally", "-with"]


def through_a_save(tree, *, into=None, final=True, saves=1, at=1):
    """All that is noted in both worlds, and the restarts."""
    notes, stage = [], compiled()
    stage.spawn(tree, notes)
    stage.run(at)
    catalog = catalog_of(tree, shared={"notes": notes})
    data, old = saved(stage.world, catalog, final=final), stage
    catalog = catalog_of(into or tree, shared={"notes": notes})
    gc.collect()
    before = len(notes)
    stage, report = restored(data, catalog)
    for _ in range(saves - 1):
        stage, _ = carried_over(stage, catalog, strict=False)
    assert len(notes) == before
    stage.run(20)
    assert stage.world.agents == ()
    told = [*notes]
    old.world.close()
    return told, report.restarts


def test_after_a_final_save_the_blocks_of_a_leaf_end_only_in_the_new_world():
    assert through_a_save(sw.Action(exact), saves=3) == (ONCE, ())


@pytest.mark.parametrize("leaf", [with_a_lock, over_an_unsavable_iterator, in_a_comprehension])
@pytest.mark.parametrize(("final", "saves"), [(True, 1), (False, 1), (True, 3)])
def test_a_leaf_cleans_up_once_and_then_restarts(leaf, final, saves):
    notes, [restart] = through_a_save(sw.Action(leaf), final=final, saves=saves)
    assert notes == ONCE * 2 and "skipped" not in restart.reason


async def needs_its_lock(notes):
    lock = threading.Lock()
    with Noting(notes):
        try:
            await sw.sleep(2)
        finally:
            notes.append(f"locked: {lock.locked()}")


def test_a_cleanup_that_needs_what_cannot_be_saved_is_listed_and_stays_behind():
    notes, [restart] = through_a_save(sw.Action(needs_its_lock), final=False)
    assert notes == ["+with", "-with", "+with", "locked: False", "-with"]
    assert "a cleanup was skipped" in restart.reason and "`lock`" in restart.reason
    notes, _ = through_a_save(sw.Action(needs_its_lock))
    assert notes == ["+with", "locked: False", "-with"] * 2
    notes, [restart] = through_a_save(sw.Action(with_a_view))
    assert notes == ONCE * 2 and "a cleanup was skipped: that of a `with`" in restart.reason


LOCKS = FIRST, SECOND = threading.Lock(), threading.Lock()


async def hold_locks(notes):
    with FIRST:
        SECOND.acquire()
        try:
            await with_a_lock(notes)
        finally:
            SECOND.release()


def test_a_lock_is_released_by_the_process_that_has_acquired_it():
    tree, stage = sw.Action(hold_locks), compiled()
    catalog = catalog_of(tree, shared={"first": FIRST, "second": SECOND})
    stage.spawn(tree, notes := [])
    stage.run(1)
    stage, report = carried_over(stage, catalog, state=notes, strict=False)
    assert [lock.locked() for lock in LOCKS] == [False, False]
    stage.run(3)
    assert report.state == ONCE * 2 and "needs `SECOND`" in report.restarts[0].reason


async def elaborate(notes):
    lock, job = threading.Lock(), "crate"
    async with Noting(notes, "outer"):
        try:
            while True:
                try:
                    await sw.sleep(2)
                    return lock is not None
                except KeyError:
                    notes.append("not this")
                except BaseException:
                    job = job.upper()
                    break
        finally:
            await sw.sleep(1)
            notes.append((job, sw.now()))


def test_cleanups_share_their_variables_and_may_wait():
    notes, _ = through_a_save(sw.Action(elaborate))
    assert notes == ["+outer", ("CRATE", 2), "-outer", "+outer", ("crate", 5.5), "-outer"]


def test_a_save_in_mid_cleanup_says_so_and_carries_the_rest():
    tree, notes = sw.Action(elaborate), []
    catalog, stage = catalog_of(tree, shared={"notes": notes}), compiled()
    stage.spawn(tree, notes)
    for seconds in (1, 0.5):
        stage.run(seconds)
        stage, report = carried_over(stage, catalog, strict=False)
    stage.run(1)
    assert notes == ["+outer", "-outer", "+outer"] and "cut short" in report.restarts[0].reason
    stage.world.close()


def test_an_interrupt_before_the_restart_still_cleans_up():
    tree, stage = sw.Action(with_a_lock), compiled()
    stage.spawn(tree, notes := [])
    stage.run(1)
    stage, report = carried_over(stage, catalog_of(tree), state=notes, strict=False)
    stage.world.close()
    assert (notes, report.state) == (["+with"], ONCE)


def tidy(notes):
    notes.append("tidy")


@attrs.frozen
class Locking(sw.Node):
    child: sw.Node

    async def run(self, ctx):
        lock = threading.Lock()
        status = await ctx.run(self.child)
        return status if lock else None


def machine(tree):
    return sw.StateMachine(sw.State("one", tree=tree, exit=tidy, result=sw.Status.SUCCESS))


INNER = sw.Action(exact)


async def run_another(notes):
    lock = threading.Lock()
    await sw.Agent(INNER, notes).run()
    lock.locked()


@pytest.mark.parametrize(
    ("child", "story"),
    [
        (sw.Ensure(sw.Action(exact), sw.Action(tidy)), [*ONCE, "tidy"]),
        (sw.Parallel(sw.Wait(1.5), sw.Ensure(sw.Action(exact), sw.Action(tidy))), [*ONCE, "tidy"]),
        (machine(sw.Action(exact)), [*ONCE, "tidy"]),
        (sw.Action(run_another), ONCE),
    ],
)
def test_all_beneath_a_node_that_restarts_cleans_up(child, story):
    for saves in (1, 2):
        notes, [restart] = through_a_save(Locking(child), saves=saves)
        assert notes == story * 2 and "skipped" not in restart.reason


def test_all_beneath_a_node_that_an_edit_restarts_cleans_up():
    def job():
        return sw.Ensure(sw.Action(exact), sw.Action(tidy))

    notes, [restart] = through_a_save(sw.Parallel(job(), sw.Wait(3)), into=sw.Parallel(job()))
    assert notes == [*ONCE, "tidy"] * 2 and "skipped" not in restart.reason


def test_a_leaf_that_is_gone_from_the_tree_cleans_up_and_an_ensure_that_is_gone_is_listed():
    old = sw.Sequence(sw.Wait(0.5), sw.Ensure(sw.Action(exact), sw.Action(tidy)))
    notes, restarts = through_a_save(old, into=sw.Sequence(sw.Wait(0.5)))
    assert notes == ONCE and "a cleanup was skipped: an Ensure" in restarts[-1].reason


@attrs.frozen
class Tidying(sw.Node):
    child: sw.Node

    async def run(self, ctx):
        try:
            return await ctx.run(self.child)
        finally:
            tidy(ctx.subject)


def test_a_node_that_is_taken_from_round_a_leaf_cleans_up():
    old, new = (sw.Sequence(sw.Wait(0.5), each) for each in (Tidying(INNER), INNER))
    notes, [restart] = through_a_save(old, into=new)
    assert notes == [*ONCE, "tidy", *ONCE] and "skipped" not in restart.reason


def test_a_pack_says_that_the_end_of_a_cleanup_that_waits_stays_behind():
    tree = sw.Action(elaborate)
    with sw.Scheduler() as world:
        agent = world.spawn(tree, [])
        world.step(1)
        with pytest.raises(SaveError, match="a cleanup was skipped: if one waits"):
            pack(agent, catalog_of(tree), strict=True)


SEATS = sw.Slots(1)
SOCKETS = []


async def wait_for_a_reply(notes):
    near, far = socket.socketpair()
    SOCKETS.extend([near, far])
    near.setblocking(False)
    async with SEATS:
        with near, Noting(notes), far:
            try:
                if trio.lowlevel.in_trio_task():
                    with trio.move_on_after(2):
                        async with trio.open_nursery() as nursery:
                            nursery.start_soon(trio.sleep_forever)
                            await trio.lowlevel.wait_readable(near)
                else:
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(2):
                            await asyncio.get_running_loop().sock_recv(near, 1)
            finally:
                notes.append("finally")


@attrs.frozen
class Grouping(sw.Node):
    child: sw.Node

    async def run(self, ctx):
        with Noting(ctx.subject, "node"):
            async with ctx.group() as group:
                group.start(self.child)
                await group.wait()
        return sw.Status.SUCCESS


@pytest.mark.parametrize("host", LIVE_HOSTS)
def test_a_leaf_in_io_releases_its_resources_here_and_cleans_up_there(host):
    tree, notes, file, events = sw.Timeout(Grouping(sw.Action(wait_for_a_reply)), 9), [], io.BytesIO(), []
    catalog = catalog_of(tree, shared={"notes": notes})
    SOCKETS.clear()

    async def before(stage):
        stage.spawn(tree, notes).observe(events.append)
        await stage.play(1)
        save(stage.world, file, catalog, final=True)

    async def after(stage):
        restore(stage.world, io.BytesIO(file.getvalue()), catalog)
        await stage.play(5)

    run_on(host, before)
    gc.collect()
    assert (notes, [each.fileno() for each in SOCKETS], SEATS.holders) == (["+node", "+with"], [-1, -1], ())
    assert [event.kind.name for event in events] == ["START"] * 3 + ["INTERRUPT"] * 3
    run_on(host, after)
    assert notes == ["+node", *ONCE, *ONCE, "-node"]


@pytest.mark.parametrize("host", LIVE_HOSTS)
def test_an_agent_that_is_packed_in_io_takes_its_cleanups_along(host):
    tree = sw.Parallel(sw.Ensure(sw.Action(wait_for_a_reply), sw.Action(tidy)), sw.Action(exact))
    catalog = catalog_of(tree)
    SOCKETS.clear()

    async def play(stage):
        agent = stage.spawn(tree, [])
        await stage.play(1)
        data = pack(agent, catalog)
        await stage.play(1)
        assert (agent.done, agent.subject) == (True, ["+with"] * 2)
        assert [each.fileno() for each in SOCKETS] == [-1, -1]
        moved = unpack(stage.world, data, catalog)
        await stage.play(5)
        assert moved.subject == ["+with", *ONCE, *ONCE, *ONCE[1:], "tidy"]

    run_on(host, play)


class Notes(list):
    pass


@pytest.mark.parametrize("leave", [lambda agent, catalog: saved(agent.scheduler, catalog, final=True), pack])
def test_an_agent_that_has_left_is_not_kept_alive(leave):
    tree, world = sw.Action(exact), sw.Scheduler()
    agent = world.spawn(tree, Notes())
    subject = weakref.ref(agent.subject)
    world.step(1)
    leave(agent, catalog_of(tree))
    del agent
    gc.collect()
    assert subject() is None


def test_a_final_save_copes_with_a_tracer_a_profiler_and_a_high_recursion_limit():
    tree, world, notes = sw.Action(exact), sw.Scheduler(), []
    for _ in range(200):
        world.spawn(tree, notes)
    world.step(1)
    catalog, limit, tracer = catalog_of(tree), sys.getrecursionlimit(), sys.gettrace()
    sys.setrecursionlimit(10**9)
    sys.settrace(ours := lambda *_: None)
    try:
        with cProfile.Profile():
            saved(world, catalog, final=True)
        assert (sys.getrecursionlimit(), sys.gettrace()) == (10**9, ours)
    finally:
        sys.settrace(tracer)
        sys.setrecursionlimit(limit)
    assert notes == ["+with"] * 200


@pytest.mark.skipif(sys.version_info < (3, 12), reason="it has no sys.monitoring")
def test_a_final_save_copes_with_a_debugger():
    monitoring, tree, world = sys.monitoring, sw.Action(exact), sw.Scheduler()
    world.spawn(tree, notes := [])
    world.step(1)
    catalog, tool = catalog_of(tree), monitoring.DEBUGGER_ID
    saved(world, catalog)
    monitoring.use_tool_id(tool, "debugger")
    monitoring.register_callback(tool, monitoring.events.PY_START, lambda *_: None)
    monitoring.set_events(tool, monitoring.events.PY_START)
    try:
        saved(world, catalog, final=True)
        assert monitoring.get_events(tool) == monitoring.events.PY_START
    finally:
        monitoring.set_events(tool, 0)
        monitoring.free_tool_id(tool)
    gc.collect()
    assert notes == ["+with"]
