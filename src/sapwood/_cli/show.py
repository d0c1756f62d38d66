"""`sapwood show`."""

from pathlib import Path

import click

from ._tree_files import (
    import_leaves,
    include_option,
    leaves_option,
    registry_of,
    reporting_file_errors,
    tree_option,
)

_FORMATS = {".txt": "text", ".mmd": "mermaid", ".dot": "dot", ".gv": "dot", ".svg": "svg"}


@click.command()
@click.argument("file")
@click.option(
    "--format",
    "-f",
    "picture_format",
    type=click.Choice(list(dict.fromkeys(_FORMATS.values()))),
    help="By default, that of the output's suffix, or text.",
)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@tree_option
@leaves_option
@include_option
def show(
    file: str,
    picture_format: str | None,
    output: Path | None,
    main: str | None,
    leaves: str | None,
    include: tuple[str, ...],
) -> None:
    """Draw the tree of an XML file.

    A file that names no main tree has all its trees drawn.
    """
    from .. import observe
    from ..xml._load import load_for_display

    registry = registry_of(import_leaves(leaves)) if leaves else None
    with reporting_file_errors():
        tree = load_for_display(file, registry, main, include)
    if output and output.exists() and output.samefile(file):
        raise click.ClickException("the picture would overwrite the tree file; choose another --output")
    picture_format = picture_format or _FORMATS.get(output.suffix.lower() if output else "", "text")
    picture = getattr(observe, f"to_{picture_format}")(tree).rstrip("\n")
    if output is None:
        click.echo(picture)
        return
    try:
        output.write_text(picture + "\n", encoding="utf-8")
    except OSError as error:
        raise click.ClickException(f"cannot write {str(output)!r}: {error.strerror}") from None
