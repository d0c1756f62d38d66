import errno
import logging
import signal

import click
import trio

from .server import open_game


async def serve(port: int, monsters: int, seed: int | None) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        async with open_game(port=port, monsters=monsters, seed=seed) as game:
            click.echo(f"{monsters:,} monsters are waiting at {game.url} (Ctrl-C stops the server)")
            await anext(signals)
    last = game.realm.world.statistics()
    click.echo(f"Stopped after {last.wakeups:,} wake-ups: {last.agents} agents left, {last.errors} crashed.")


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one.")
@click.option("--monsters", type=click.IntRange(0, 200_000), default=5000, show_default=True)
@click.option("--seed", type=int, help="The same seed gives the same map.")
def main(port: int, monsters: int, seed: int | None) -> None:
    """Serve the game on 127.0.0.1."""
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    try:
        trio.run(serve, port, monsters, seed)
    except ExceptionGroup as group:
        if group.subgroup(lambda error: getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES)):
            raise click.ClickException(f"port {port} is not free: choose another with --port") from None
        raise


if __name__ == "__main__":
    main()
