"""Unusual but lawful files and leaves."""

from collections import deque
from typing import Annotated

import pytest

from sapwood import Action, Node, Sequence, Wait
from sapwood.xml import Registry, TreeFileError, dumps, loads

from .support import Run, board, document, refusal, report_on, standard_registry, story, tree


def received(annotation, text, **entries):
    """What a port of this type, with a default, is given."""
    seen, registry = [], Registry()

    @registry.action
    def Take(subject, port: annotation = "absent"):
        seen.append(port)

    board(f'<Take port="{text}"/>', registry=registry, **entries)
    return seen[0]


@pytest.mark.parametrize("method", ["action", "condition"])
def test_a_class_is_refused_as_a_leaf(method):
    class Hungry:
        def __call__(self, subject):
            return False

    registry = Registry()
    with pytest.raises(TypeError, match="Hungry is a class; register an instance"):
        getattr(registry, method)(Hungry)
    getattr(registry, method)(Hungry(), name="Hungry")
    assert story("<Hungry/>", registry=registry) == "FAILURE"


def test_a_class_whose_instances_have_a_truth_is_a_condition():
    class Never:
        def __init__(self, subject): ...

        def __bool__(self):
            return False

    registry = Registry()
    registry.condition(Never)
    assert story("<Never/>", registry=registry) == "FAILURE"


def test_keywords_leave_out_entries_that_are_not_set():
    seen, registry = [], Registry()
    registry.action(lambda subject, **rest: seen.append(rest), name="Any")
    board('<Any a="{known}" b="{unknown}" c="text"/>', registry=registry, known=1)
    assert seen == [{"a": 1, "c": "text"}]


def test_registered_nodes_take_the_name_in_the_file():
    def Both(first: Node, second: Node) -> Node:
        return Sequence(first, second)

    def Same(child: Node) -> Node:
        return child

    registry, rest = Registry(), Wait(1)
    registry.node(Both)
    registry.node(Same)
    registry.node(rest, name="Rest")
    body = '<Both name="day"><Same name="outer"><Rest name="nap"/></Same><Rest/></Both>'
    assert str(loads(document(body), registry)) == "Sequence day\n├── Wait nap\n└── Wait(1)"
    assert rest.name is None


@pytest.mark.parametrize(("text", "entries"), [("", {}), (" ", {}), ("{blank}", {"blank": ""})])
@pytest.mark.parametrize(
    ("annotation", "expected"),
    [
        (list[str], []),
        (deque[int], deque()),
        (tuple[int, ...] | None, ()),
        (tuple[int, int], "absent"),
        (Annotated[list[int], lambda text: [int(text)]], "absent"),
    ],
)
def test_blank_text_is_an_empty_list(annotation, expected, text, entries):
    assert received(annotation, text, **entries) == expected


def test_a_loop_over_blank_text_is_empty():
    assert story('<LoopString queue="" if_empty="FAILURE"><Do id="a"/></LoopString>') == "FAILURE"


@pytest.mark.parametrize(
    ("code", "value"),
    [("a /= 4", 0.25), ("a = 1.5", 1.5), ("a += 1; a += 0.5", 2.5), ("a = 0", False), ("a = 'true'", True)],
)
def test_an_entry_that_began_as_a_truth_value_takes_any_number(code, value):
    entry = board(f'<Script code="a := true; {code}"/>')["a"]
    assert entry == value and type(entry) is type(value)


@pytest.mark.parametrize("end", ['</Inverter name="x">', "</Inverter a='1'\n b = \"&\" >"])
def test_attributes_of_an_end_tag_are_passed_over(end):
    assert story(f"<Inverter><AlwaysFailure/>{end}") == "SUCCESS"
    line = 1 + end.count("\n")
    assert f":{line}: unknown" in refusal(
        document(f"<Sequence><Inverter><AlwaysFailure/>{end}<X/></Sequence>")
    )


def test_an_end_tag_with_attributes_must_still_match():
    assert "expected </Inverter>" in refusal(document('<Inverter><AlwaysFailure/></Sequence ID="x">'))


def test_line_breaks_and_tabs_in_an_attribute_are_kept():
    assert received(str, "one\r\n\ttwo") == "one\n\ttwo"
    assert received(list[str], "json:[&quot;a\nb&quot;]") == ["a\nb"]
    assert ":3: unknown" in refusal(document('<Sequence _description="a\n\nb"><X/></Sequence>'))


def test_an_id_may_be_wrapped():
    assert story('<SubTree ID="Go\nhome"/>', tree("Go home", "<AlwaysSuccess/>")) == "SUCCESS"


def test_a_backslash_continues_a_line_of_a_script():
    assert board('<Script code="a := 1 + \\\n 2; \\ \r\n b \\\n := a"/>') == {"a": 3, "b": 3}
    assert "unexpected" in refusal(document('<Script code="a := 1 \\ + 2"/>'))


@pytest.mark.parametrize("main", ["", "Root", "root", "my tree", "v1.2", "a/b"])
def test_no_id_is_written_that_the_engine_refuses(main):
    with pytest.raises(TreeFileError, match="pass main="):
        dumps(Wait(1), main=main)


def test_an_id_may_have_any_letters():
    assert 'ID="Tür-2"' in dumps(Wait(1), main="Tür-2")


def test_a_loaded_leaf_without_entries_can_be_written():
    registry = standard_registry()
    leaf = loads(document('<Flag id="a"/>'), registry)
    assert 'id="a"' in dumps(Sequence(leaf, Action(lambda subject: None, name="Idle")), registry)


@pytest.mark.parametrize(
    ("control", "gives", "events"),
    [
        ("RecoveryNode", "S", "a"),
        ("RecoveryNode", "F", "ab"),
        ("RoundRobin", "S", "a"),
        ("Pipeline", "S", "ab"),
    ],
)
def test_a_stub_tries_alternatives_only_after_a_failure(control, gives, events):
    run = Run("<AlwaysSuccess/>")
    body = f'<{control}><Do id="a" gives="{gives}"/><Do id="b"/></{control}>'
    run.world.spawn(loads(document(body), standard_registry(), stub=True), run.subject)
    assert "".join(event[0] for event in run.step().subject.events) == events


def test_a_long_label_ends_between_words():
    ports = " ".join(f'tolerance_{number}="{{distance}}"' for number in range(9))
    label = loads(document(f"<Go {ports}/>"), stub=True).label
    assert label.endswith("tolerance_2={distance}, tolerance_3=...")


def notes_on(folder, text, registry=None):
    report = report_on(folder, text, registry)
    assert report.ok
    return [note.message for note in report.notes]


def test_a_report_with_a_problem_is_not_ok(tmp_path):
    assert report_on(tmp_path, document("<Inverter/>")).ok is False


@pytest.mark.parametrize(
    ("tag", "attribute", "note"),
    [
        ("<root", "main_tree_to_excute", "is ignored on <root>; did you mean 'main_tree_to_execute'?"),
        ("<BehaviorTree", "_skipIf", "is ignored on <BehaviorTree>; remove it"),
        ("<TreeNodesModel", "version", "is ignored on <TreeNodesModel>; remove it"),
        ("<Sequence", "_autoremap", "is ignored on <Sequence>; remove it"),
        ("<Sequence", "_priority", "is ignored on <Sequence>; remove it"),
        ("<Sequence", "my:speed", "is ignored on <Sequence>; remove it"),
        ("<SubTree", "__shared_blackboard", "is ignored on <SubTree>; remove it"),
        ("<root", "xmlns:xsi", None),
        ("<BehaviorTree", "_fullpath", None),
        ("<Sequence", "_description", None),
    ],
)
def test_ignored_attributes_are_noted(tmp_path, tag, attribute, note):
    text = document('<Sequence><SubTree ID="A"/></Sequence>', tree("A", "<Go/>") + "<TreeNodesModel/>")
    text = text.replace(tag, f'{tag} {attribute}="1"', 1)
    found = [message.partition(", unless")[0] for message in notes_on(tmp_path, text)]
    assert found == ([f"{attribute!r} {note}"] if note else [])


def test_an_ignored_attribute_of_a_models_port_is_noted(tmp_path):
    model = '<TreeNodesModel><Action ID="Go"><input_port name="to" defualt="1"/></Action></TreeNodesModel>'
    assert notes_on(tmp_path, document("<Go/>", model)) == [
        "'defualt' is ignored on <input_port>; did you mean 'default'?"
    ]
