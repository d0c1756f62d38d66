"""Imports the source of a small game afresh, as a new process would, and plays it.

A game has `TREE`. It may define `make_hero()`, `SHARED`, `view(hero)` and its own `CATALOG`.
"""

import contextlib
import importlib.util
import io
import itertools
import sys
import textwrap

from sapwood import Scheduler
from sapwood.saves import restore, save

HEAD = """import collections, contextvars, enum, functools, itertools, logging
import queue, random, threading, weakref
from dataclasses import dataclass, field
import attrs
from sapwood import *
from sapwood.saves import Catalog
SHARED = CATALOG = None
def make_hero(): return {"log": []}
def view(hero): return hero["log"]
def note(hero, value): hero["log"].append(value)
def each_second(fn): return Repeater(Sequence(Wait(1), Action(fn)), 4)
def do(*_): pass
def make_catalog(): return Catalog({"tree": TREE}, modules=[__name__], shared=SHARED)
"""
EARLY = "\nCATALOG = CATALOG or make_catalog()\n"
END = 10

_numbers = itertools.count()


@contextlib.contextmanager
def imported(folder, source, *edits, name="game", is_late=False):
    source = HEAD + textwrap.dedent(source) + ("" if is_late else EARLY)
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    path = folder / f"{name}_{next(_numbers)}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec._initializing = True  # as the import statement has it
    try:
        spec.loader.exec_module(module)
        spec._initializing = False
        yield module
    finally:
        del sys.modules[name]


def save_of(game, world, hero, **options):
    report = save(world, file := io.BytesIO(), game.CATALOG or game.make_catalog(), state=hero, **options)
    return file.getvalue(), report


def load(game, world, data, **options):
    return restore(world, io.BytesIO(data), game.CATALOG or game.make_catalog(), **options)


def play(game, at=1.5, **options):
    """Gives a save from that time, and the view at the end."""
    with Scheduler(seed=1) as world:
        world.spawn(game.TREE, hero := game.make_hero())
        world.step(at)
        data, _ = save_of(game, world, hero, **options)
        world.step(END - at)
        return data, repr(game.view(hero))


def play_on(game, data, **options):
    with Scheduler() as world:
        hero = load(game, world, data, **options).state
        world.step(END - world.now)
        return repr(game.view(hero))
