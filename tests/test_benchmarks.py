"""The benchmarks run, and their engines agree. Nothing here looks at a time."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import compiling, report
from benchmarks.measure import best_of, in_fresh_process

ROOT = Path(__file__).parent.parent


def bench(*arguments):
    command = [sys.executable, "-Xutf8", "-m", "benchmarks", "--quick", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


@pytest.mark.long
def test_a_quick_run_writes_tables_json_and_charts(tmp_path):
    run = bench("--out", tmp_path)
    assert run.returncode == 0, run.stderr
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert set(results) == {part for part, _, _ in report.SECTIONS.values()}
    assert {"floor", "py_trees", "sapwood_trio", "sapwood_xml"} < set(results["crowds"][0]["engines"])
    assert results["skirmish"]["engines"]["sapwood"]["checksum"] > 0
    assert results["overhead"]["Python: function call"]["python_calls"] == pytest.approx(1, abs=0.01)
    assert results["idle"]["wakeups"] == 0
    assert "sapwood: wake-up" in (tmp_path / "results.md").read_text("utf-8")
    assert sorted(path.name for path in tmp_path.glob("*.svg")) == ["bench-crowds.svg", "bench-overhead.svg"]


def test_the_docs_have_one_slot_for_each_table():
    page = (ROOT / "docs" / "performance.md").read_text("utf-8")
    assert sorted(re.findall(r"<!-- ([\w-]+) -->.*?<!-- end -->", page, re.DOTALL)) == sorted(report.SECTIONS)


def test_unequal_checksums_fail_the_run():
    sides = {name: lambda name=name: {"cpu_seconds": 1, "checksum": name} for name in ("then", "now")}
    with pytest.raises(SystemExit, match="checksums differ"):
        best_of(sides, 1, print)


def test_a_tree_that_would_swamp_the_machine_is_not_run(monkeypatch):
    monkeypatch.setattr(compiling, "in_fresh_process", lambda play, nodes: {"bytes_per_node": 30_000})
    assert compiling.measure([1000, 1_000_000], print)[1] == {"nodes": 1_000_000, "expected_bytes": 30e9}


def test_a_fresh_process_can_import_another_sapwood(tmp_path):
    (tmp_path / "sapwood.py").write_text("edition = 'other'")
    assert in_fresh_process(eval, "__import__('sapwood').edition", source=tmp_path) == "other"


@pytest.mark.long
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the git repository")
def test_a_comparison_with_a_revision_prints_ratios():
    run = bench("--against", "HEAD", "--only", "reactive")
    assert run.returncode == 0, run.stderr
    assert re.search(r"reactive.*CPU s", run.stdout)


@pytest.mark.long
def test_a_comparison_stays_out_of_the_docs():
    run = bench("--against", "HEAD", "--docs")
    assert run.returncode == 2
    assert "not for the docs" in run.stderr
