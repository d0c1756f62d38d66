"""`sapwood check`."""

import json
from typing import TYPE_CHECKING

import attrs
import click

from ._tree_files import import_leaves, include_option, leaves_option, registry_of

if TYPE_CHECKING:
    from ..xml import Report


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@leaves_option
@include_option
@click.option("--json", "as_json", is_flag=True, help="Print a report as JSON, one line for each file.")
def check(files: tuple[str, ...], leaves: str | None, include: tuple[str, ...], as_json: bool) -> None:
    """Find the problems in XML tree files.

    Exits with 1 if there are any. Custom node types are checked only against --leaves.
    """
    from .. import xml

    registry, leaves_problems = None, []
    try:
        registry = registry_of(import_leaves(leaves)) if leaves else None
    except click.ClickException as error:
        leaves_problems.append(xml.Problem(str(leaves), 0, error.message))
    failed = False
    for file in files:
        report = xml.check(file, registry, include=include)
        report = attrs.evolve(report, problems=(*leaves_problems, *report.problems))
        failed = failed or not report.ok
        if as_json:
            click.echo(json.dumps({"file": file, "ok": report.ok, **attrs.asdict(report)}))
        else:
            _print(file, report)
    raise SystemExit(int(failed))


def _print(file: str, report: "Report") -> None:
    from ..xml import Problem

    for problem in report.problems:
        click.echo(problem)
    for note in report.notes:
        click.secho(attrs.evolve(note, message=f"note: {note.message}"), dim=True)
    if report.problems:
        click.secho(Problem(file, 0, _count(len(report.problems), "problem")), fg="red")
        return
    facts = [_count(len(report.trees), "tree"), _count(sum(report.trees.values()), "node")]
    if report.custom_nodes:
        facts.append(_count(len(report.custom_nodes), "custom type"))
    click.secho(Problem(file, 0, f"ok ({', '.join(facts)})"), fg="green")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
