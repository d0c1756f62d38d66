"""How sapwood's own objects are saved where the game's objects, or its coroutines, hold them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from types import CellType, FunctionType, ModuleType, TracebackType
from typing import Any

import attrs

from .._agents.agent import Agent
from .._agents.records import KINDS, MEETING_PLACES
from .._agents.scheduler import Scheduler
from .._agents.signal import Signal
from .._frames import Unresumable, find_code, name_code
from .._objects import Extension, Unreadable, Unsavable, Vocabulary
from .._objects.vocabulary import module_in_file
from .._trees.node import Node
from .._trees.position import Graft, Position
from ._references import cancellation_types

Split = tuple[tuple[Any, ...], tuple[Any, ...]]

# Unwinding a branch changes these, so `pack` reads them first. It reads all else after the leaves' cleanup.
_OF_THE_GAME = ("random", "subscription", "mailbox", "slots", "xml blackboard")


def _unused(*_: Any) -> Any:
    raise Unreadable("this is never in a save")


def for_saving(saver: Any, vocabulary: Vocabulary) -> Iterator[Extension]:
    def extension(name: str, kinds: tuple[type, ...], split: Callable[[Any], Split]) -> Extension:
        return Extension(name, kinds, split, _unused, _unused)

    yield extension("agent", (Agent,), saver.before_cleanup(saver.split_agent))
    yield extension("scheduler", (Scheduler,), saver.split_scheduler)
    yield extension("position", (Position, Graft), saver.split_position)
    yield extension("signal", (Signal,), saver.split_signal)
    yield extension("cancellation", cancellation_types(), lambda error: ((), ()))
    yield extension("traceback", (TracebackType,), lambda traceback: ((), ()))
    yield extension("module", (ModuleType,), _refuse_module)
    yield extension("closure", (FunctionType,), partial(_split_closure, vocabulary))
    yield extension("node", tuple(_node_types()), _refuse_node)
    for name, kind in KINDS.items():
        split = partial(_split_place if kind in MEETING_PLACES else _split_own, saver)
        yield extension(name, (kind,), split if name in _OF_THE_GAME else saver.before_cleanup(split))


def for_restoring(loader: Any, vocabulary: Vocabulary) -> Iterator[Extension]:
    yield Extension("agent", (), _unused, loader.make_agent, loader.fill_agent)
    yield Extension("scheduler", (), _unused, lambda: loader.world.face, _fill_nothing)
    yield Extension("position", (), _unused, loader.make_position, _fill_nothing)
    yield Extension("signal", (), _unused, loader.make_signal, _fill_nothing)
    yield Extension("cancellation", (), _unused, loader.world.host.cancellation, _fill_nothing)
    yield Extension("traceback", (), _unused, lambda: None, _fill_nothing)
    yield Extension("closure", (), _unused, partial(_make_closure, vocabulary), _fill_closure)
    for name, kind in KINDS.items():
        make, fill = (_make_place, _fill_place) if kind in MEETING_PLACES else (object.__new__, _fill_own)
        yield Extension(name, (), _unused, partial(make, kind), partial(fill, loader))


def _fill_nothing(obj: object, *reached: object) -> None:
    pass


def _split_own(saver: Any, obj: Any) -> Split:
    return (), obj._record(saver) if hasattr(obj, "_record") else attrs.astuple(obj, recurse=False)


def _fill_own(loader: Any, obj: Any, *values: object) -> None:
    if hasattr(obj, "_restore"):
        obj._restore(loader, *values)
    else:
        obj.__init__(*values)


def _split_place(saver: Any, place: object) -> Split:
    stand_in = saver.stand_in_for(place)
    return _split_own(saver, place) if stand_in is None else ((stand_in,), ())


def _make_place(kind: type, named: object = None) -> object:
    if named is not None and type(named) is not kind:
        raise Unreadable(f"what was a {kind.__name__} is now a {type(named).__name__}")
    return object.__new__(kind) if named is None else named


def _fill_place(loader: Any, place: object, *values: object) -> None:
    if values:
        _fill_own(loader, place, *values)


def _node_types() -> list[type]:
    kinds: list[type] = [Node]
    for kind in kinds:
        kinds += type.__subclasses__(kind)
    return kinds


def _refuse_node(node: Node[Any]) -> Split:
    raise Unsavable("", f"the tree {node.label!r} is not in the catalog: add it to Catalog(trees)")


def _refuse_module(module: ModuleType) -> Split:
    raise Unsavable("", f"it is the module {module.__name__!r}: import it at the top of the file")


def _split_closure(vocabulary: Vocabulary, function: FunctionType) -> Split:
    module = module_in_file(function.__globals__.get("__name__", ""))
    if not vocabulary.allows(module):
        raise Unsavable("", f"{function.__qualname__} is a function of {module!r}: add that to modules=")
    try:
        name = name_code(function.__code__)
    except Unresumable as reason:
        raise Unsavable("", str(reason)) from None
    state = (function.__name__, function.__defaults__, function.__kwdefaults__, vars(function) or None)
    return (module, *name, *(function.__closure__ or ())), state


def _make_closure(
    vocabulary: Vocabulary, module_name: str, qualname: str, fingerprint: str, ordinal: int, *cells: CellType
) -> FunctionType:
    module = vocabulary.module(module_name)
    try:
        return FunctionType(find_code(module, qualname, fingerprint, ordinal), vars(module), closure=cells)
    except Unresumable as reason:
        raise Unreadable(str(reason)) from None


def _fill_closure(function: FunctionType, name: str, defaults: Any, keywords: Any, attributes: Any) -> None:
    function.__name__, function.__defaults__, function.__kwdefaults__ = name, defaults, keywords
    if attributes is not None:
        function.__dict__ = attributes
