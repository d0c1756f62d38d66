import json
import os
import platform
from importlib.metadata import version
from pathlib import Path

import click
from rich.console import Console
from rich.markdown import Markdown
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from . import charts, crowds, hosted, overhead, reactive, report
from .measure import agree, in_fresh_process

PARTS = ("crowds", "overhead", "reactive", "idle", "handlers", "real-time")
PEERS = ("trio", "simpy", "py-trees", "async-btree", "bonsai-bt")
HERE = Path(__file__).parent


def reactive_duel(agents, rounds):
    best = {}
    for _ in range(rounds):
        runs = {name: in_fresh_process(reactive.play, name, agents, 30) for name in reactive.ENGINES}
        agree({name: checksum for name, (_, checksum) in runs.items()})
        best = {name: min(cpu, best.get(name, cpu)) for name, (cpu, _) in runs.items()}
    return {"agents": agents, "cpu_seconds": best}


def handler_duel(count, rounds):
    runs = [[in_fresh_process(hosted.handlers, count, ours) for ours in (True, False)] for _ in range(rounds)]
    ours, theirs = map(min, zip(*runs, strict=True))
    return {"agents": count, "cpu_seconds": {"`agent.run()`": ours, "`trio.sleep`": theirs}}


def jobs(quick):
    """Each is a part of the results, a title, and a function that takes a way to report its status."""
    scale, rounds, seconds = (100, 1, 1) if quick else (1, 5, 10)
    for size in (100,) if quick else (1000, 10_000, 100_000, 1_000_000):
        yield "crowds", f"{size:,} monsters", lambda say, n=size: crowds.measure(n, say, 1 if quick else None)
    yield "overhead", "overhead", lambda say: overhead.measure(4000 if quick else 100_000, rounds, say)
    yield "reactive", "reactive workload", lambda _: reactive_duel(10_000 // scale, rounds)
    yield "idle", "idle crowd", lambda _: in_fresh_process(hosted.idle_crowd, 100_000 // scale, seconds)
    yield "handlers", "handlers", lambda _: handler_duel(10_000 // scale, rounds)
    yield "real-time", "real time", lambda _: in_fresh_process(hosted.real_time, 100_000 // scale, seconds)


def describe_machine():
    python = f"{platform.python_implementation()} {platform.python_version()}"
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return f"{python} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores; {peers}."


@click.command()
@click.option("--only", type=click.Choice(PARTS), multiple=True, help="Run just this part; may be repeated.")
@click.option("--quick", is_flag=True, help="Tiny sizes and one round: shows that all runs, and no more.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=HERE / "results")
@click.option("--docs", is_flag=True, help="Also put the tables and charts into docs/performance.md.")
def main(only, quick, out, docs):
    """Measure sapwood beside its peers. The whole takes about 25 minutes, and some GB of memory."""
    results = {"machine": describe_machine()}
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    todo = [job for job in jobs(quick) if not only or job[0] in only]
    # No refreshing thread: its CPU time would count.
    with Progress(*columns, auto_refresh=False, console=Console(stderr=True)) as progress:
        bar = progress.add_task("", total=len(todo))
        for part, title, run in todo:
            progress.update(bar, description=title, refresh=True)
            result = run(lambda text, t=title: progress.update(bar, description=f"{t}: {text}", refresh=True))
            results[part] = [*results.get(part, ()), result] if part == "crowds" else result
            progress.advance(bar)
    out.mkdir(parents=True, exist_ok=True)
    text = report.as_markdown(results)
    (out / "results.json").write_text(json.dumps(results, indent=2) + "\n", "utf-8")
    (out / "results.md").write_text(text, "utf-8")
    charts.draw(results, out)
    if docs:
        page = HERE.parent / "docs" / "performance.md"
        page.write_text(report.fill_in(page.read_text("utf-8"), results), "utf-8")
        charts.draw(results, page.parent / "images")
    Console().print(Markdown(text))
    click.echo(f"The tables, JSON and charts are in {out}")


if __name__ == "__main__":
    main()
