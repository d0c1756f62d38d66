"""`sapwood demo`."""

import contextlib
import json
import math
from pathlib import Path

import click

_MOST_AGENTS = 200_000
_TRACED_AGENTS = 20
_SECONDS, _SECONDS_TO_INSPECT = 15, 600


def _length(ctx: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"expected a finite number above 0, got {value:g}")
    return value


@click.command(context_settings={"show_default": True})
@click.option("--agents", type=click.IntRange(1, _MOST_AGENTS), default=10_000, help="How many monsters.")
@click.option(
    "--seconds",
    type=float,
    callback=_length,
    help=f"Game time to play.  [default: {_SECONDS}, or {_SECONDS_TO_INSPECT} with --inspect]",
)
@click.option("--seed", type=int, default=1, help="One seed gives one history, and one checksum.")
@click.option("--fast", is_flag=True, help="Play as fast as possible, not in real time.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON; progress goes to stderr.")
@click.option(
    "--trace",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help=f"Write a Chrome trace of {_TRACED_AGENTS} monsters on the front line.",
)
@click.option("--inspect", is_flag=True, help="Serve the live inspector while the monsters play.")
def demo(
    agents: int,
    seconds: float | None,
    seed: int,
    fast: bool,
    as_json: bool,
    trace: Path | None,
    inspect: bool,
) -> None:
    """Watch two clans of monsters patrol, loot and fight.

    Each monster is one coroutine, and all run on one thread. Ctrl-C ends the match early.
    """
    from rich.console import Console

    from .._demo.play import Demo
    from .._demo.screens import describe
    from ..observe import ChromeTrace

    if fast and inspect:
        raise click.UsageError("--inspect needs real time; leave out --fast")
    try:
        with ChromeTrace(trace) if trace else contextlib.nullcontext() as observer:
            play = Demo(
                agents=agents,
                seconds=seconds or (_SECONDS_TO_INSPECT if inspect else _SECONDS),
                seed=seed,
                console=Console(stderr=as_json),
                observer=observer,
                observed=_TRACED_AGENTS,
                inspect=inspect,
            )
            summary = play.play_fast() if fast else play.play_in_real_time()
    except (OSError, ModuleNotFoundError) as error:
        raise click.ClickException(str(error)) from None
    click.echo(json.dumps(summary, indent=2) if as_json else describe(summary, fast))
    if not summary["completed"]:
        raise SystemExit(130)
