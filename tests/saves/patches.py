"""Imports versions of a small game one after the other, as new processes would."""

import importlib.util
import itertools
import sys
import textwrap

import sapwood as sw
from sapwood.saves import Catalog

from .support import restored, saved

NAME = "patched_game"
HEADER = """
import logging, threading
from sapwood import Action, sleep

class Noting:
    def __init__(self, log, name):
        self.log, self.name = log, name
    def __enter__(self):
        self.log.append("+" + self.name)
    def __exit__(self, *error):
        self.log.append("-" + self.name)
"""
_serial = itertools.count()


class Version:
    """Its source has a `leaf`, whose subject is a list."""

    def __init__(self, folder, source):
        path = folder / f"game_{next(_serial)}.py"
        path.write_text(HEADER + textwrap.dedent(source))
        spec = importlib.util.spec_from_file_location(NAME, path)
        sys.modules[NAME] = self.module = importlib.util.module_from_spec(spec)
        exec(compile(path.read_text(), str(path), "exec"), vars(self.module))
        self.tree = sw.Action(self.module.leaf)
        self.catalog = Catalog({"tree": self.tree}, modules=[NAME])

    def saves(self, times):
        """A save at each of those times, and the whole log."""
        sys.modules[NAME] = self.module
        with sw.Scheduler() as world:
            world.spawn(self.tree, log := [])
            files = []
            for time in times:
                world.step(time - world.now)
                files += [saved(world, self.catalog, state=log)] if world.agents else []
            world.step(999)
        return files, log

    def go_on(self, data):
        """The log from its start, and the reasons for restarts."""
        sys.modules[NAME] = self.module
        stage, report = restored(data, self.catalog)
        stage.world.step(999)
        stage.world.close()
        return report.state, [restart.reason for restart in report.restarts]


def patched(folder, source, *edits, at=1.5):
    source = textwrap.dedent(source)
    [data], _ = Version(folder, source).saves([at])
    for old, new in edits:
        assert old in source
        source = source.replace(old, new)
    return Version(folder, source).go_on(data)
