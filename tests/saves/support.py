"""Plays a world straight through, or through a save and a restore at every step."""

import io

from sapwood import Scheduler
from sapwood.saves import Catalog, restore, save
from sapwood.testing import Stage


def catalog_of(*trees, **options):
    return Catalog(
        {f"tree {number}": tree for number, tree in enumerate(trees)}, modules=["tests"], **options
    )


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
