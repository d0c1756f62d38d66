"""The names that only one version has are free in the other, and editors' new nodes load."""

import types

import pytest

from sapwood import Action, Sequence, Wait
from sapwood.xml import Registry, dumps

from .support import board, document, refusal, report_on, story, tree


def own(*names):
    registry = Registry()
    for name in names:
        registry.action(lambda subject, msec=0, seconds=0, _name=name: subject.log(_name), name=name)
    return registry


@pytest.mark.parametrize("name", ["Sleep", "Script", "ScriptCondition", "RunOnce", "LoopInt", "ParallelAll"])
def test_a_version_3_program_has_its_own_node_by_a_name_of_version_4(name):
    body = f'<ReactiveSequence><{name} msec="5"/><Action ID="{name}"/></ReactiveSequence>'
    assert story(body, version=3, registry=own(name)) == f"SUCCESS {name}@0 {name}@0"


def test_a_version_4_program_has_its_own_node_by_a_name_of_version_3():
    assert story("<BlackboardCheckInt/>", registry=own("BlackboardCheckInt")).startswith("SUCCESS Black")


def test_ones_own_sleep_is_no_sign_of_version_4():
    body = '<Sequence><Sleep msec="5"/><SubTree ID="Sub" inner="outer"/></Sequence>'
    sub = tree("Sub", '<SetBlackboard output_key="inner" value="x"/>')
    assert board(body, sub, version=3, registry=own("Sleep")) == {"outer": "x"}


def test_in_version_4_the_name_means_the_built_in_node():
    assert story('<Sleep msec="5"/>', registry=own("Sleep")) == "SUCCESS"
    assert "built into version 4, so register" in refusal(document('<Sleep seconds="5"/>'), own("Sleep"))
    assert "Sleep" not in own("Sleep").model()


def test_a_modules_sleep_leaves_the_built_in_one_what_only_that_takes():
    module = types.ModuleType("leaves")
    exec("def sleep(subject, hours: int = 8): subject.log(f'{hours} hours')", vars(module))
    registry = Registry.from_module(module)
    body = '<Sequence><Sleep hours="2"/><Sleep/></Sequence>'
    assert story(body, version=3, registry=registry) == "SUCCESS 2 hours@0 8 hours@0"
    assert story('<Sleep msec="5"/>', version=3, registry=registry) == "SUCCESS"
    written = dumps(Sequence(Action(module.sleep), Wait(1)), registry)
    assert "<sleep />" in written and '<Sleep msec="1000" />' in written


def test_a_version_3_tree_may_be_called_sleep():
    assert story('<SubTree ID="Sleep"/>', tree("Sleep", '<Do id="a"/>'), version=3) == "SUCCESS a@0"
    assert "name of a node type" in refusal(
        document('<SubTree ID="Sleep"/>', tree("Sleep", "<AlwaysSuccess/>"))
    )


def test_without_a_registry_the_files_model_tells_of_its_own_sleep(tmp_path):
    model = '<TreeNodesModel><Action ID="Sleep"><input_port name="seconds"/></Action></TreeNodesModel>'
    report = report_on(tmp_path, document('<Sleep seconds="5"/>', model, version=3))
    assert report.ok and report.custom_nodes == ("Sleep",)


@pytest.mark.parametrize(
    "node", ['<Script code=""/>', '<Script code=" "/>', '<SetBlackboard value="" output_key=""/>']
)
def test_a_node_as_an_editor_saves_it_succeeds_with_a_note(tmp_path, node):
    assert board(f'<ReactiveSequence>{node}<Do id="a" takes="1"/></ReactiveSequence>') == {}
    report = report_on(tmp_path, document(node), Registry())
    assert report.ok and [note.message.endswith("so it only succeeds") for note in report.notes] == [True]


def test_a_blank_script_from_an_entry():
    assert story('<Script code="{code}"/>', code="") == "SUCCESS"
    with pytest.raises(Exception, match="the script is empty"):
        story('<ScriptCondition code="{code}"/>', code="")
