"""`sapwood run`."""

import contextlib
import enum
import json
import logging
import math
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import attrs
import click
import trio

from .. import Agent, Repeater, Scheduler, open_scheduler, sleep
from ._tree_files import (
    describe_error,
    import_leaves,
    include_option,
    leaves_option,
    registry_of,
    reporting_file_errors,
    tree_option,
)

if TYPE_CHECKING:
    from ..xml import TreeFile

# Past either of these, a fast dry run with no --seconds is taken to be endless.
_DRY_RUN_WAKEUPS = 20_000
_DRY_RUN_SECONDS = 86_400
_JSON_DEPTH = 20
_POLL = 0.05  # real seconds
_STARTS_AGAIN = "The next edit starts it again."

logger = logging.getLogger("sapwood")  # whose warnings the inspector shows


def _seconds(ctx: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter(f"expected a finite number, 0 or more, got {value}")
    return value


def _entries(ctx: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
    entries = {}
    for value in values:
        key, equals, text = value.partition("=")
        if not key or not equals:
            raise click.BadParameter(f"expected KEY=VALUE, got {value!r}")
        entries[key] = text
        with contextlib.suppress(ValueError, RecursionError):
            entries[key] = json.loads(text)
    return entries


@click.command()
@click.argument("file")
@leaves_option
@click.option("--stub", is_flag=True, help="A dry run: nodes that are not in --leaves succeed.")
@click.option("--subject", metavar="NAME", help="A class or function in --leaves that makes the subject.")
@tree_option
@include_option
@click.option(
    "--set", "entries", metavar="KEY=VALUE", multiple=True, callback=_entries, help="Fill a blackboard entry."
)
@click.option("--fast", is_flag=True, help="Skip the waiting: run on game time.")
@click.option("--seconds", type=float, callback=_seconds, help="Stop after this much game time.")
@click.option("--repeat", is_flag=True, help="Start the tree again whenever it ends.")
@click.option("--watch", is_flag=True, help="Swap in the tree whenever its file changes.")
@click.option("--seed", type=int, help="Seed the agent's random generator.")
@click.option("--inspect", is_flag=True, help="Serve the live inspector while the tree runs.")
@click.option("--json", "as_json", is_flag=True, help="Print the status and the root blackboard as JSON.")
def run(
    file: str,
    leaves: str | None,
    stub: bool,
    subject: str | None,
    main: str | None,
    include: tuple[str, ...],
    repeat: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run the tree of an XML file.

    The status is SUCCESS, FAILURE, or RUNNING if the tree was stopped. Exits with 1 only on an error.
    """
    from .. import xml

    if options["fast"] and (options["watch"] or options["inspect"]):
        raise click.UsageError("--watch and --inspect need real time; leave out --fast")
    play = _Play(dry=stub, **options)
    try:
        module = import_leaves(leaves) if leaves else None
        registry = registry_of(module) if module else None
        # What the leaves print must not end up in the JSON.
        with reporting_file_errors(), contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            try:
                wrap: Any = Repeater if repeat else lambda tree: tree
                source = xml.TreeFile(file, registry, main=main, include=include, stub=stub, wrap=wrap)
            except xml.TreeFileError as error:
                advice = "\nGive the leaves with --leaves MODULE, or try a dry run with --stub."
                lacks_leaves = not leaves and "unknown node type" in str(error)
                raise click.ClickException(f"{error}{advice if lacks_leaves else ''}") from None
            play.start(source, _make_subject(module, subject))
    except click.ClickException as error:
        if as_json:
            click.echo(json.dumps({**play.summary(), "status": "ERROR", "error": error.message}))
        if " is not set" in error.message:
            advice = "If the application would fill that entry, use --set KEY=VALUE."
            raise click.ClickException(f"{error.message}\n{advice}") from None
        raise
    click.echo(json.dumps(play.summary()) if as_json else _describe(play.summary()))
    if play.interrupted:
        raise SystemExit(130)


def _make_subject(module: types.ModuleType | None, name: str | None) -> object:
    if name is None:
        return types.SimpleNamespace()
    if not callable(factory := getattr(module, name, None)):
        raise click.ClickException(f"--subject: there is no class or function {name!r} in --leaves")
    return factory()


@attrs.define
class _Play:
    dry: bool
    entries: dict[str, Any]
    fast: bool
    seconds: float | None
    watch: bool
    seed: int | None
    inspect: bool
    agent: Agent[Any] | None = None
    elapsed: float = 0.0
    interrupted: bool = False
    edited: bool = False

    def start(self, source: "TreeFile", subject: object) -> None:
        from trio.testing import MockClock

        clock = MockClock(autojump_threshold=0) if self.fast else None
        try:
            with _printing_warnings() if self.watch else contextlib.nullcontext():
                trio.run(self._play, source, subject, clock=clock)
        except* KeyboardInterrupt:
            self.interrupted = True

    async def _play(self, source: "TreeFile", subject: object) -> None:
        async with contextlib.AsyncExitStack() as stack:
            on_error = self._survive if self.watch else None
            world = await stack.enter_async_context(open_scheduler(seed=self.seed, on_error=on_error))
            if self.inspect:
                from ..inspector import open_inspector

                await stack.enter_async_context(open_inspector(world))  # which prints its URL
            started = world.now
            self._spawn(world, source, subject, self.entries)
            try:
                async with trio.open_nursery() as nursery:
                    if self.watch:
                        nursery.start_soon(self._watch, source, world)
                    nursery.start_soon(self._stop_in_time, world, started, nursery.cancel_scope)
                    await self._play_to_the_end(world, source)
                    nursery.cancel_scope.cancel()
            finally:
                self.elapsed = world.now - started
        if self.agent and self.agent.error:  # the time ran out before an edit mended it
            raise self.agent.error

    def _spawn(
        self, world: Scheduler, source: "TreeFile", subject: object, entries: Mapping[str, Any]
    ) -> Agent[Any]:
        from ..xml import blackboard

        self.agent = world.spawn(source.tree, subject, name="main")
        blackboard(self.agent).update(entries)
        return self.agent

    async def _play_to_the_end(self, world: Scheduler, source: "TreeFile") -> None:
        from ..xml import blackboard

        while (agent := self.agent) and not agent.done:
            await agent.wait()
            if self.edited:
                if agent.status is not None:
                    logger.warning("The tree has ended with %s. %s", agent.status.name, _STARTS_AGAIN)
                await _until(lambda: source.tree is not agent.tree)
                successor = self._spawn(world, source, agent.subject, blackboard(agent))
                if self.inspect:
                    from ..inspector._inspection import follow_successor

                    follow_successor(agent, successor)
        if self.inspect:  # a Step may have ended the tree, and the page is still in use
            await _until(lambda: not world.paused)

    def _survive(self, agent: Agent[Any], error: Exception) -> None:
        if not self.edited:  # like a file that does not load, this may be a mistake in the command
            raise error
        logger.error("%s\nThe tree has crashed. %s", describe_error(error), _STARTS_AGAIN)

    async def _watch(self, source: "TreeFile", world: Scheduler) -> None:
        while True:
            await sleep(0.25)
            try:
                if source.reload(world):
                    self.edited = True
                    logger.warning("Reloaded.")
            except Exception as error:  # a node class of the user's may raise anything while it is built
                self.edited = True
                outcome = "The old tree runs on." if world.agents else "The edit is rejected."
                logger.warning("%s\n%s", describe_error(error), outcome)

    async def _stop_in_time(self, world: Scheduler, started: float, scope: trio.CancelScope) -> None:
        if self.seconds is not None and self.inspect:  # the page may pause the world, or change its speed
            while (left := started + self.seconds - world.now) > 0 or world.paused:
                await sleep(_POLL if world.paused else min(left / world.speed, _POLL))
        elif self.seconds is not None:
            await sleep(self.seconds)
        elif self.dry and self.fast:
            while world.statistics().wakeups < _DRY_RUN_WAKEUPS and world.now < _DRY_RUN_SECONDS:
                await sleep(1 + world.now // 10)
            click.echo(
                "The tree seems endless, so the dry run stops here. --seconds sets its length.", err=True
            )
        else:
            return
        await world.settle()
        scope.cancel()

    def summary(self) -> dict[str, Any]:
        from ..xml import blackboard

        status = self.agent.status if self.agent else None
        summary = {
            "status": "RUNNING" if status is None else status.name,
            "seconds": round(self.elapsed, 3),
            "blackboard": _as_json(blackboard(self.agent)) if self.agent else {},
        }
        if self.agent and isinstance(self.agent.error, Exception):
            summary |= {"status": "ERROR", "error": describe_error(self.agent.error)}
        return summary


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await sleep(_POLL)


@contextlib.contextmanager
def _printing_warnings() -> Iterator[None]:
    """Whatever else listens to the log, the terminal must tell what became of an edit."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _as_json(value: Any, above: tuple[int, ...] = ()) -> Any:
    """Plain data as it is, and the repr of all else."""
    if isinstance(value, enum.Enum):
        return value.name
    if hasattr(value, "tolist") and not isinstance(value, type):
        value = value.tolist()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if id(value) in above or len(above) > _JSON_DEPTH:
        return "..."
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, (*above, id(value))) for key, item in value.items()}
    if isinstance(value, Collection) and not isinstance(value, bytes | bytearray):
        return [_as_json(item, (*above, id(value))) for item in value]
    return repr(value)


def _describe(summary: dict[str, Any]) -> str:
    from ..xml._model.errors import printable

    colour = {"SUCCESS": "green", "RUNNING": "yellow"}.get(summary["status"], "red")
    lines = [f"{click.style(summary['status'], fg=colour, bold=True)} after {summary['seconds']:g} s"]
    lines += [printable(f"  {key} = {value!r}") for key, value in summary["blackboard"].items()]
    return "\n".join(lines)
