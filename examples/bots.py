"""Bots on asyncio that work through jobs with a flaky service, and go on after a redeploy.

python -m examples.bots    # stop it with Ctrl-C or SIGTERM, and start it again
"""

import asyncio
import contextlib
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

import click
import httpx

from examples.bots_service import Service
from sapwood import (
    Action,
    Mailbox,
    Receive,
    Repeater,
    Reserve,
    Retry,
    Selector,
    Sequence,
    Slots,
    current_agent,
    open_scheduler,
)
from sapwood.saves import Catalog, restore, save_async

BOTS = 8
LIMIT = 3


@dataclass
class Office:
    client: httpx.AsyncClient
    stop: asyncio.Event
    unfinished: int
    jobs: Mailbox = field(default_factory=Mailbox)
    lines: Slots = field(default_factory=lambda: Slots(LIMIT))


@dataclass
class Bot:
    office: Office
    job: int = 0
    result: str = ""


def take(bot: Bot, job: int) -> None:
    bot.job = job


async def ask(bot: Bot) -> None:
    # A call that outlasts a redeploy's grace restarts. To forbid that, see restartable=False.
    async with asyncio.timeout(1):  # a Timeout node would leave no exception for last_failure
        response = await bot.office.client.get(f"/{bot.job}")
    if not response.is_success:
        raise ConnectionError(f"status {response.status_code}")
    bot.result = response.text


def work_it_out(bot: Bot) -> None:
    bot.result = f"{bot.job**2}, without the service: {current_agent().last_failure!r}"


def finish(bot: Bot) -> None:
    # This never waits, so a save finds the job either finished or not.
    click.echo(f"job {bot.job}: {bot.result}")
    bot.office.unfinished -= 1
    if not bot.office.unfinished:
        bot.office.stop.set()


# Reserve is beneath Retry, so a bot that backs off holds no line.
CALL = Reserve(Action(ask, fail_on=(httpx.TransportError, OSError)), lambda bot: bot.office.lines)
BOT = Repeater(
    Sequence(
        Receive(lambda bot: bot.office.jobs, receive=take),
        Selector(Retry(CALL, 4, delay=0.2, backoff=2, jitter=0.05), Action(work_it_out)),
        Action(finish),
    )
)


async def work(client: httpx.AsyncClient, jobs: int, file: Path) -> None:
    stop = asyncio.Event()
    # What is shared is not saved: the restored office gets those of the new process.
    catalog = Catalog({"bot": BOT}, modules=[__name__], shared={"client": client, "stop": stop})
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with open_scheduler() as world:
        if await asyncio.to_thread(file.exists):
            # Bots that were backing off have done so while the program was down.
            downtime = time.time() - (await asyncio.to_thread(file.stat)).st_mtime
            report = restore(world, file, catalog, elapsed=max(0, downtime))
            office = report.state
            click.echo(f"Going on with {office.unfinished} jobs; {len(report.restarts)} calls restart.")
        else:
            office = Office(client, stop, unfinished=jobs)
            for job in range(jobs):
                office.jobs.put(job)
            for _ in range(BOTS):
                world.spawn(BOT, Bot(office))
        await stop.wait()
        if office.unfinished:
            # Healthy calls end within the grace. The next run makes only those again that hang.
            await save_async(world, file, catalog, state=office, final=True, grace=0.3)
            click.echo(f"Saved with {office.unfinished} jobs to do.")
        else:
            await asyncio.to_thread(file.unlink, missing_ok=True)
            click.echo("All done.")


async def serve(url: str | None, jobs: int, file: Path) -> None:
    async with (
        contextlib.nullcontext(url) if url else Service().listen() as address,
        # No proxy from the environment, and the only deadline is the leaf's.
        httpx.AsyncClient(base_url=address, trust_env=False, timeout=None) as client,
    ):
        await work(client, jobs, file)


@click.command()
@click.option("--jobs", type=click.IntRange(1), default=40, show_default=True)
@click.option("--save", "file", type=click.Path(path_type=Path), default="bots.sav", show_default=True)
@click.option("--url", help="A service that is running already. By default, the bots start their own.")
def main(jobs: int, file: Path, url: str | None) -> None:
    """Have numbers squared by an unreliable service."""
    asyncio.run(serve(url, jobs, file))


if __name__ == "__main__":
    main()
