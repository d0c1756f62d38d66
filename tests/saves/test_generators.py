"""Generators, and the managers that are made of them, go on from their yield or their await."""

import ast
import contextlib
import gc
import itertools

import pytest
import trio

from sapwood import Action, Parallel, Scheduler, Slots, Timeout, now, open_scheduler, shield, sleep
from sapwood.saves import SaveError, pack, restore, save_async, unpack

from .patches import Version, patched
from .support import carried_over, catalog_of, compiled, restored, saved


def path(length):
    for x in range(length):
        yield int(x)


def there_and_back(length):
    yield from path(length)
    yield from [*path(length)][::-1]


def guarded(log):
    try:
        yield from path(3)
    finally:
        log.append("put away")


def adder(total):
    while True:
        total += yield total


@contextlib.contextmanager
def sprinting(log):
    log.append("faster")
    try:
        yield "sprint"
    except KeyError:
        log.append("stumbled")
    finally:
        log.append("slower")


@contextlib.contextmanager
def steadfast(log):
    with sprinting(log), shield():
        yield


@contextlib.asynccontextmanager
async def door(log):
    await sleep(1)
    log.append(("open", now()))
    try:
        yield
    finally:
        with shield():
            await sleep(1)
        log.append(("shut", now()))


@contextlib.asynccontextmanager
async def seated(bench, log):
    async with bench:
        log.append(("sat", now()))
        yield


async def chimes(log):
    try:
        for stroke in path(3):
            await sleep(1)
            yield stroke
    finally:
        log.append("silent")


async def in_a_for(log):
    for number, (x, y) in enumerate(zip(there_and_back(2), itertools.islice(path(9), 4), strict=True)):
        await sleep(1)
        log.append((number, x, y))


async def in_variables(log):
    new, sums, ended = path(2), adder(10), path(0)
    log += next(sums), list(ended)
    for x in (1, 2):
        await sleep(1)
        log.append(sums.send(x))
    log += list(new), list(ended)


async def expressions(log):
    step = 2
    evens, tens = (x * step for x in range(3)), (x * 10 for x in [1, 2, 3] if x > 1)
    for x in evens:
        await sleep(1)
        log.append((x, next(tens, None)))
        step += 1


async def with_a_finally(log):
    for x in guarded(log):
        await sleep(1)
        log.append(x)


async def in_a_block(log):
    later = sprinting(log)
    with sprinting(log) as gait:
        await sleep(1)
        log.append(gait)
        raise KeyError
    with later:
        await sleep(1)


async def shielded(log):
    with steadfast(log):
        await sleep(3)
        log.append(now())
    await sleep(1)
    log.append("too late")


async def through_doors(log):
    async with door(log):
        await sleep(1)
    with contextlib.suppress(KeyError):
        async with door(log):
            raise KeyError
    async with door(log):
        await sleep(100)


async def listening(log):
    async for stroke in chimes(log):
        log.append((stroke, now()))
        await sleep(1)


async def by_hand(log):
    async with contextlib.aclosing(chimes(log)) as strokes:
        for _ in range(4):
            log.append(await anext(strokes, "no more"))


async def sit(log):
    async with seated(BENCH, log):
        await sleep(2)


BENCH = Slots(1)
TREES = {
    **{each.__name__: Action(each) for each in (in_a_for, in_variables, expressions, with_a_finally)},
    "in_a_block": Action(in_a_block),
    "shielded": Timeout(Action(shielded), 2),
    "through_doors": Timeout(Action(through_doors), 7),
    "listening": Action(listening),
    "by_hand": Action(by_hand),
    "interrupted in a generator": Timeout(Action(listening), 2.5),
    "queueing": Parallel(Action(sit), Action(sit), Action(sit)),
}


def play(tree, *, breaks):
    """The log, and what the thrown-away worlds have added to theirs after their saves."""
    stage, catalog, log, late = compiled(), catalog_of(tree), [], []
    stage.world.spawn(tree, log)
    for _ in range(13):
        stage.world.step(0.75)
        if breaks:
            old, size = log, len(log)
            stage, report = carried_over(stage, catalog, state=log)
            log = report.state
            late += old[size:]
    stage.world.close()
    return log, late


@pytest.mark.parametrize("name", TREES)
def test_the_same_future_and_each_cleanup_once(name):
    expected = play(TREES[name], breaks=False)
    assert expected[0]
    assert play(TREES[name], breaks=True) == expected


def take_a_step(hero):
    hero["log"].append(next(hero["route"]))


IDLE = Action(take_a_step)


def test_a_generator_in_the_state_that_holds_the_state():
    hero = {"log": []}
    hero["route"] = (len(hero["log"]) + x for x in guarded(hero["log"]))
    take_a_step(hero)
    _, report = carried_over(compiled(), catalog_of(IDLE), state=hero)
    for _ in range(2):
        take_a_step(report.state)
    assert next(report.state["route"], None) is None
    assert report.state["log"] == [0, 2, 4, "put away"]
    del hero["route"]
    assert hero["log"] == [0]


@pytest.mark.parametrize("name", ["in_a_for", "with_a_finally"])
def test_a_packed_agent_takes_its_generators_along(name):
    tree = TREES[name]
    with Scheduler() as west, Scheduler() as east:
        agent = west.spawn(tree, log := [])
        west.step(1.5)
        moved = unpack(east, pack(agent, catalog_of(tree), strict=True), catalog_of(tree))
        east.step(10)
    assert moved.subject == play(tree, breaks=False)[0]
    assert log == moved.subject[:1]


def holding(view):
    yield
    yield len(view)


def shielding():
    with shield():
        yield


async def with_an_unsavable_generator(log):
    for _ in holding(memoryview(b"")):
        await sleep(5)


async def with_a_block_in_a_generator(log):
    for _ in shielding():
        await sleep(5)


async def with_a_foreign_generator(log):
    for _ in ast.walk(ast.parse("1")):
        await sleep(5)


async def with_a_generator_that_holds_itself(log):
    def selfish():
        me = yield
        yield
        yield me

    next(generator := selfish())
    generator.send(generator)
    await sleep(5)
    next(generator)


async def with_a_generator_that_loops_over_its_holder(log):
    holder = []
    holder.append(1 for _ in holder)
    await sleep(5)
    next(holder[0])


async def with_a_started_one(log):
    holder = [0]
    holder.append(1 for _ in enumerate(holder))
    next(holder[1])
    await sleep(5)
    next(holder[1])


@pytest.mark.parametrize(
    ("leaf", "reason"),
    [
        (with_an_unsavable_generator, "memoryview"),
        (with_a_block_in_a_generator, "generator shielding .* is in a scope, group, shield or slot"),
        (with_a_foreign_generator, "'ast'"),
        (with_a_generator_that_holds_itself, "holds itself"),
        (with_a_generator_that_loops_over_its_holder, "loops over its holder"),
        (with_a_started_one, "loops over its holder"),
    ],
)
def test_what_cannot_be_exact_is_a_listed_restart(leaf, reason):
    with Scheduler() as world:
        world.spawn(tree := Action(leaf), [])
        world.step(1)
        with pytest.raises(SaveError, match=reason):
            saved(world, catalog_of(tree), strict=True)
        assert len(restored(saved(world, catalog_of(tree)), catalog_of(tree))[1].restarts) == 1


def test_a_refused_restore_runs_no_cleanup_of_a_generator():
    outside = []
    tree = Parallel(Action(with_a_finally), Action(with_an_unsavable_generator))
    catalog = catalog_of(tree, shared={"outside": outside})
    with Scheduler() as world:
        world.spawn(tree, outside)
        world.step(0.5)
        data = saved(world, catalog)
        with pytest.raises(SaveError):
            restored(data, catalog, strict=True)
        gc.collect()
        assert outside == []


GAME = """
import contextlib
def path(log):
    try:
        for x in range(3):
            yield x
    finally:
        log.append("arrived")
@contextlib.contextmanager
def sprinting(log):
    yield
    log.append("slower")
async def leaf(log):
    tool = None
    with Noting(log, "outer"), sprinting(log):
        for x in path(log):
            await sleep(1)
            log.append(x)
    del tool
"""


def test_edited_generators_go_on_in_the_new_code(tmp_path):
    edits = ("yield x", "yield x * 10"), ('"slower"', '"at ease"')
    assert patched(tmp_path, GAME, *edits) == (["+outer", 0, 1, 20, "arrived", "at ease", "-outer"], [])


def test_an_edit_that_loses_a_generator_tells_of_its_cleanup(tmp_path):
    _, [reason] = patched(tmp_path, GAME, ("range(3)", "'ab'"))
    assert "the generator path" in reason
    assert "cleanup of the generator is skipped" in reason


def test_a_leaf_that_restarts_first_closes_the_generator_of_its_loop(tmp_path):
    log, [_] = patched(tmp_path, GAME.replace("tool = None", "tool = memoryview(b'')"))
    assert log[:5] == ["+outer", 0, "arrived", "-outer", "+outer"]


@pytest.mark.parametrize("at", [0.5, 1.5])
async def test_an_asynchronous_generator_under_trio(tmp_path, autojump_clock, at):
    catalog, old = catalog_of(tree := TREES["listening"]), []
    async with open_scheduler() as world:
        world.spawn(tree, old)
        await trio.sleep(at)
        await save_async(world, tmp_path / "game.sav", catalog, state=old, strict=True, final=True)
    async with open_scheduler() as world:
        log = restore(world, tmp_path / "game.sav", catalog, strict=True).state
        await trio.sleep(10)
    assert [each[0] for each in log] == [0, 1, 2, "s"]
    assert "silent" not in old


SUPPLY = """
def numbers():
    try:
        yield from range(100)
    finally:
        pass
NUMBERS = numbers()
TABLE = {'more': (number for number in numbers())}
next(NUMBERS), next(TABLE['more'])
async def leaf(log):
    supply, table = NUMBERS, TABLE
    for _ in range(2):
        await sleep(1)
        log.append(next(supply) + next(table['more']))
"""


@pytest.mark.parametrize(("at", "packs"), [(0.5, False), (1.5, False), (0.5, True), (1.5, True)])
def test_a_generator_of_the_program_outlives_the_agent_that_held_it(tmp_path, at, packs):
    game, stage = Version(tmp_path, SUPPLY), compiled()
    agent = stage.world.spawn(game.tree, log := [])
    stage.world.step(at)
    if packs:
        log = unpack(stage.world, pack(agent, game.catalog), game.catalog).subject
    else:
        stage, report = carried_over(stage, game.catalog, state=log)
        log = report.state
    stage.world.step(5)
    assert [*log, next(game.module.NUMBERS)] == [2, 4, 3]
