"""Files as people save them, includes, and limits."""

import codecs
import os

import pytest

from sapwood import Scheduler
from sapwood.xml import blackboard, check, load

from .support import document, refusal, report_on, tree, write

BODY = """<root BTCPP_format="4">
<BehaviorTree ID="Grüße an alle">
<Sequence name="naïve">
<Script code="größe := 'café'"/>
<Script code="ok := 1 &lt; 2 &amp;&amp; 2 &gt; 1"/>
</Sequence>
</BehaviorTree>
</root>
"""


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{BODY}'


SAVED = {
    "clean": BODY.encode(),
    "bom": codecs.BOM_UTF8 + declared("UTF-8").encode(),
    "crlf": BODY.replace("\n", "\r\n").encode(),
    "cr": BODY.replace("\n", "\r").encode(),
    "latin-1": declared("ISO-8859-1").encode("latin-1"),
    "windows-1252": declared("windows-1252").encode("cp1252"),
    "gb18030": declared("GB18030").encode("gb18030"),
    "utf-16": declared("UTF-16").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + BODY.encode("utf-16-be"),
    "utf-16 resaved as utf-8": declared("UTF-16").encode(),
    "blank lines before the declaration": ("\n\n " + declared("UTF-8")).encode(),
    "raw operators": BODY.replace("&lt;", "<").replace("&amp;", "&").replace("&gt;", ">").encode(),
    "dashes in a comment": BODY.replace("<Sequence", "<!-- a -- b <x> & --><Sequence").encode(),
    "doctype in a comment": ("<!-- <!DOCTYPE root> -->" + BODY).encode(),
    "stray text at the end": (BODY + "x\n").encode(),
    "attributes without a space": BODY.replace('name="naïve"', 'name="naïve"_description="x"').encode(),
}


def entries_after(loaded):
    world = Scheduler()
    agent = world.spawn(loaded)
    world.step(1)
    return dict(blackboard(agent))


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_saved_gives_the_same_result(tmp_path, content):
    report = report_on(tmp_path, content)
    assert (report.problems, report.trees) == ((), {"Grüße an alle": 3})
    assert entries_after(load(tmp_path / "tree.xml")) == {"größe": "café", "ok": 1}


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (b"", 0, "the file is empty"),
        (b"hello", 1, "expected <root"),
        (BODY.encode("cp1252"), 2, "not valid utf-8"),
        (declared("klingon").encode(), 1, "unknown encoding 'klingon'"),
        (declared("base64").encode(), 1, "unknown encoding 'base64'"),
        ('<!DOCTYPE root [<!ENTITY a "b">]>\n' + BODY, 1, "DOCTYPE"),
        ('<!DOCTYPE root SYSTEM "other.dtd">'.encode("utf-16"), 1, "DOCTYPE"),
        (BODY.replace("</Sequence>", ""), 7, "<Sequence> on line 3 is not closed"),
        (BODY.replace('"naïve"', '"naïve'), 3, "a quote in this tag is never closed"),
        (BODY.replace("<Sequence", "<!-- <Sequence"), 3, "comment is never closed"),
        (BODY.replace('name="naïve"', 'name="a" name="b"'), 3, "duplicate attribute"),
        (BODY + BODY, 9, "not valid XML"),
        ("<BehaviorTree><A/></BehaviorTree>", 1, "wrap trees in <root"),
        ("<root/>", 1, "holds no tree"),
    ],
)
def test_a_file_that_cannot_be_read_is_explained(tmp_path, content, line, words):
    [problem] = report_on(tmp_path, content).problems
    assert words in problem.message
    assert (problem.file, problem.line) == (str(tmp_path / "tree.xml"), line)


def test_lines_are_counted_through_comments_and_line_endings(tmp_path):
    text = "<!-- one\ntwo -->\n" + document('\n<Sequence>\n<Sleep\n msec="x"/>\n</Sequence>')
    [problem] = report_on(tmp_path, text.replace("\n", "\r\n")).problems
    assert problem.line == 5


def library(*parts):
    return f'<root BTCPP_format="4">{"".join(parts)}</root>'


def test_includes_are_relative_to_their_file_and_may_repeat(tmp_path):
    write(tmp_path, library('<include path="../c.xml"/>', tree("B", '<SubTree ID="C"/>')), "sub dir/b.xml")
    write(tmp_path, library(tree("C", '<Script code="@reached := 1"/>')), "c.xml")
    includes = '<include path="sub dir\\b.xml"/><include path="./c.xml"/>'
    path = write(tmp_path, document('<SubTree ID="B"/>', includes))
    assert check(path).problems == ()
    assert entries_after(load(path)) == {"reached": 1}


def test_a_project_loads_the_only_tree_among_its_includes(tmp_path):
    write(tmp_path, library(tree("Only", '<Script code="reached := 1"/>')), "only.xml")
    project = '<root BTCPP_format="4" project_name="P"><include path="only.xml"/><TreeNodesModel/></root>'
    path = write(tmp_path, project, "p.btproj")
    assert (check(path).main_tree, check(path).trees) == ("Only", {})
    assert entries_after(load(path)) == {"reached": 1}


def test_the_caller_can_add_files_and_choose_the_tree(tmp_path):
    extra = write(tmp_path, library(tree("Extra", '<Script code="@which := 2"/>')), "extra.xml")
    path = write(
        tmp_path, library(tree("A", '<Script code="which := 1"/>'), tree("B", '<SubTree ID="Extra"/>'))
    )
    assert entries_after(load(path, main="A")) == {"which": 1}  # the fault in B is never reached
    assert entries_after(load(path, main="B", include=[extra])) == {"which": 2}
    assert "choose one of 'A', 'B'" in refusal(path.read_text())
    assert "did you mean 'Extra'" in refusal(path.read_text(), main="extra", include=extra)


def test_an_include_from_a_ros_package(tmp_path, monkeypatch):
    write(tmp_path, library(tree("Dock", "<AlwaysSuccess/>")), "install/share/docking/dock.xml")
    path = write(tmp_path, document('<SubTree ID="Dock"/>', '<include ros_pkg="docking" path="dock.xml"/>'))
    monkeypatch.delenv("AMENT_PREFIX_PATH", raising=False)
    assert "not on AMENT_PREFIX_PATH" in str(check(path).problems)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    assert check(path).problems == ()


def test_a_missing_include_suggests_a_neighbour(tmp_path):
    write(tmp_path, library(tree("B", "<A/>")), "patrol.xml")
    [problem] = report_on(tmp_path, document("<A/>", '\n<include path="patorl.xml"/>')).problems
    assert (problem.line, problem.message[-26:]) == (2, "did you mean 'patrol.xml'?")


def test_an_include_cycle_is_refused(tmp_path):
    write(tmp_path, library('<include path="tree.xml"/>'), "b.xml")
    [problem] = report_on(tmp_path, document("<A/>", '<include path="b.xml"/>')).problems
    assert problem.message.replace(f"{tmp_path}{os.sep}", "").startswith(
        "include cycle: tree.xml -> b.xml -> tree"
    )


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_an_included_pipe_or_folder_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "pipe.xml")
    report = report_on(tmp_path, document("<A/>", '<include path="pipe.xml"/><include path="."/>'))
    assert ["not a file" in problem.message for problem in report.problems] == [True, True]


def test_recursive_subtrees_are_refused():
    text = document('<SubTree ID="B"/>', tree("B", '<Inverter><SubTree ID="Main"/></Inverter>'))
    assert "recursive subtree: Main -> B -> Main" in refusal(text)


def test_the_limit_on_size():
    assert "the limit is 16 MiB" in refusal(document("<AlwaysSuccess/>") + " " * 2**24)


def test_the_limit_on_elements():
    assert "more than 200,000 elements" in refusal(document(f"<Sequence>{'<A/>' * 200_000}</Sequence>"))


def test_the_limit_on_expanded_nodes():
    levels = [
        tree(f"T{n}", "<Sequence>" + f'<SubTree ID="T{n + 1}"/>' * 10 + "</Sequence>") for n in range(30)
    ]
    text = document('<SubTree ID="T0"/>', "".join(levels) + tree("T30", "<AlwaysSuccess/>"))
    assert "has more than 200,000 nodes" in refusal(text)


def test_the_limit_on_depth():
    assert "256 levels" in refusal(document("<Inverter>" * 256 + "<AlwaysSuccess/>" + "</Inverter>" * 256))
    assert "256 levels" in refusal(document("<Inverter>" * 50_000))
    chain = "".join(tree(f"T{n}", f'<SubTree ID="T{n + 1}"/>') for n in range(3000))
    assert "256 levels" in refusal(document('<SubTree ID="T0"/>', chain + tree("T3000", "<AlwaysSuccess/>")))


def test_the_limit_on_nested_includes(tmp_path):
    for number in range(70):
        write(tmp_path, library(f'<include path="{number + 1}.xml"/>'), f"{number}.xml")
    assert "nest more than 64 deep" in str(check(tmp_path / "0.xml").problems)


@pytest.mark.parametrize(
    "wrapper", ["Inverter", "RunOnce", "ReactiveSequence", "Parallel", "SequenceWithMemory"]
)
@pytest.mark.parametrize("leaf", ['<Sleep msec="100"/>', '<ScriptCondition code="true"/>'])
def test_a_tree_at_the_limit_on_depth_runs(tmp_path, wrapper, leaf):
    text = document(f"<{wrapper}>" * 255 + leaf + f"</{wrapper}>" * 255)
    world = Scheduler()
    agent = world.spawn(load(write(tmp_path, text)))
    world.step(1)
    assert agent.status.name == ("FAILURE" if wrapper == "Inverter" else "SUCCESS")
