"""The `sapwood` command."""

import click

from .check import check
from .demo import demo
from .run import run
from .show import show


@click.group()
@click.version_option(package_name="sapwood")
def main() -> None:
    """Behaviour trees as coroutines."""


main.add_command(check)
main.add_command(demo)
main.add_command(run)
main.add_command(show)
