"""With a registry, `check` notes entries that are read and never written."""

import enum

import pytest

from sapwood.xml import InOut, Output, Registry

from .support import document, report_on, tree

leaves = Registry()
leaves.enum(enum.Enum("Colour", "RED"))


@leaves.action
def Read(subject, value="{usual}", **others): ...


@leaves.action
def Write(subject, to: Output[int], both: InOut[int] = 0): ...


REST = tree("Reads", '<Read value="{x}"/>') + tree("Writes", '<Write to="{x}"/>')


def notes(folder, body, registry=leaves):
    report = report_on(folder, document(f"<Sequence>{body}</Sequence>", REST), registry)
    assert report.ok
    return [note.message for note in report.notes]


@pytest.mark.parametrize(
    ("body", "keys"),
    [
        ('<Read value="{a}"/><Read value="{a}"/>', "a"),
        ("<Read/>", "usual"),
        ('<Read value="{a}"/><Write to="{a}"/>', ""),
        ('<Read value="{a}" extra="{b}"/><Write both="{a}"/>', ""),
        ('<Script code="a := b + RED; c += a"/>', "b c"),
        ('<Script code="a = 1; b := 1; b = 2"/>', "a"),
        ('<Script code="a = 1"/><Read value="{a}"/>', ""),
        ('<AlwaysSuccess _skipIf="a || b" _post="b := 1"/>', "a"),
        ('<SetBlackboard output_key="a" value="{b}"/><WasEntryUpdated entry="a"/>', "b"),
        ('<SetBlackboard output_key="{name}" value="1"/><Read value="{a}"/>', ""),
        ('<LoopInt queue="{all}" value="{a}"><Read value="{a}"/></LoopInt>', "all"),
        ('<SubTree ID="Reads" x="3"/>', ""),
        ('<SubTree ID="Reads" x="{a}"/>', "a"),
        ('<SubTree ID="Writes" x="{a}"/><SubTree ID="Reads" x="{@a}"/>', ""),
        ('<SubTree ID="Writes" _autoremap="true"/><Read value="{x}"/>', ""),
        ('<SubTree ID="Writes"/><Read value="{x}"/>', "x"),
    ],
)
def test_which_keys_are_noted(tmp_path, body, keys):
    assert [note.split("'")[1] for note in notes(tmp_path, body)] == keys.split()


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ('<Read value="{a}"/>', "the program must put it on the blackboard"),
        ('<Script code="a = 1"/>', "only := creates it; the program must put it on the blackboard"),
        ('<Write to="{loot}"/><Read value="{lot}"/>', "did you mean 'loot'?"),
        ('<Write to="{x}"/><SubTree ID="Reads"/>', 'pass it in with x="{x}" on the <SubTree>'),
    ],
)
def test_the_note_names_the_fix(tmp_path, body, fix):
    [note] = notes(tmp_path, body)
    assert note.endswith(fix)


def test_without_a_registry_any_port_may_write(tmp_path):
    assert notes(tmp_path, '<Find out="{a}"/><ScriptCondition code="a"/>', None) == []


def test_a_recursive_subtree_is_not_followed(tmp_path):
    report = report_on(tmp_path, document('<SubTree ID="Main" _skipIf="a"/>'), leaves)
    assert "recursive" in report.problems[0].message and not report.notes
