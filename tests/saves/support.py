"""Plays a world straight through, or through a save and a restore at every step."""

import ast
import functools
import inspect
import io
import sys
import traceback
from importlib.util import resolve_name

from sapwood import Scheduler
from sapwood.saves import Catalog, restore, save
from sapwood.testing import Stage


def catalog_of(*trees, **options):
    """It lists the modules of its callers, and those of the tests that they import.

    A save looks through every listed module, so with all of `tests` it would get slower as the suite grows.
    """
    stack = traceback.walk_stack(inspect.currentframe())
    callers = {frame.f_globals.get("__name__", "") for frame, _ in stack}
    modules = sorted(filter(_is_module_of_tests, callers))
    for name in modules:
        modules += [other for other in _imported_by(name) if other not in modules]
    return Catalog({f"tree {number}": tree for number, tree in enumerate(trees)}, modules=modules, **options)


def _is_module_of_tests(name):
    """False for a package, which would stand for all that is in it."""
    return name.startswith("tests.") and name in sys.modules and not hasattr(sys.modules[name], "__path__")


@functools.cache
def _imported_by(name):
    module, names = sys.modules[name], set()
    for node in ast.walk(ast.parse(inspect.getsource(module))):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.__package__)
            names |= {source, *(f"{source}.{alias.name}" for alias in node.names)}
    return sorted(filter(_is_module_of_tests, names))


def saved(world, catalog, **options):
    file = io.BytesIO()
    save(world, file, catalog, **options)
    return file.getvalue()


def restored(data, catalog, *, strict=False, **options):
    """A new stage, and the report."""
    stage = Stage(Scheduler(**options), trace=False)
    return stage, restore(stage.world, io.BytesIO(data), catalog, strict=strict)


def carried_over(stage, catalog, into=None, *, state=None, strict=True):
    """Ends the stage's world, and gives a new stage and the report."""
    data = saved(stage.world, catalog, state=state, strict=strict, final=True)
    return restored(data, into or catalog, strict=strict)


def compiled():
    return Stage(trace=False)
