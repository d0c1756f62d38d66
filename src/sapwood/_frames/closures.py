"""Finds a lambda or a nested function again after an edit. Its *siblings* have the same qualified name."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Sequence
from types import CellType, CodeType, FunctionType, ModuleType

from .definitions import Definition
from .errors import Unresumable, refusal
from .sketches import mentions_of
from .sources import definition_of, definitions_named, find_code, siblings_of

_KINDS = inspect.CO_COROUTINE | inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_SHORT = 6  # digits of a sibling's fingerprint


_traits: dict[Definition, tuple[str, ...]] = {}


def traits_of(code: CodeType) -> tuple[str, ...]:
    """What a save keeps beside a closure's name. All closures of one function share this object."""
    if (definition := definition_of(code)) not in _traits:
        siblings = siblings_of(code)
        at, short = siblings.index(definition), [each.fingerprint[:_SHORT] for each in siblings]
        own = code.co_freevars, _signature(definition), sorted(_words(definition))
        _traits[definition] = tuple(map(" ".join, (*own, short[:at], short[at + 1 :])))
    return _traits[definition]


def make_closure(
    module: ModuleType, name: tuple[str, str, int], cells: Sequence[CellType], traits: Sequence[str] | None
) -> FunctionType:
    """`name` is what `name_code` gave. Without traits, the function must be as it was."""
    try:
        return FunctionType(find_code(module, *name), vars(module), closure=tuple(cells))
    except Unresumable:
        if traits is None or not (named := definitions_named(module, name[0])):
            raise
    code = _counterpart(tuple(named), name[1], tuple(traits))
    saved = dict(zip(traits[0].split(), cells, strict=True))
    for variable in code.co_freevars:
        if variable not in saved:
            raise refusal(
                code, f"has changed since the save, and uses `{variable}`, which is not in the save"
            )
    return FunctionType(code, vars(module), closure=tuple([saved[each] for each in code.co_freevars]))


@functools.lru_cache(256)
def _counterpart(named: tuple[Definition, ...], fingerprint: str, traits: tuple[str, ...]) -> CodeType:
    signature, words, before, after = (each.split() for each in traits[1:])
    old = [*before, fingerprint[:_SHORT], *after]
    new = [each.fingerprint[:_SHORT] for each in named]
    unchanged = set(before + after).intersection(new)

    def gap(siblings: list[str], at: int) -> int:
        """Edited siblings are looked for only between the same unchanged ones."""
        return sum(each in unchanged for each in siblings[:at])

    own = gap(old, len(before))
    rivals = [at for at, each in enumerate(old) if each not in unchanged and gap(old, at) == own]
    edited = [each for at, each in enumerate(named) if new[at] not in unchanged]
    near = [each for each in edited if gap(new, named.index(each)) == own]
    likeness = {each: _likeness(set(words), _words(each)) for each in edited if _signature(each) == signature}
    best = [each for each in likeness if likeness[each] == max(likeness.values())]
    if len(near) == len(rivals):
        best = [each for each in best if each is near[rivals.index(len(before))]]
    if len(best) == 1 and best[0] in near and len(near) >= len(rivals):
        is_named_alone = len(old) == len(new) == 1 and not best[0].code.co_name.startswith("<")
        if is_named_alone or likeness[best[0]] > 0.5:
            return best[0].code
    raise refusal(
        named[0].code, "has changed since the save, and has no clear counterpart with the same parameters"
    )


def _signature(definition: Definition) -> list[str]:
    """The saved defaults are put on the new code, so they must be for the same parameters."""
    given = definition.syntax.args
    return [
        str(definition.code.co_flags & _KINDS),
        *(each.arg for each in given.posonlyargs + given.args),
        f"={len(given.defaults)}",
        "*" + (given.vararg.arg if given.vararg else ""),
        *(
            each.arg + "=" * bool(default)
            for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True)
        ),
        "**" + (given.kwarg.arg if given.kwarg else ""),
    ]


def _words(definition: Definition) -> set[str]:
    body = definition.syntax.body
    paths = mentions_of(ast.Module(body, []) if isinstance(body, list) else body)
    return {word for path in paths for word in path.replace(".", " ").split()}


def _likeness(old: set[str], new: set[str]) -> float:
    return (2 * len(old & new) / (len(old) + len(new))) if old or new else 1.0
