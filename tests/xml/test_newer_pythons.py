"""Annotations that only newer versions of Python allow. They are in strings, so that 3.11 reads this file."""

import functools
import sys
import textwrap
import types

import pytest

from sapwood.xml import Registry

from .support import board, story

lazy_annotations = pytest.mark.skipif(sys.version_info < (3, 14), reason="needs lazy annotations")
type_statement = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")

IMPORTS = """
from collections.abc import Callable
from typing import Annotated, NamedTuple, Optional
import attrs
from sapwood import Node, Sequence, Status
from sapwood.xml import Output
"""


@pytest.fixture
def module_of(monkeypatch):
    def run(source):
        module = types.ModuleType("newer_leaves")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(IMPORTS + textwrap.dedent(source), vars(module))
        return module

    return run


def received(module_of, annotation, text, definitions=""):
    leaf = f"def take(subject, value: {annotation}, got: Output[object]): got.set(value)"
    registry = Registry.from_module(module_of(f"{definitions}\n{leaf}"))
    port = "" if text is None else f'value="{text}"'
    return board(f'<Take {port} got="{{got}}"/>', registry=registry)["got"]


@lazy_annotations
@pytest.mark.parametrize(
    ("annotation", "text", "expected"),
    [
        ("Unimported", "7", "7"),
        ("int | Unimported", "7", 7),
        ("Unimported | None", None, None),
        ("Optional[Unimported]", None, None),
        ("numpy.NDArray[int] | None", None, None),
        ("tuple[int, Unimported]", "1;2", (1, "2")),
        ("Annotated[Unimported, lambda text: text * 2]", "ab", "abab"),
        ("float | Callable[[Unimported], float]", "1.5", 1.5),
    ],
)
def test_a_port_may_name_what_only_type_checkers_import(module_of, annotation, text, expected):
    assert received(module_of, annotation, text) == expected


@lazy_annotations
def test_an_unimported_subject_hides_neither_ports_nor_a_condition(module_of):
    module = module_of("""
        def is_far(orc: Orc, metres: float) -> bool: return metres > 5
        def find(orc: Orc, metres: int, found: Output[maps.Place]) -> Result: found.set(metres)
    """)
    registry = Registry.from_module(module)
    assert '<Condition ID="IsFar"' in registry.model() and '<Action ID="Find"' in registry.model()
    registry.action(functools.partial(module.find, metres=2), name="FindNear")
    body = '<Sequence><IsFar metres="6"/><Find metres="3" found="{a}"/><FindNear found="{b}"/></Sequence>'
    assert board(body, registry=registry) == {"a": 3, "b": 2}


@lazy_annotations
def test_nodes_of_an_unimported_subject_take_children(module_of):
    module = module_of("""
        @attrs.frozen
        class Last(Node):
            options: tuple[Node[Orc], ...]
            weapon: Weapon | None = None

            async def run(self, ctx: Context[Orc]) -> Status:
                return await ctx.run(self.options[-1])

        @attrs.frozen
        class Heir(Last):
            rounds: int = 1

        def _both(first: Node[Orc], second: Node[Orc] | None = None) -> Node[Orc]:
            return Sequence(first, second)
    """)
    registry = Registry.from_module(module)
    registry.node(module._both, name="Both")
    choices = "<AlwaysFailure/><AlwaysSuccess/>"
    body = f'<Both><Last>{choices}</Last><Heir rounds="2">{choices}</Heir></Both>'
    assert story(body, registry=registry) == "SUCCESS"


@type_statement
@pytest.mark.parametrize(
    ("definitions", "annotation", "text", "expected"),
    [
        ("type Metres = float", "Metres", "1.5", 1.5),
        ("type Metres = float\ntype Far = Metres", "list[Far]", "1;2", [1.0, 2.0]),
        ("type Maybe = int | None", "Maybe", None, None),
        ("type Pair[T] = tuple[T, T]", "Pair[int]", "1;2", (1, 2)),
        ("type Count = int\nclass Hits(NamedTuple): n: Count", "Hits", "3", (3,)),
        ("type Count = int", "Annotated[Count | None, 'blows']", "3", 3),
        ("type Nested = int | list[Nested]", "Nested", "3", 3),
        ("type Itself = Itself", "Itself", "3", "3"),
        ("type Foe = Unimported", "Foe", "orc", "orc"),
    ],
)
def test_an_alias_stands_for_its_type(module_of, definitions, annotation, text, expected):
    assert received(module_of, annotation, text, definitions) == expected


@type_statement
def test_an_alias_may_stand_for_a_handle_or_a_child(module_of):
    module = module_of("""
        type Count = Output[int]
        type Tree = Node[object]
        def count(subject, total: Count): total.set(3)
        def _in_turn(steps: list[Tree]): return Sequence(*steps)
    """)
    registry = Registry.from_module(module)
    registry.node(module._in_turn, name="InTurn")
    assert board('<InTurn><count total="{n}"/></InTurn>', registry=registry) == {"n": 3}
