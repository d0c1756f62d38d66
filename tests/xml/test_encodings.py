"""The commands write UTF-8 where Python would choose a narrower encoding, as for a pipe on Windows."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.sizes import long

from .support import document, write

NAME = "é守衛"  # cp1252 has the first letter and lacks the others
FILE = f"{NAME}.xml"
LEAVES = f"""
print("loading {NAME}")
def greet(subject): print("hello {NAME}")
def stumble(subject): raise ValueError("{NAME}")
"""


@pytest.fixture(params=["cp1252", long("ascii")])
def sapwood(request, tmp_path):
    """Gives the exit code, stdout and stderr of a command line, run next to a tree file with this body."""
    write(tmp_path, LEAVES, "leaves.py")

    def run(line, body=f'<Inverter><Greet name="{NAME}"/></Inverter>'):
        write(tmp_path, document(body), FILE)
        start = f"from sapwood._cli import main; main(prog_name={NAME!a})"
        result = subprocess.run(
            [sys.executable, "-c", start, *line.split()],
            cwd=tmp_path,
            env={**os.environ, "PYTHONIOENCODING": request.param},
            capture_output=True,
            encoding="utf-8",
        )
        return result.returncode, result.stdout, result.stderr

    return run


@pytest.mark.parametrize("picture", ["text", long("mermaid"), long("dot"), "svg"])
def test_a_redirected_picture_is_the_file_that_output_writes(sapwood, tmp_path, picture):
    code, printed, _ = sapwood(f"show {FILE} -f {picture}")
    sapwood(f"show {FILE} -f {picture} -o picture")
    assert (code, printed) == (0, (tmp_path / "picture").read_text(encoding="utf-8"))
    assert NAME in ("".join(ElementTree.fromstring(printed).itertext()) if picture == "svg" else printed)


@pytest.mark.parametrize(
    ("line", "body", "code", "words"),
    [
        ("--help", "", 0, f"Usage: {NAME} "),
        (f"check {FILE}", "<Greet/>", 0, f"{FILE}: ok"),
        (f"check {FILE}", f'<SubTree ID="{NAME}"/>', 1, f"missing subtree '{NAME}'"),
        (f"run {FILE} --set {NAME}={NAME}", "<AlwaysSuccess/>", 0, f"{NAME} = '{NAME}'"),
        (f"run {FILE} --leaves leaves.py", "<Greet/>", 0, f"hello {NAME}"),
        ("demo --fast --agents 2 --seconds 1", "", 0, "2 agents played"),
    ],
)
def test_stdout_keeps_names(sapwood, line, body, code, words):
    ended_with, printed, _ = sapwood(line, body)
    assert ended_with == code and words in printed


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        (NAME, 2, f"No such command '{NAME}'"),
        (f"show no-{FILE}", 1, f"no-{FILE}: cannot read"),
        (f"run {FILE} --leaves leaves.py", 1, f"loading {NAME}\nError: ValueError: {NAME}"),
    ],
)
def test_stderr_keeps_names(sapwood, line, code, words):
    ended_with, _, complaint = sapwood(line, "<Stumble/>")
    assert ended_with == code and words in complaint


def test_json_keeps_names(sapwood):
    assert json.loads(sapwood(f"check {FILE} --json")[1])["file"] == FILE
    ran = sapwood(f"run {FILE} --leaves leaves.py --json --set who={NAME}")
    assert json.loads(ran[1])["blackboard"] == {"who": NAME}


def test_text_that_utf8_cannot_hold_is_escaped(sapwood, tmp_path):
    write(tmp_path, r"def greet(subject): print('half \ud83d')", "leaves.py")
    code, printed, _ = sapwood(f"run {FILE} --leaves leaves.py")
    assert code == 0 and r"half \ud83d" in printed
