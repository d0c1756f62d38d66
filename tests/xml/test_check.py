"""What `check` reports of a file that is well-formed."""

import pytest

from .support import document, refusal, report_on, standard_registry, tree


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("<Sequence/>", "Sequence takes at least 1 child, but has 0"),
        ("<Inverter><A/><B/></Inverter>", "takes 1 child, but has 2; put them in a <Sequence>"),
        ("<AlwaysSuccess><A/></AlwaysSuccess>", "takes no children"),
        ('<Action ID="Custom"><A/></Action>', "takes no children"),
        ("<IfThenElse><A/></IfThenElse>", "takes 2 to 3 children"),
        ('<Switch2 variable="{v}"><A/><B/></Switch2>', "takes 3 children"),
        ("<TryCatch><A/></TryCatch>", "at least 2 children"),
        ("<A/><B/>", "needs exactly 1 child, not 2"),
        ("<Repeat><A/></Repeat>", "needs the port 'num_cycles'"),
        ('<Repeat num_cycle="3"><A/></Repeat>', "did you mean 'num_cycles'?"),
        ('<Repeat num_cycles="many"><A/></Repeat>', "expected a whole number"),
        ('<Sleep msec="-1"/>', "from 0 to 4294967295"),
        ('<Sleep msec="' + "9" * 5000 + '"/>', "port msec="),
        ('<Parallel success_count="3"><A/><B/></Parallel>', "only 2 children"),
        ('<Parallel success_threshold="1"><A/></Parallel>', "did you mean 'success_count'?"),
        ('<Precondition if="1" else="SUCESS"><A/></Precondition>', "did you mean 'SUCCESS'?"),
        ('<RunOnce then_skip="yes"><A/></RunOnce>', "expected true or false"),
        ('<LoopInt queue="1;2" value="n"><A/></LoopInt>', 'needs an entry, such as "{value}"'),
        ('<Script code="a := "/>', "ends where an operand is expected"),
        ('<ScriptCondition code=""/>', "the script is empty"),
        ('<AlwaysSuccess _skipIf=" "/>', "the script is empty"),
        ('<A _skipIf="a and b"/>', "did you mean '&&'?"),
        ("<Action/>", "needs an ID"),
        ('<Subtree ID="Main"/>', "did you mean 'SubTree'?"),
        ('<Sequence ID="x"><A/></Sequence>', "use name= for a label"),
        ("<SubTree/>", "needs the ID of a tree"),
        ('<SubTree ID="Mian"/>', "missing subtree 'Mian'; did you mean 'Main'?"),
        ('<Sequence><include path="x.xml"/></Sequence>', "belongs directly under <root>"),
    ],
)
def test_a_problem_names_its_cause(tmp_path, body, words):
    [problem] = report_on(tmp_path, document(body)).problems
    assert words in problem.message


def test_all_problems_come_in_reading_order(tmp_path):
    body = '<Sequence>\n<Sleep/>\n<SubTree ID="Gone"/>\n<Script code="("/>\n</Sequence>'
    report = report_on(
        tmp_path, document(body, "\n" + tree("Unused", "<Inverter/>") + '\n<include path="no.xml"/>')
    )
    assert [problem.line for problem in report.problems] == [2, 3, 4, 6, 7]
    assert report.unresolved_subtrees == ("Gone",)


def test_custom_types_and_a_library_are_not_problems(tmp_path):
    trees = tree("A", '<Pipeline hz=""><Go to="{x}"/><Condition ID="Near"/></Pipeline>')
    trees += tree("B", '<SubTree ID="A"/>')
    report = report_on(tmp_path, f'<root BTCPP_format="4">{trees}</root>')
    assert (report.problems, report.main_tree, report.format) == ((), None, 4)
    assert report.trees == {"A": 3, "B": 1}
    assert report.custom_nodes == ("Go", "Near", "Pipeline")


def test_a_tree_without_an_id_is_numbered(tmp_path):
    report = report_on(tmp_path, "<root><BehaviorTree><A/></BehaviorTree></root>")
    assert (report.problems, report.trees, report.format) == ((), {"BehaviorTree_0": 1}, 3)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("<Sequense><A/></Sequense>", "did you mean 'Sequence'?"),
        ('<A _skipif="true"/>', "did you mean '_skipIf'?"),
        ('<Sleep msec="2.7"/>', "is read as 2"),
    ],
)
def test_a_doubt_is_a_note(tmp_path, body, words):
    report = report_on(tmp_path, document(body))
    assert report.problems == ()
    assert words in report.notes[0].message


def test_with_a_registry_custom_types_are_checked(tmp_path):
    body = '<Sequence>\n<Flg id="a"/>\n<Do id="a" taks="1"/>\n<Do/>\n<Do id="a" takes="soon"/></Sequence>'
    problems = report_on(tmp_path, document(body), standard_registry()).problems
    assert [problem.message for problem in problems] == [
        "unknown node type 'Flg'; did you mean 'Flag'?",
        "Do has no port 'taks'; did you mean 'takes'?",
        "Do needs the port 'id'; add id=\"...\"",
        "port takes='soon' of Do: expected a number, got 'soon'",
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (document("<A/>").replace('execute="Main"', 'execute="main"'), "no such tree; did you mean 'Main'?"),
        (document("<A/>", tree("Main", "<B/>")), "defined again"),
        (document("<A/>", tree("Sequence", "<B/>")), "has the name of a node type"),
        (document("<A/>", "<BehaviorTree><B/></BehaviorTree>"), "needs an ID"),
        (
            document(
                '<Sequence><SubTree ID="B" name="x"/><SubTree ID="B" name="x"/></Sequence>', tree("B", "<A/>")
            ),
            "also named 'x'",
        ),
    ],
)
def test_problems_between_trees(tmp_path, text, words):
    [problem] = report_on(tmp_path, text).problems
    assert words in problem.message


def test_an_error_cannot_drive_the_terminal():
    message = refusal(document('<SubTree ID="a&#x9b;31m&#10;b"/>'))
    assert message.isprintable()
    assert r"a\x9b31m\nb" in message
