"""The real demo, through its command line."""

import contextlib
import io
import json
from importlib.metadata import entry_points

from .measure import timed


def _summary(agents, seconds):
    command = entry_points(group="console_scripts")["sapwood"].load()
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()):
        command(f"demo --fast --json --agents {agents} --seconds {seconds}".split(), standalone_mode=False)
    return json.loads(output.getvalue())


def play(agents, seconds):
    _summary(1, 1)  # imports are not the running cost
    cpu, summary = timed(_summary, agents, seconds)
    return {
        "cpu_seconds": cpu,
        "match_cpu_seconds": summary["cpu_seconds"],
        "wakeups": summary["wakeups"],
        "checksum": summary["checksum"],
    }
