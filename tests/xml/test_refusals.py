"""A write or a reload that is refused for its thread has changed nothing."""

import contextvars

import pytest

from sapwood import Status, sleep
from sapwood.xml import Input, Output, Registry, TreeFile, blackboard, loads
from tests.core.test_refusals import on_another_thread
from tests.hosts import LIVE_HOSTS, on

from .support import document, write

LEAVES = Registry()


@LEAVES.action(name="Listen")
async def listen(subject, to: Input[bool]):
    await to.changed()


@LEAVES.action(name="Lend")
async def lend(subject, port: Output[bool]):
    subject["set"] = lambda value, context=contextvars.copy_context(): context.run(port.set, value)  # noqa: B008
    await sleep(99)


REST = '<Sleep msec="99000"/>'
GUARD = f'<ReactiveFallback><ScriptCondition code="alarm"/>{REST}</ReactiveFallback>'
WAITERS = {
    "guard": GUARD,
    "ticks": f'<Switch2 variable="{{alarm}}" case_1="0" case_2="2">{REST}{REST}<AlwaysSuccess/></Switch2>',
    "resting child": f'<Parallel success_count="1">{REST}{GUARD}</Parallel>',
    "port": '<Listen to="{alarm}"/>',
}
WRITES = {
    "set": lambda board: board.__setitem__("alarm", True),
    "update": lambda board: board.update(other=2, alarm=True),
    "delete": lambda board: board.pop("alarm"),
    "clear": lambda board: board.clear(),
}


async def start(stage, body, subject=None):
    agent = stage.spawn(loads(document(body), LEAVES), subject)
    blackboard(agent).update(other=1, alarm=False)
    await stage.play(1)
    return agent


@pytest.mark.parametrize("waiter", WAITERS)
@on("asyncio")
async def test_a_refused_write_changes_no_entry_and_the_next_one_is_heard(stage, waiter):
    agent = await start(stage, WAITERS[waiter])
    for call in WRITES.values():
        with pytest.raises(RuntimeError, match="another thread"):
            on_another_thread(call, blackboard(agent))
        assert dict(blackboard(agent)) == {"other": 1, "alarm": False}
    blackboard(agent)["alarm"] = True
    await stage.play(1)
    assert agent.status is Status.SUCCESS


@on(*LIVE_HOSTS)
async def test_a_thread_may_write_an_entry_that_wakes_nobody(stage):
    agent = await start(stage, WAITERS["ticks"])
    on_another_thread(blackboard(agent).update, {"other": 2})
    assert blackboard(agent)["other"] == 2


@on(*LIVE_HOSTS)
async def test_a_refused_write_to_a_port_changes_nothing(stage):
    body = f'<Parallel success_count="1"><Lend port="{{alarm}}"/>{GUARD}</Parallel>'
    agent = await start(stage, body, {})
    with pytest.raises(RuntimeError, match="another thread"):
        on_another_thread(agent.subject["set"], True)
    assert blackboard(agent)["alarm"] is False


@on("stepped")
async def test_an_update_with_a_bad_key_writes_nothing(stage):
    agent = await start(stage, REST)
    with pytest.raises(TypeError, match="key is a string"):
        blackboard(agent).update({"other": 2, 3: 4})
    assert blackboard(agent)["other"] == 1


@on(*LIVE_HOSTS)
async def test_a_refused_reload_does_not_use_the_edit_up(stage, tmp_path):
    source = TreeFile(write(tmp_path, document(REST)))
    agent = stage.spawn(source.tree)
    await stage.play(1)
    write(tmp_path, document("<AlwaysSuccess/>"))
    with pytest.raises(RuntimeError, match="another thread"):
        on_another_thread(source.reload, stage.world)
    assert source.reload(stage.world)
    await stage.play(1)
    assert agent.status is Status.SUCCESS
