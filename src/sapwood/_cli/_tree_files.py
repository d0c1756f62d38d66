"""What the commands that read tree files share."""

import contextlib
import importlib
import importlib.util
import os
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..xml import Registry

leaves_option = click.option(
    "--leaves",
    metavar="MODULE",
    help="A Python module, by name or path, with the functions behind the leaves.",
)
include_option = click.option(
    "--include", metavar="FILE", multiple=True, help="Another file with trees to use as subtrees. Repeatable."
)
tree_option = click.option(
    "--tree", "main", metavar="ID", help="The tree to use instead of the file's main tree."
)


def import_leaves(name: str) -> types.ModuleType:
    """Import a module as `python -m` or `python file.py` would find it. What it prints goes to stderr."""
    is_path = name.endswith(".py") or os.sep in name
    if is_path and not Path(name).is_file():
        raise click.ClickException(f"--leaves: there is no file {name!r}")
    sys.path.insert(0, str(Path(name).absolute().parent) if is_path else os.getcwd())
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return _import_file(Path(name)) if is_path else importlib.import_module(name)
    except Exception as error:
        message = f"--leaves: cannot import {name!r}: {describe_error(error)}"
        if is_path and isinstance(error, ImportError) and "relative import" in str(error):
            message += "\nGive a module of a package by its name, as in --leaves game.leaves"
        raise click.ClickException(message) from None


def _import_file(path: Path) -> types.ModuleType:
    name = f"_leaves_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def registry_of(module: types.ModuleType) -> "Registry":
    """The module's own Registry if it has one, else one of all that it defines."""
    from ..xml import Registry

    found = {id(value): name for name, value in vars(module).items() if isinstance(value, Registry)}
    if len(found) > 1:
        raise click.ClickException(
            f"--leaves: the module has several registries ({', '.join(found.values())})"
        )
    try:
        return getattr(module, found.popitem()[1]) if found else Registry.from_module(module)
    except (TypeError, ValueError) as error:
        raise click.ClickException(f"--leaves: {error}") from None


def describe_error(error: BaseException) -> str:
    """An exception in the user's code, with the line that raised it and the node that it was in."""
    from ..xml import TreeFileError, TreeRunError

    if isinstance(error, BaseExceptionGroup):
        return "\n".join(map(describe_error, error.exceptions))
    lines = [str(error)]
    if not isinstance(error, TreeFileError | TreeRunError):
        own = (str(Path(__file__).parent.parent), "<", str(Path(importlib.__file__).parent))
        frames = [
            frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(own)
        ]
        where = f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
        lines = [f"{type(error).__name__}: {error}{where}"]
    return "\n".join([*lines, *getattr(error, "__notes__", ())])


@contextlib.contextmanager
def reporting_file_errors() -> Iterator[None]:
    try:
        yield
    except click.ClickException:
        raise
    except Exception as error:  # a node class of the user's may raise anything while it is built
        raise click.ClickException(describe_error(error)) from None
