import functools
import json
import logging
import sys
from collections import Counter

import attrs
import click
import trio

from .run import Report, Sample, soak

_HEADER = "seconds  lifetimes  agents  players  tasks  heap blocks  peak MB  worst lag"


class _LogCounter(logging.Handler):
    """Prints the first message of each kind, and counts them all."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.counts: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        kind = f"{record.levelname} from {record.name}"
        self.counts[kind] += 1
        if self.counts[kind] == 1:
            click.echo(f"{kind}: {self.format(record)}", err=True)


def _show(sample: Sample, err: bool) -> None:
    click.echo(
        "{:7.0f}  {:9,}  {:6,}  {:7}  {:5,}  {:11,}  {:7.0f}  {:7.2f} s".format(*attrs.astuple(sample)),
        err=err,
    )


def _summarise(report: Report, logs: Counter[str]) -> None:
    for title, tally in (("Agents", report.agents), ("Clients", report.clients), ("Log", logs)):
        counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in sorted(tally.items()))
        click.echo(f"\n{title}: {counts or 'empty'}")
    click.echo(f"\nMetronome beats: {report.beats:,}")
    click.echo(f"Tasks: {report.tasks_before} before, {report.tasks_after} after")
    click.echo("\n".join(f"FAILED: {problem}" for problem in report.problems) or "All checks passed.")


@click.command()
@click.option("--lifetimes", type=click.IntRange(1), default=1_000_000, show_default=True)
@click.option("--clients", type=click.IntRange(0, 500), default=200, show_default=True)
@click.option("--monsters", type=click.IntRange(0), default=5000, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def main(lifetimes: int, clients: int, monsters: int, seed: int, as_json: bool) -> None:
    """Soak the game server on loopback. The exit status is 1 if a check fails."""
    logging.getLogger().addHandler(logs := _LogCounter())
    click.echo(_HEADER, err=as_json)
    try:
        report = trio.run(soak, lifetimes, clients, monsters, seed, functools.partial(_show, err=as_json))
    except* KeyboardInterrupt:
        raise click.Abort from None
    report.problems.extend(f"{kind} in the log" for kind in logs.counts if not kind.startswith("WARNING"))
    if as_json:
        click.echo(json.dumps(attrs.asdict(report)))
    else:
        _summarise(report, logs.counts)
    sys.exit(bool(report.problems))


if __name__ == "__main__":
    main()
