"""What is released keeps working. Lines of `public_names.txt` are added, or gain optional parameters."""

import importlib
import pickle
import typing
from pathlib import Path

import pytest

import sapwood

from .public_names import MODULES, public_names


def test_the_public_surface_is_the_one_on_record():
    assert list(public_names()) == Path(__file__).with_name("public_names.txt").read_text().splitlines()


@pytest.mark.parametrize("module", [*map(importlib.import_module, MODULES)], ids=MODULES)
def test_public_classes_show_the_module_that_they_are_imported_from(module):
    classes = [thing for name in module.__all__ if isinstance(thing := getattr(module, name), type)]
    assert {kind.__module__ for kind in classes} <= {module.__name__}


def test_annotations_can_still_be_resolved():
    assert typing.get_type_hints(sapwood.Event)["branch"] == sapwood.Branch | None
    assert "seconds" in typing.get_type_hints(sapwood.Timeout)


def test_a_tree_can_be_pickled():
    guard = sapwood.Guard(sapwood.WaitUntil(bool, watch="hp"), when=bool, watch=len)
    state = sapwood.State("one", sapwood.Transition("one", after=1), tree=sapwood.Priority(guard))
    tree = sapwood.StateMachine(state)
    assert pickle.loads(pickle.dumps(tree)) == tree
