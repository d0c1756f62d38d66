"""`sapwood saves`."""

import json
from collections.abc import Iterator
from typing import Any

import click

from .._checks import as_text

_MOST_ROWS = 10


@click.command()
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON, with the lists in full.")
def saves(file: str, as_json: bool) -> None:
    """Show what a saved world, a save of zones or a packed agent holds.

    It needs none of the game's code, and imports nothing that the file names.
    """
    from .._objects import Damaged, read_file
    from ..saves._summary import summarise

    try:
        summary = summarise(read_file(file))
    except OSError as error:
        raise click.ClickException(f"cannot read {file!r}: {error.strerror}") from None
    except Damaged as error:
        raise click.ClickException(as_text(f"cannot read {file!r}: {error}")) from None
    click.echo(json.dumps(summary, indent=2) if as_json else "\n".join(map(as_text, _lines(summary))))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    if summary["holds"] == "zones":
        yield from (f"{'holds':14}{len(summary['zones'])} zones", f"{'seed':14}{summary['seed']}")
        for name, zone in summary["zones"].items():
            yield from ("", f"{'zone':14}{name}", *_lines(zone))
        return
    is_world = summary["holds"] == "world"
    facts = {
        "holds": "a world" if is_world else "a packed agent",
        "format": summary["format"],
        "game version": summary["version"],
        "size": f"{summary['bytes']:,} bytes",
    }
    if is_world:
        facts |= {
            "game time": f"{summary['seconds']:,} s",
            "seed": summary["seed"],
            "speed": f"{summary['speed']:g}{', paused' * summary['paused']}",
        }
    facts["agents"] = f"{summary['agents']:,}"
    facts["restarts"] = f"{sum(each['count'] for each in summary['restarts']):,}"
    yield from (f"{name:14}{value}" for name, value in facts.items())

    yield from _table(
        "Agents by tree",
        [
            (t["agents"], f"{t['name']} ({t['nodes']:,} node{'s' * (t['nodes'] != 1)})")
            for t in summary["trees"]
        ],
    )
    yield from _table(
        "Agents by node", [(n["agents"], f"{n['tree']}: {n['path']}") for n in summary["nodes"]]
    )
    if summary["first_agents"]:
        yield from ("", "First agents")
    for agent in summary["first_agents"]:
        yield f"  {agent['name']}{' (paused)' * agent['paused']} at {'; '.join(agent['at'])}"
    yield from _table("Objects", [(count, name) for name, count in summary["objects"].items()])
    yield from _table(
        "Suspended functions",
        [(s["count"], f"{s['function']} ({s['file']}:{s['line']})") for s in summary["suspended"]],
    )
    yield from _table("Restarts", [(each["count"], _restart(each)) for each in summary["restarts"]])


def _restart(restart: dict[str, Any]) -> str:
    agents = restart["first_agent"] + " and others" * (restart["count"] > 1)
    return f"{agents} at {restart['path']}{' (will fail)' * restart['fails']}: {restart['reason']}"


def _table(title: str, rows: list[tuple[int, str]]) -> Iterator[str]:
    if rows:
        yield from ("", title)
        yield from (f"{count:9,}  {text}" for count, text in rows[:_MOST_ROWS])
    if rest := rows[_MOST_ROWS:]:
        yield f"{sum(count for count, _ in rest):9,}  in {len(rest):,} more, which --json lists"
