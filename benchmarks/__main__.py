import json
import os
import platform
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click
from rich.console import Console
from rich.markdown import Markdown
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from . import against, charts, parts, report

PEERS = ("trio", "simpy", "py-trees", "async-btree", "bonsai-bt")
HERE = Path(__file__).parent


def describe_machine():
    python = f"{platform.python_implementation()} {platform.python_version()}"
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return f"{python} on {platform.system()} {platform.machine()}, {os.cpu_count()} cores; {peers}."


def run_parts(available, only, *args):
    todo = {name: run for name, run in available.items() if not only or name in only}
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}")
    results = {}
    # No refreshing thread: it would compete with what is measured.
    with Progress(*columns, auto_refresh=False, console=Console(stderr=True)) as progress:
        bar = progress.add_task("", total=len(todo))

        def show(*words):
            progress.update(bar, description=": ".join(words), refresh=True)

        for name, run in todo.items():
            show(name)
            results[name] = run(*args, partial(show, name))
            progress.advance(bar)
    return results


def compare(revision, only, sizes):
    if not set(only) <= set(against.PARTS):
        raise click.UsageError(f"--against has only these parts: {', '.join(against.PARTS)}")
    with against.source_of(revision) as source:
        results = run_parts(against.PARTS, only, source, sizes)
    Console().print(Markdown(report.comparison(revision, results)))


def publish(results, out, docs):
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


@click.command()
@click.option(
    "--only", type=click.Choice(parts.PARTS), multiple=True, help="Just this part; may be repeated."
)
@click.option("--quick", is_flag=True, help="Tiny sizes and one round: shows that all runs, and no more.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=HERE / "results")
@click.option("--docs", is_flag=True, help="Also put the tables and charts into docs/performance.md.")
@click.option("--against", "revision", metavar="REV", help="Compare with this git revision, not with peers.")
def main(only, quick, out, docs, revision):
    """Measure sapwood beside its peers. The whole takes about 22 minutes, and some GB of memory."""
    sizes = parts.QUICK if quick else parts.FULL
    if revision is None:
        publish({"machine": describe_machine(), **run_parts(parts.PARTS, only, sizes)}, out, docs)
    elif docs:
        raise click.UsageError("the results of --against are not for the docs; leave out --docs")
    else:
        compare(revision, only, sizes)


if __name__ == "__main__":
    main()
