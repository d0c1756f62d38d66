"""Scopes, remapping, and version 3."""

import pytest

from sapwood import Action, Scheduler, Sequence
from sapwood.xml import TreeRunError, blackboard, loads

from .support import Run, board, document, refusal, story, tree

SETS_X = tree("Sub", '<Script code="x := 1; _own := 2"/>')


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ("", {}),
        ('x="{outer}"', {"outer": 1}),
        ('x=" {outer} "', {"outer": 1}),
        ('x="{=}"', {"x": 1}),
        ('x="{@outer}"', {"outer": 1}),
        ('x="5"', {}),
        ('_autoremap="true"', {"x": 1}),
        ('_autoremap="true" x="{outer}"', {"outer": 1}),
        ('_autoremap="true" x="5"', {}),
    ],
)
def test_where_a_subtree_writes(ports, expected):
    assert board(f'<SubTree ID="Sub" {ports}/>', SETS_X) == expected


def test_aliases_chain_and_the_root_is_in_reach():
    rest = tree("Middle", '<SubTree ID="Inner" c="{b}"/>') + tree(
        "Inner", '<Script code="c += 1; @top := c"/>'
    )
    assert board('<SubTree ID="Middle" b="{a}"/>', rest, a=1) == {"a": 2, "top": 2}


def test_the_parent_is_invisible_and_the_error_says_how_to_pass_it():
    with pytest.raises(TreeRunError, match=r'pass it in with x="\{x\}", or use @x'):
        board('<SubTree ID="Sub"/>', tree("Sub", '<ScriptCondition code="x"/>'), x=1)


def test_each_use_has_entries_that_survive_reentry():
    counter = tree("Count", '<Script code="n += 1; out := n"/>')
    uses = '<Repeat num_cycles="3"><SubTree ID="Count" n="10" out="{a}"/></Repeat>'
    uses += '<SubTree ID="Count" n="0" out="{b}"/>'
    assert board(f"<Sequence>{uses}</Sequence>", counter) == {"a": 13, "b": 1}


def test_a_literal_keeps_its_spelling_for_a_port_that_wants_text():
    assert story('<SubTree ID="Sub" who="007"/>', tree("Sub", '<Do id="{who}"/>')) == "SUCCESS 007@0"


def test_the_conditions_of_a_subtree_node_use_the_outer_blackboard():
    assert board('<SubTree ID="Sub" _skipIf="x != 7" _post="x += 1"/>', SETS_X, x=7) == {"x": 8}


def test_the_model_gives_a_subtree_its_defaults():
    rest = tree("Sub", '<Script code="out := n * 2"/>') + (
        '<TreeNodesModel><SubTree ID="Sub"><input_port name="n" default="4"/><output_port name="out"/>'
        "</SubTree></TreeNodesModel>"
    )
    assert board('<SubTree ID="Sub" out="{r}"/>', rest) == {"r": 8}
    assert "needs the port 'out'" in refusal(document('<SubTree ID="Sub"/>', rest))


def test_agents_share_a_tree_but_not_a_blackboard():
    shared = loads(document('<Repeat num_cycles="2"><RunOnce><Script code="n += 1"/></RunOnce></Repeat>'))
    world = Scheduler()
    agents = [world.spawn(shared) for _ in range(3)]
    for number, agent in enumerate(agents):
        blackboard(agent)["n"] = number * 10
    world.step(1)
    assert [blackboard(agent)["n"] for agent in agents] == [1, 11, 21]


def test_python_nodes_and_loaded_trees_mix():
    seen = []
    double = loads(document('<Script code="n *= 2"/>'))
    start, finish = (
        Action(lambda _: blackboard().update(n=3)),
        Action(lambda _: seen.append(blackboard()["n"])),
    )
    world = Scheduler()
    world.spawn(Sequence(start, double, double, finish))
    world.step(1)
    assert seen == [12]


def test_the_blackboard_is_a_mapping():
    entries = Run("<AlwaysSuccess/>", a=1, b=None).board
    del entries["a"]
    assert (dict(entries), len(entries), "a" in entries, repr(entries)) == (
        {"b": None},
        1,
        False,
        "{'b': None}",
    )
    with pytest.raises(KeyError):
        del entries["a"]


STORES = tree("Sub", '<SetBlackboard output_key="x" value="{given}"/>')


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ('<SubTree ID="Sub" x="out" given="a"/>', {"out": "A"}),
        ('<SubTree ID="Sub" __shared_blackboard="true" x="ignored"/>', {"x": "G"}),
        ('<SubTreePlus ID="Sub" x="{out}" given="a"/>', {"out": "a"}),
        ('<SubTreePlus ID="Sub" __autoremap="1"/>', {"x": "G"}),
        ('<SetBlackboard output_key="{x}" value="${a}"/>', {"x": "A"}),
    ],
)
def test_version_3_remapping(use, expected):
    assert board(use, STORES, version=3, a="A", given="G") == {"a": "A", "given": "G", **expected}


def test_an_unmarked_file_with_version_4_nodes_is_version_4():
    assert board('<SubTree ID="Sub" n="3"/>', tree("Sub", '<Script code="@r := n"/>'), version=3) == {"r": 3}


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ('success_threshold="1"', "FAILURE a@0"),
        ('success_threshold="1" failure_threshold="2"', "SUCCESS a@0 b@0"),
        ('threshold="1"', "SUCCESS a@0 b@0"),
    ],
)
def test_version_3_parallel(ports, expected):
    assert story(f'<Parallel {ports}><Do id="a" gives="F"/><Do id="b"/></Parallel>', version=3) == expected


def test_version_3_blackboard_checks():
    body = '<BlackboardCheckInt value_A="{n}" value_B="1" %s><Do id="a" takes="5"/></BlackboardCheckInt>'
    assert story(body % "", version=3) == "FAILURE"
    assert story(body % 'return_on_mismatch="SUCCESS"', version=3, n="junk") == "SUCCESS"
    run = Run(body % "", version=3, n="1").step(2)
    run.board["n"] = 2
    assert run.step().story == "FAILURE a@0 halt a@2"
