"""The benchmarks run, and their engines agree. Nothing here looks at a time."""

import json
import subprocess
import sys
from pathlib import Path


def test_a_quick_run_writes_tables_json_and_charts(tmp_path):
    command = [sys.executable, "-m", "benchmarks", "--quick", "--out", tmp_path]
    run = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    results = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert {"floor", "py_trees", "sapwood_trio", "sapwood_xml"} < set(results["crowds"][0]["engines"])
    assert results["idle"]["wakeups"] == 0
    assert "sapwood: wake-up" in (tmp_path / "results.md").read_text("utf-8")
    assert sorted(path.name for path in tmp_path.glob("*.svg")) == ["bench-crowds.svg", "bench-overhead.svg"]
