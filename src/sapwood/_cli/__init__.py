"""The `sapwood` command."""

import click


@click.group()
@click.version_option(package_name="sapwood")
def main() -> None:
    """Behaviour trees as coroutines."""
