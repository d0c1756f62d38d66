"""The code changes between a save and its restore."""

import importlib
import sys
import textwrap

import pytest

import sapwood as sw
from sapwood.saves import Catalog, SaveError
from sapwood.testing import scripted
from tests.hosts import Npc, is_a, is_b

from .leaves import Twice
from .support import carried_over, catalog_of, compiled, restored, saved


def A():
    return scripted("A", 2)


def B():
    return scripted("B", 2)


def C():
    return scripted("C", 2)


def after_edit(old, new, *, at=3, subject=None):
    """The log from the save on, and the paths that restart."""
    stage = compiled()
    stage.spawn(old, subject or Npc(a=True))
    stage.run(at)
    stage, report = carried_over(stage, catalog_of(old), catalog_of(new), strict=False)
    stage.run(8 - at)
    log = stage.log
    stage.world.close()
    return log, [restart.path for restart in report.restarts]


def guard(child, when):
    return sw.Guard(child, when=when, watch=["a", "b"])


def machine(*extra, first=()):
    return sw.StateMachine(
        sw.State("a", sw.Transition("b", after=1)),
        *first,
        sw.State("b", *extra, tree=scripted("B", 9)),
        sw.State("c", tree=C()),
    )


EDITS = {
    "a sibling before": (sw.Sequence(A(), B()), sw.Sequence(C(), A(), B()), "=B@4", []),
    "a sibling after": (sw.Sequence(A(), B()), sw.Sequence(A(), B(), C()), "=B@4 +C@4 =C@6", []),
    "another order": (sw.Sequence(A(), B()), sw.Sequence(B(), A()), "=B@4 +A@4 =A@6", ["Sequence > B"]),
    "a finished sibling is gone": (sw.Sequence(A(), B()), sw.Sequence(B()), "=B@4", []),
    "a like sibling, and an edit within": (
        sw.Sequence(sw.Sequence(A(), B())),
        sw.Sequence(sw.Sequence(C()), sw.Sequence(A(), B(), sw.Wait(1))),
        "=B@4",
        [],
    ),
    "its node is gone": (
        sw.Sequence(sw.Wait(0.5), sw.Sequence(A(), B(), name="job")),
        sw.Sequence(sw.Wait(0.5), sw.Sequence(A(), name="job")),
        "+A@3 =A@5",
        ["Sequence > job"],
    ),
    "another root": (sw.Sequence(A(), B()), sw.Selector(C()), "+C@3 =C@5", ["Selector"]),
    "another setting": (sw.Timeout(scripted("A", 9), 4), sw.Timeout(scripted("A", 9), 60), "xA@4", []),
    "fewer passes": (sw.Repeater(A(), 9), sw.Repeater(A(), 1), "=A@4", []),
    "a new branch": (sw.Parallel(scripted("A", 4)), sw.Parallel(C(), scripted("A", 4)), "+C@3 =A@4 =C@5", []),
    "a branch is gone": (
        sw.Parallel(scripted("A", 4), B()),
        sw.Parallel(scripted("A", 4)),
        "xA@3 +A@3 =A@7",
        ["Parallel"],
    ),
    "a new guard that is not ready": (
        sw.Priority(guard(scripted("A", 4), is_a)),
        sw.Priority(guard(B(), is_b), guard(scripted("A", 4), is_a)),
        "=A@4",
        [],
    ),
    "a new guard that is ready": (
        sw.Priority(guard(B(), is_b), scripted("C", 4)),
        sw.Priority(guard(B(), is_b), guard(A(), is_a), scripted("C", 4)),
        "xC@3 +A@3 =A@5",
        [],
    ),
    "a new state": (
        machine(sw.Transition("c", after=3)),
        machine(sw.Transition("c", after=3), first=[sw.State("new")]),
        "xB@4 +C@4 =C@6",
        [],
    ),
    "a new transition": (machine(), machine(sw.Transition("c", after=2)), "xB@5 +C@5 =C@7", []),
    "a bookmark": (
        sw.ResumingSequence(A(), B()),
        sw.ResumingSequence(C(), A(), B(), C()),
        "=B@4 +C@4 =C@6",
        [],
    ),
    "beneath a node of one's own": (
        Twice(sw.Sequence(A(), B())),
        Twice(sw.Sequence(B())),
        "=B@4 +B@4 =B@6",
        [],
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_tree(name):
    old, new, log, restarts = EDITS[name]
    assert after_edit(old, new) == (log, restarts)


GAME = """
import attrs
from sapwood import Action, sleep

@attrs.define
class Orc:
    steps: list
    mana: int = 5

async def walk(orc):
    for step in range(3):
        await sleep(1)
        orc.steps.append(step)

TREE = Action(walk)
"""


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    """Writes a version of the game and, unless told otherwise, imports it as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def deploy(source, *, start=True, **options):
        (tmp_path / "orc_game.py").write_text(textwrap.dedent(source))
        if not start:
            return None
        sys.modules.pop("orc_game", None)
        importlib.invalidate_caches()
        game = importlib.import_module("orc_game")
        options = {name: value(game) if name == "renamed" else value for name, value in options.items()}
        return game, Catalog({"orc": game.TREE}, modules=["orc_game"], **options)

    yield deploy
    sys.modules.pop("orc_game", None)


def across(deploy, new_source, **options):
    game, catalog = deploy(GAME)
    stage = compiled()
    stage.spawn(game.TREE, orc := game.Orc([]))
    stage.run(1.5)
    deploy(new_source, start=False)  # the files are replaced before the old program is told to stop
    data = saved(stage.world, catalog, state=orc, strict=True, final=True)
    stage, report = restored(data, deploy(new_source, **options)[1])
    stage.run(9)
    return report


def test_comments_and_layout_change_nothing(deploy):
    report = across(deploy, "\n\n" + GAME.replace("await sleep(1)", "await sleep(  # a step\n 1)"))
    assert (report.state.steps, report.restarts) == ([0, 1, 2], ())


def test_a_changed_function_restarts_and_is_listed_with_its_place(deploy):
    report = across(deploy, GAME.replace("range(3)", "[0, 1]"))
    assert report.state.steps == [0, 0, 1]
    assert all(word in report.restarts[0].reason for word in ("orc_game.py:", "has changed"))


def test_a_field_that_is_gained_has_its_default_and_one_that_is_lost_is_reported(deploy):
    report = across(deploy, GAME.replace("mana: int = 5", "rage: int = 7"))
    assert (report.state.rage, report.lost_fields, report.restarts) == (7, ("orc_game.Orc.mana",), ())


def test_a_renamed_class_and_an_upgrade(deploy):
    def upgrade(kind, fields, version):
        if version < 1:
            fields["rage"] = fields.pop("mana") * 10

    source = GAME.replace("Orc", "Troll").replace("mana: int = 5", "rage: int")
    with pytest.raises(SaveError, match=r"Orc.*renamed="):
        across(deploy, source)
    report = across(
        deploy, source, renamed=lambda game: {"orc_game.Orc": game.Troll}, upgrade=upgrade, version=1
    )
    assert (type(report.state).__name__, report.state.rage, report.state.steps) == ("Troll", 50, [0, 1, 2])


def test_a_save_of_a_later_version_of_the_game_is_refused():
    with pytest.raises(SaveError, match="version 2 of the game"):
        restored(saved(sw.Scheduler(), Catalog({}, version=2)), Catalog({}, version=1))
