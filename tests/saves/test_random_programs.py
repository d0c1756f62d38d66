"""Random programs are saved in one process, edited, and restored in another."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.sizes import quick_and_long


def stories(verb, folder, count, hash_seed):
    command = [sys.executable, "-m", "tests.saves.random_programs", verb, folder, str(count)]
    environment = {**os.environ, "PYTHONHASHSEED": hash_seed}
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment))


@quick_and_long("count", 20, 300)
def test_every_difference_from_the_unbroken_run_is_listed(tmp_path, count):
    unbroken, restored = stories("save", tmp_path, count, "1"), stories("restore", tmp_path, count, "2")
    exact = [seed for seed in range(count) if not restored[seed]["listed"]]
    for seed in exact:
        assert restored[seed]["logs"] == unbroken[seed]["logs"], f"program_{seed}.py in {tmp_path}"
    # Listing is no way out: a program that was not edited has nothing to list, and few of the others have.
    assert {*range(0, count, 3)} <= {*exact} and len(exact) > 0.9 * count
