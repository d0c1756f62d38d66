"""`sapwood check`, `show` and `run`, and the examples."""

import contextlib
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest
from click.testing import CliRunner

from benchmarks import engines, monsters
from sapwood._cli import main

from .support import document, tree, write

EXAMPLE = Path(__file__).parents[2] / "examples" / "xml_monster"
LEAVES = """
from sapwood import sleep
from sapwood.xml import Output

async def walk_to(subject, metres: float, arrived: Output[set]):
    print("walking")
    await sleep(metres)
    arrived.set({metres})

def stumble(subject):
    raise KeyError("stone")
"""
# A shell that runs the tests in the background has them ignore Ctrl-C, and children inherit that.
START = """import signal, sapwood._cli
signal.signal(signal.SIGINT, signal.default_int_handler)
sapwood._cli.main()"""
ENDLESS = document('<KeepRunningUntilFailure><Sleep msec="1000" _post="n += 1"/></KeepRunningUntilFailure>')


@pytest.fixture
def sapwood(tmp_path, monkeypatch):
    """Runs a command line on a file `tree.xml` with this content, next to `leaves.py`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    write(tmp_path, LEAVES, "leaves.py")

    def invoke(line, content=None):
        if content is not None:
            write(tmp_path, content)
        return CliRunner().invoke(main, line.split(), catch_exceptions=False)

    yield invoke
    sys.modules.pop("leaves", None)


def test_check_passes_custom_types_and_libraries(sapwood):
    result = sapwood("check tree.xml", f"<root>{tree('A', '<Go/>')}{tree('B', '<Stop/>')}</root>")
    assert (result.exit_code, result.stdout) == (0, "tree.xml: ok (2 trees, 2 nodes, 2 custom types)\n")


def test_check_lists_every_problem(sapwood):
    body = '<Sequence>\n<SubTree ID="Mian"/>\n<WalkToo/></Sequence>'
    result = sapwood("check tree.xml --leaves leaves", document(body))
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "tree.xml:2: missing subtree 'Mian'; did you mean 'Main'?",
        "tree.xml:3: unknown node type 'WalkToo'; did you mean 'WalkTo'?",
        "tree.xml: 2 problems",
    ]


@pytest.mark.parametrize(
    ("line", "content", "trees"),
    [
        ("tree.xml", document('<Inverter><SubTree ID="Gone"/></Inverter>'), {"Main": 2}),
        ("tree.xml --leaves gone.py", document("<Go/>"), {"Main": 1}),
        ("tree.xml", b"\xff\0", {}),
        ("gone.xml", None, {}),
        (".", None, {}),
    ],
)
def test_check_always_prints_its_json(sapwood, line, content, trees):
    result = sapwood(f"check --json {line}", content)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["trees"]) == (1, False, trees)
    assert report["problems"][0].keys() == {"file", "line", "message"}


@pytest.mark.parametrize("picture", ["text", "mermaid", "dot", "svg"])
def test_show_needs_no_leaves(sapwood, picture):
    result = sapwood(f"show tree.xml -f {picture}", document("<Pipeline><Go/><Stop/></Pipeline>"))
    assert result.exit_code == 0
    assert all(name in result.stdout for name in ("Main", "Pipeline", "Go", "Stop"))


def test_show_draws_all_trees_of_a_library(sapwood):
    trees = tree("A", '<SubTree ID="B"/>') + tree("B", "<Go/>") + tree("C", "<AlwaysSuccess/>")
    assert sapwood("show tree.xml", f"<root>{trees}</root>").stdout.splitlines() == [
        "File tree.xml",
        "├── BehaviorTree A",
        "│   └── SubTree B",
        "│       └── Action Go",
        "└── BehaviorTree C",
        "    └── AlwaysSuccess",
    ]


def test_show_draws_a_tree_at_the_limit_on_depth(sapwood):
    result = sapwood("show tree.xml", document("<Inverter>" * 255 + "<Go/>" + "</Inverter>" * 255))
    assert result.stdout.count("Inverter") == 255


def test_show_writes_the_format_of_the_suffix_and_spares_the_source(sapwood, tmp_path):
    sapwood("show tree.xml -o tree.svg", document('<Go name="&lt;script>"/>'))
    assert "<script>" in "".join(ElementTree.parse(tmp_path / "tree.svg").getroot().itertext())
    assert "would overwrite" in sapwood("show tree.xml -o tree.xml").stderr


@pytest.mark.parametrize("leaves", ["leaves", "leaves.py"])
def test_run_keeps_what_leaves_print_out_of_the_json(sapwood, leaves):
    text = document('<WalkTo metres="{far}" arrived="{at}"/>')
    result = sapwood(f"run tree.xml --leaves {leaves} --fast --json --set far=3600", text)
    expected = {"status": "SUCCESS", "seconds": 3600, "blackboard": {"far": 3600, "at": [3600]}}
    assert (json.loads(result.stdout), result.stderr) == (expected, "walking\n")


def test_run_reports_a_failure_as_a_result(sapwood):
    result = sapwood("run tree.xml --stub", document('<Inverter _post="x := 1"><Go/></Inverter>'))
    assert result.exit_code == 0
    assert result.stdout.startswith("FAILURE after ") and result.stdout.endswith("  x = 1\n")


def test_run_stops_after_the_seconds(sapwood):
    result = sapwood("run tree.xml --fast --seconds 5 --set n=0 --json", ENDLESS)
    assert json.loads(result.stdout) == {"status": "RUNNING", "seconds": 5, "blackboard": {"n": 5}}


def test_run_can_repeat_the_tree(sapwood):
    text = document('<Sleep msec="1000" _post="n += 1"/>')
    assert "n = 3" in sapwood("run tree.xml --fast --repeat --seconds 3.5 --set n=0", text).stdout


@pytest.mark.parametrize(
    "content", [ENDLESS, document('<WaitValueUpdate entry="never"><Go/></WaitValueUpdate>')]
)
def test_a_fast_dry_run_of_an_endless_tree_ends(sapwood, content):
    result = sapwood("run tree.xml --stub --fast --set n=0 --json", content)
    assert (json.loads(result.stdout)["status"], "seems endless" in result.stderr) == ("RUNNING", True)


def test_a_dry_run_gives_the_outputs_of_stubs_a_value(sapwood):
    body = '<Sequence><Measure size="{size}"/><Script code="twice := size * 2"/></Sequence>'
    assert "twice = 2.0" in sapwood("run tree.xml --stub", document(body)).stdout


@pytest.mark.parametrize(
    ("options", "body", "words"),
    [
        ("", "<Go/>", "try a dry run with --stub"),
        ("--stub", '<Script code="x"/>', "use --set KEY=VALUE"),
        ("--stub --tree Other", "<Go/>", "no such tree"),
        ("--leaves leaves.py", "<Stumble/>", "KeyError: 'stone' (at "),
        ("--leaves gone", "<Go/>", "cannot import 'gone'"),
        ("--leaves leaves --subject Gone", "<Stumble/>", "no class or function 'Gone'"),
    ],
)
def test_run_explains_an_error(sapwood, options, body, words):
    result = sapwood(f"run tree.xml --json {options}", document(body))
    assert (result.exit_code, json.loads(result.stdout)["status"]) == (1, "ERROR")
    assert words in result.stderr


def test_run_follows_edits(sapwood, tmp_path):
    write(tmp_path, document('<Script code="edited := 1"/>'), "next.xml")
    write(tmp_path, "import shutil\ndef edit(s): shutil.copy('next.xml', 'tree.xml')", "leaves.py")
    text = document('<Sequence><Edit/><Sleep msec="60000"/></Sequence>')
    result = sapwood("run tree.xml --leaves leaves.py --watch --seconds 1", text)
    assert "SUCCESS after 1" in result.stdout and "edited = 1" in result.stdout
    assert "The tree has ended with SUCCESS" in result.stderr


@contextlib.contextmanager
def running(path, *options):
    """Gives the process of `run --inspect --json`, and a function that asks its inspector."""
    command = [sys.executable, "-c", START, "run", path, "--inspect", "--json", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            url = re.search(r"http://\S+", process.stderr.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:

                def ask(name, **question):
                    return http.post(f"api/{name}", json=question).text

                ask.url = url
                yield process, ask
        finally:
            process.kill()


def edit(path, body):
    """In one go, so that no half of it is loaded."""
    write(path.parent, document(body), "next.xml").replace(path)


def read_to(process, words):
    assert any(words in line for line in iter(process.stderr.readline, ""))


def test_run_serves_the_inspector_until_ctrl_c(tmp_path):
    with running(write(tmp_path, document('<Sleep msec="100000"/>'))) as (process, ask):
        assert json.loads(ask("update"))["world"]["agents"] == 1
        process.send_signal(signal.SIGINT)
        assert json.loads(process.communicate(timeout=60)[0])["status"] == "RUNNING"
    assert process.returncode == 130


def test_run_outlives_bad_edits_and_shows_them_in_the_page(tmp_path):
    path = write(tmp_path, document('<Sleep msec="1000000"/>'))
    with running(path, "--watch", "--set", "loot=7") as (process, ask):
        edit(path, "<Slepe/>")
        read_to(process, "The old tree runs on")
        assert "Slepe" in ask("update")
        edit(path, '<Sleep msec="{lot}"/>')
        read_to(process, "The tree has crashed")
        assert "The next edit starts it again" in ask("update")
        edit(path, '<Sequence><Script code="twice := loot * 2"/><AlwaysFailure/></Sequence>')
        read_to(process, "The tree has ended with FAILURE")
        edit(path, '<Script code="twice += 1"/>')
        read_to(process, "The tree has ended with SUCCESS")
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert (summary["status"], summary["blackboard"]) == ("SUCCESS", {"loot": 7, "twice": 15})


@pytest.mark.parametrize("code", [1, 130])
def test_a_run_that_stops_before_its_crash_is_mended_reports_the_error(tmp_path, code):
    path = write(tmp_path, document('<Sleep msec="1000000"/>'))
    with running(path, "--watch", "--seconds", "100") as (process, ask):
        edit(path, '<Sleep msec="{lot}"/>')
        read_to(process, "The tree has crashed")
        if code == 130:
            process.send_signal(signal.SIGINT)
        else:
            ask("control", action="speed", speed=100)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, summary["status"]) == (code, "ERROR") and "lot" in summary["error"]


def test_a_crash_before_any_edit_ends_a_watched_run(sapwood):
    result = sapwood("run tree.xml --watch", document('<Sleep msec="{lot}"/>'))
    assert result.exit_code == 1 and "use --set KEY=VALUE" in result.stderr


@pytest.mark.parametrize(("msec", "status"), [(10**7, "RUNNING"), (250_000, "SUCCESS")])
def test_an_inspected_run_counts_game_time_and_does_not_stop_in_a_pause(tmp_path, msec, status):
    path = write(tmp_path, document(f'<Sleep msec="{msec}"/>'))
    with running(path, "--seconds", "290") as (process, ask):
        for _ in range(5):
            ask("control", action="step", seconds=60)
        time.sleep(0.3)
        assert json.loads(ask("update"))["world"]["now"] >= 300
        with contextlib.suppress(httpx.TransportError):  # it may be gone before it has answered
            ask("control", action="resume")
        assert json.loads(process.communicate(timeout=60)[0])["status"] == status


def test_the_example_plays_its_story():
    printed = subprocess.run([sys.executable, EXAMPLE / "monster.py"], capture_output=True, text=True).stdout
    assert " 4.55  flees\n" in printed and printed.endswith("kills: 2\n")


def test_the_benchmark_monster_is_the_python_one():
    crowds = [[monsters.Monster(index) for index in range(20)] for _ in range(2)]
    engines.sapwood_stepped(crowds[0], 30)
    engines.sapwood_xml(crowds[1], 30)
    assert monsters.checksum(crowds[0]) == monsters.checksum(crowds[1]) > 0
