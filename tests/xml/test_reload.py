"""Hot reload."""

import pytest
import trio

from sapwood import Repeater, Scheduler, Wait, open_scheduler
from sapwood.xml import TreeFile, TreeFileError, blackboard

from .support import Subject, document, standard_registry, tree, write


def doing(job):
    return document(f'<Do id="{job}" takes="10"/>')


@pytest.fixture
def world():
    with Scheduler() as world:
        yield world


def test_an_edit_reaches_the_agents_that_run_the_file(tmp_path, world):
    source = TreeFile(write(tmp_path, doing("old")), standard_registry())
    agents = [world.spawn(source.tree, Subject()) for _ in range(2)]
    bystander = world.spawn(idle := Wait(10))
    blackboard(agents[0])["kept"] = 1
    world.step(1)
    assert not source.reload(world)
    write(tmp_path, doing("new"))
    assert source.reload(world)
    world.step(1)
    assert [agent.subject.events for agent in agents] == [["old@0", "halt old@1", "new@1"]] * 2
    assert (bystander.tree, dict(blackboard(agents[0]))) == (idle, {"kept": 1})


@pytest.mark.parametrize("edit", ["", "<root", document("<Doo/>"), None])
def test_a_broken_edit_is_reported_once_and_the_old_tree_runs_on(tmp_path, world, edit):
    path = write(tmp_path, doing("old"))
    source = TreeFile(path, standard_registry())
    agent = world.spawn(source.tree, Subject())
    world.step(1)
    path.unlink() if edit is None else path.write_text(edit)
    with pytest.raises(TreeFileError, match=r"tree\.xml"):
        source.reload(world)
    assert not source.reload(world)
    world.step(1)
    write(tmp_path, doing("mended"))
    assert source.reload(world)
    world.step(1)
    assert agent.subject.events == ["old@0", "halt old@2", "mended@2"]


def test_includes_are_followed_and_subtrees_keep_their_entries(tmp_path, world):
    def counting(step):
        script = f'<Script code="n += {step}; @total := n"/>'
        return (
            '<root BTCPP_format="4">'
            + tree("Count", f'<Sequence>{script}<Sleep msec="1000"/></Sequence>')
            + "</root>"
        )

    write(tmp_path, counting(1), "count.xml")
    path = write(tmp_path, document('<SubTree ID="Count" n="0"/>', '<include path="count.xml"/>'))
    source = TreeFile(path, wrap=Repeater)
    agent = world.spawn(source.tree)
    world.step(2.5)
    write(tmp_path, counting(100), "count.xml")
    source.reload(world)
    world.step(1.5)
    assert blackboard(agent)["total"] == 203


def test_two_edits_before_the_next_step_end_at_the_last(tmp_path, world):
    source = TreeFile(write(tmp_path, doing("first")), standard_registry())
    agent = world.spawn(source.tree, Subject())
    world.step(1)
    for job in ("second", "third"):
        write(tmp_path, doing(job))
        source.reload(world)
    world.step(1)
    assert agent.subject.events == ["first@0", "halt first@1", "third@1"]


async def test_watching_outlives_a_broken_edit(tmp_path, autojump_clock, caplog):
    source = TreeFile(write(tmp_path, doing("old")), standard_registry())
    async with open_scheduler() as world, trio.open_nursery() as nursery:
        agent = world.spawn(source.tree, Subject())
        nursery.start_soon(source.watch, world)
        for edit in (document("<Doo/>"), doing("new")):
            await trio.sleep(1.1)
            write(tmp_path, edit)
        await trio.sleep(1)
        assert agent.subject.events == ["old@0", "halt old@2.5", "new@2.5"]
        nursery.cancel_scope.cancel()
    assert caplog.text.count("did you mean 'Do'?") == 1
