"""This sapwood beside that of another git revision, on today's benchmarks. For maintainers, not the docs."""

import contextlib
import io
import shutil
import subprocess
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import click

from . import crowds, demo, overhead, reactive, skirmish
from .measure import best_of, in_fresh_process, take_turns


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=Path(__file__).parent.parent, capture_output=True)


def has_revision(revision):
    """A download of the source has no history, and a shallow clone has little."""
    return bool(shutil.which("git")) and not _git("cat-file", "-e", f"{revision}:src").returncode


@contextlib.contextmanager
def source_of(revision):
    git = _git("archive", "--format=zip", "--end-of-options", revision, "src")
    if git.returncode:
        raise click.BadParameter(git.stderr.decode().strip(), param_hint="--against")
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(io.BytesIO(git.stdout)).extractall(folder)
        yield Path(folder, "src")


def then_and_now(source, fn, *args):
    run = partial(in_fresh_process, fn, *args)
    return {"then": partial(run, source=source), "now": run}


def _row(title, unit, figures, key):
    return title, unit, figures["then"][key], figures["now"][key]


def _workload(title, workload, source, sizes, status):
    sides = then_and_now(source, workload.play, "sapwood", sizes.agents, sizes.game_seconds)
    return [_row(title, "CPU s", best_of(sides, sizes.rounds, status), "cpu_seconds")]


def _demo(source, sizes, status):
    """Its history turns on every tie, so a revision that mends an order has another checksum."""
    runs = take_turns(then_and_now(source, demo.play, sizes.agents, sizes.demo_seconds), sizes.rounds, status)
    best = {side: min(own, key=lambda run: run["cpu_seconds"]) for side, own in runs.items()}
    demo_name = "demo" if best["then"]["checksum"] == best["now"]["checksum"] else "demo (another history)"
    return [
        _row(f"{demo_name}, the whole command", "CPU s", best, "cpu_seconds"),
        _row(f"{demo_name}, the match alone", "CPU s", best, "match_cpu_seconds"),
    ]


def _crowds(source, sizes, status):
    rows = []
    for name in ("sapwood_stepped", "sapwood_trio"):
        sides = then_and_now(source, crowds.play, name, sizes.agents, sizes.game_seconds)
        rows.append(_row(f"lockstep, `{name}`", "CPU s", best_of(sides, sizes.rounds, status), "cpu_seconds"))
        weights = [weigh() for weigh in then_and_now(source, crowds.weigh, name, sizes.agents).values()]
        rows.append((f"lockstep, `{name}`", "bytes an agent", *weights))
    return rows


def _overhead(source, sizes, status):
    names = [name for name in overhead.CASES if name.startswith("sapwood")]
    times = take_turns(then_and_now(source, overhead.time_cases, names, sizes.repeats), sizes.rounds, status)
    counters = then_and_now(source, overhead.count_cases, names, sizes.repeats)
    cases = {side: overhead.summarise(times[side], count()) for side, count in counters.items()}
    return [
        _row(name, unit, {side: rows[name] for side, rows in cases.items()}, key)
        for name in names
        for unit, key in (("µs", "microseconds"), ("Python calls", "python_calls"))
    ]


PARTS = {  # each gives rows of a title, a unit, the figure then, and the figure now
    "skirmish": partial(_workload, "skirmish", skirmish),
    "demo": _demo,
    "reactive": partial(_workload, "reactive", reactive),
    "crowds": _crowds,
    "overhead": _overhead,
}
