"""Which reactive nodes mean what a Guard means: conditions first, and then one child.

A Guard looks at its conditions before each resume beneath it, and not when a node such as Repeat gives the
tick back. So there must be no such node, or nothing new for such a look to find.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial

import attrs

from .._model.annotations import signature_of
from .._model.values import Key
from .._reading.resolve import Use
from .._scripts.syntax import Syntax, parse_script

_ANY_KEY = "\0"
_LOGIC = {
    "Sequence",
    "Fallback",
    "ReactiveSequence",
    "ReactiveFallback",
    "Inverter",
    "SubTree",
    "SubTreePlus",
}
_KEEP_THE_TICK = {
    *("Sequence", "Fallback", "IfThenElse", "Inverter", "ForceSuccess", "ForceFailure", "SubTree"),
    *("SubTreePlus", "Timeout", "Sleep", "AlwaysSuccess", "AlwaysFailure", "Script", "ScriptCondition"),
    *("SetBlackboard", "UnsetBlackboard", "WasEntryUpdated"),
}


@attrs.frozen
class Conduct:
    """Of a node and all beneath it. The keys may be more than it really uses."""

    asks: bool  # it is nothing but conditions that answer at once
    polls: bool  # of which some are written in Python
    reads: frozenset[str]
    writes: frozenset[str]
    yields: bool  # it may give the tick back without waiting
    is_guard: bool


def conduct_of(use: Use, children: list[Conduct]) -> Conduct:
    name, built_in = use.type.name, use.type.built_in
    reads = frozenset(_keys(use, writing=False)).union(*(child.reads for child in children))
    writes = frozenset(_keys(use, writing=True)).union(*(child.writes for child in children))
    is_guard = built_in and name in ("ReactiveSequence", "ReactiveFallback") and _is_guard(children)
    keeps_tick = (name in _KEEP_THE_TICK or is_guard) if built_in else not children
    if built_in:
        is_script = name == "ScriptCondition" and isinstance(use.ports["code"], str)
        asks = is_script or (name in _LOGIC and all(child.asks for child in children))
    else:
        asks = use.type.instant and _gives_bool(use.type.origin)
    return Conduct(
        asks=asks and not (use.hooks or writes),
        polls=not built_in or any(child.polls for child in children),
        reads=reads,
        writes=writes,
        yields=not keeps_tick or "_while" in use.hooks or any(child.yields for child in children),
        is_guard=is_guard,
    )


def _gives_bool(fn: Callable[..., object]) -> bool:
    """Else it might give something to await. A wrapper's annotation is that of what it wraps."""
    while isinstance(fn, partial):
        fn = fn.func
    code = fn if inspect.isroutine(fn) else type(fn).__call__
    if inspect.iscoroutinefunction(code) or hasattr(fn, "__wrapped__") or hasattr(code, "__wrapped__"):
        return False
    return signature_of(fn).return_annotation in (bool, "bool")


def _is_guard(children: list[Conduct]) -> bool:
    *conditions, last = children
    return bool(conditions) and all(
        each.asks
        and not (last.yields and (each.polls or each.reads & last.writes or _ANY_KEY in last.writes))
        for each in conditions
    )


def _keys(use: Use, *, writing: bool) -> Iterator[str]:
    """A subtree's ports count as both, as it may do either under another name."""
    scripts = [*use.hooks.values()]
    defaults = {name: port.default for name, port in use.type.ports.items() if isinstance(port.default, Key)}
    for name, value in (defaults | use.ports).items():
        port = use.type.ports.get(name)
        if port is not None and port.form == "script":
            scripts += [value] if isinstance(value, str) else []
            yield from [_ANY_KEY] * (not isinstance(value, str))
        elif use.type.built_in and (use.type.name, name) in _NAME_A_KEY:
            yield value.strip().lstrip("@") if isinstance(value, str) else _ANY_KEY
        elif isinstance(value, Key) and (not writing or port is None or port.direction != "input"):
            yield value.name.lstrip("@")
    for script in scripts:
        yield from _names_in(parse_script(script), "assign" if writing else "name")


_NAME_A_KEY = {("SetBlackboard", "output_key"), ("UnsetBlackboard", "key")}


def _names_in(syntax: Syntax, form: str) -> Iterator[str]:
    stack = [syntax]
    while stack:
        syntax = stack.pop()
        if syntax.form == form:
            yield str(syntax.parts[0]).lstrip("@")
        stack += [part for part in syntax.parts if isinstance(part, Syntax)]
