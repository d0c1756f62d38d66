import json
import subprocess
import sys

import pytest

from benchmarks.soak.clients import VICES

from .support import ROOT


@pytest.mark.long
def test_the_short_soak_passes():
    arguments = ["--lifetimes=10000", "--clients=30", "--monsters=500", "--seed=1", "--json"]
    result = subprocess.run(
        [sys.executable, "-m", "benchmarks.soak", *arguments], cwd=ROOT, capture_output=True, text=True
    )
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert (report["problems"], result.returncode) == ([], 0), result.stderr
    assert report["agents"]["lifetimes"] >= 10_000
    assert all(report["agents"][kind] > 500 for kind in ("crashes", "cancels", "swaps", "node starts"))
    assert all(report["clients"][kind] for kind in ("purchases", *(vice.__name__ for vice in VICES)))
