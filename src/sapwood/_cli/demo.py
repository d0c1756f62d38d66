"""`sapwood demo`."""

import contextlib
import errno
import json
import math
import os
import tempfile
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from .._checks import as_text

_MOST_AGENTS = 200_000
_MOST_ZONES = 256
_TRACED_AGENTS = 20
_SECONDS, _SECONDS_TO_INSPECT = 15, 600
_SAVE_FILE = click.Path(readable=False, path_type=Path)  # a bad file is no usage error


def _length(ctx: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter(f"expected a finite number above 0, got {value:g}")
    return value


def _address(ctx: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    from .._demo.cluster import check_address

    try:
        if value is not None:
            check_address(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return value


def _check_zones(ctx: click.Context, zones: int | None, workers: int, ray: str | None) -> None:
    def given(*options: str) -> list[str]:
        return [each for each in options if ctx.get_parameter_source(each) is not ParameterSource.DEFAULT]

    if zones is None:
        for option in given("workers", "ray"):
            raise click.UsageError(f"--{option} needs --zones")
        return
    for option in given("inspect", "trace"):
        raise click.UsageError(f"--{option} follows one world; leave out --zones")
    if workers > zones:
        raise click.UsageError(
            f"each worker needs a zone; give --zones {workers} or more, or fewer --workers"
        )
    if ray is not None and not workers:
        raise click.UsageError("--ray needs --workers above 0")


def _explain(error: Exception, resume: Path | None) -> str:
    """A save of the other kind is refused with advice for programmers, which is no use here."""
    if "Zones.restore" in str(error):
        return f"{resume} was saved with --zones: resume it with the same number of them"
    if "not a save of zones" in str(error):
        return f"{resume} was not saved with --zones: resume it without"
    return str(error)


def _check_can_save(file: Path) -> None:
    """Before the match, which would otherwise be played for nothing."""
    target = Path(os.path.realpath(file))
    try:
        with contextlib.suppress(FileNotFoundError):
            target.stat()  # a name that is too long, or a loop of links
        if target.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if target.exists() and not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        if target.is_file() or not target.exists():
            tempfile.TemporaryFile(dir=target.parent).close()  # a save is written beside the old one
    except OSError as error:
        raise click.ClickException(f"cannot write {str(file)!r}: {error.strerror}") from None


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
@click.option("--save", type=_SAVE_FILE, metavar="FILE", help="Save the match at its end, also after Ctrl-C.")
@click.option("--resume", type=_SAVE_FILE, metavar="FILE", help="Play --seconds more of a saved match.")
@click.option("--zones", type=click.IntRange(1, _MOST_ZONES), help="Split the map into this many zones.")
@click.option(
    "--workers",
    type=click.IntRange(0),
    default=0,
    help="Processes for the zones; with 0 they play in this one.",
)
@click.option(
    "--ray", metavar="ADDRESS", callback=_address, help="Put the workers on this running Ray cluster."
)
@click.pass_context
def demo(
    ctx: click.Context,
    agents: int,
    seconds: float | None,
    seed: int,
    fast: bool,
    as_json: bool,
    trace: Path | None,
    inspect: bool,
    save: Path | None,
    resume: Path | None,
    zones: int | None,
    workers: int,
    ray: str | None,
) -> None:
    """Watch two clans of monsters patrol, loot and fight.

    Each monster is one coroutine, and all run on one thread, or with --zones on several workers.
    Ctrl-C ends the match early.
    """
    from rich.console import Console

    from .._demo.play import Demo
    from .._demo.screens import describe
    from .._demo.zoned_play import ZonedDemo
    from ..observe import ChromeTrace
    from ..saves import SaveError
    from ..zones import ZoneError

    _check_zones(ctx, zones, workers, ray)
    if fast and inspect:
        raise click.UsageError("--inspect needs real time; leave out --fast")
    for option in ("agents", "seed"):
        if resume and ctx.get_parameter_source(option) is not ParameterSource.DEFAULT:
            raise click.UsageError(
                f"--resume takes the monsters and the seed from the save; leave out --{option}"
            )
    if trace and os.path.realpath(trace) in [os.path.realpath(file) for file in (save, resume) if file]:
        raise click.UsageError("the trace would overwrite the save; choose another --trace")
    if save:
        _check_can_save(save)
    match: dict[str, Any] = {
        "agents": agents,
        "seconds": seconds or (_SECONDS_TO_INSPECT if inspect else _SECONDS),
        "seed": seed,
        "console": Console(stderr=as_json),
        "resume": resume,
        "save": save,
    }
    try:
        if zones:
            summary = ZonedDemo(**match, zones=zones, workers=workers, ray=ray).play(fast=fast)
        else:
            with ChromeTrace(trace) if trace else contextlib.nullcontext() as observer:
                play = Demo(**match, observer=observer, observed=_TRACED_AGENTS, inspect=inspect)
                summary = play.play_fast() if fast else play.play_in_real_time()
    except (OSError, ModuleNotFoundError, SaveError, ZoneError) as error:
        raise click.ClickException(as_text(_explain(error, resume))) from None
    click.echo(json.dumps(summary, indent=2) if as_json else describe(summary, fast))
    if not summary["completed"]:
        raise SystemExit(130)
