"""What a leaf's variables hold of libraries does not restart it."""

import io
import itertools
import logging
import math
import operator
import os
import sys

import pytest

import sapwood as sw
from sapwood._objects import seal, unseal
from sapwood.saves import Catalog, restore, save
from sapwood.testing import SavingStage


async def patrol(notes):
    logger, root, key = logging.getLogger("patrol"), math.sqrt, operator.itemgetter(0)
    for number, post in enumerate(itertools.islice(itertools.cycle([(4,), (9,)]), 3)):
        await sw.sleep(1)
        logger.debug("at post %s", number)
        notes.append(root(key(post)))


async def imports(notes):
    import os.path
    import xml.sax.saxutils as text
    from shlex import quote

    from . import support

    for name in ["a b", "<"]:
        await sw.sleep(1)
        notes += [os.path.basename(name), text.escape(name), quote(name), support.GAME]


async def aliases(notes):
    paths, wait = os.path if notes else sys, sw.sleep
    kind = type
    await wait(1)
    notes.append((lambda: paths.__name__)())
    await wait(1)
    notes.append(kind(1).__name__)


@pytest.mark.parametrize(("leaf", "count"), [(patrol, 3), (imports, 8), (aliases, 2)])
def test_the_leaf_goes_on(leaf, count):
    tree = sw.Action(leaf)
    with SavingStage(Catalog({"tree": tree}, modules=[__name__])) as stage:
        notes = stage.spawn(tree, []).subject
        stage.run(4)
    assert len(notes) == count


def test_a_forged_file_imports_nothing_that_the_leaf_does_not():
    catalog, file = Catalog({"tree": (tree := sw.Action(imports))}, modules=[__name__]), io.BytesIO()
    with sw.Scheduler() as world:
        world.spawn(tree, [])
        world.step(0.5)
        save(world, file, catalog, strict=True)
    document = unseal(file.getvalue())
    items = next(group for group in document["objects"] if group["kind"] == "tuple")["arguments"]["items"]
    items[:] = ["this" if each == "shlex" else each for each in items]
    with sw.Scheduler() as world:
        (restart,) = restore(world, io.BytesIO(seal(document)), catalog).restarts
    assert "`quote` is no longer given" in restart.reason
    assert "this" not in sys.modules
