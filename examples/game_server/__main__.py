import errno
import logging
import math
import signal
from pathlib import Path

import click
import trio

from sapwood.saves import SaveError

from .realm import Monster
from .server import open_game


async def serve(port: int, monsters: int, seed: int | None, save: Path | None, save_every: float) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with open_game(
            port=port, monsters=monsters, seed=seed, save=save, save_every=save_every
        ) as game:
            if game.resumed:
                world = game.realm.world
                monsters = sum(isinstance(agent.subject, Monster) for agent in world.agents)
                click.echo(
                    f"Resumed {save} at {world.now:,.1f} s; --monsters and --seed are for a new world."
                )
            click.echo(f"{monsters:,} monsters are waiting at {game.url} (Ctrl-C stops the server)")
            await anext(signals)
    if save:
        click.echo(f"Saved {save}.")
    last = game.realm.world.statistics()
    click.echo(f"Stopped after {last.wakeups:,} wake-ups: {last.agents} agents left, {last.errors} crashed.")


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one.")
@click.option("--monsters", type=click.IntRange(0, 200_000), default=5000, show_default=True)
@click.option("--seed", type=int, help="The same seed gives the same map.")
@click.option(
    "--save", type=click.Path(path_type=Path), help="Keep the world in this file, and go on from it."
)
@click.option("--save-every", type=click.FloatRange(0.01), default=60, show_default=True, help="Seconds.")
def main(port: int, monsters: int, seed: int | None, save: Path | None, save_every: float) -> None:
    """Serve the game on 127.0.0.1."""
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    if math.isnan(save_every):
        raise click.BadParameter("nan is not a number of seconds", param_hint="--save-every")
    try:
        trio.run(serve, port, monsters, seed, save, save_every)
    except ExceptionGroup as group:
        if failure := group.subgroup(SaveError):
            while isinstance(failure, ExceptionGroup):
                failure = failure.exceptions[0]
            raise click.ClickException(str(failure)) from None
        if group.subgroup(lambda error: getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES)):
            raise click.ClickException(f"port {port} is not free: choose another with --port") from None
        raise


if __name__ == "__main__":
    main()
