"""Reads annotations alike on every version of Python."""

import functools
import inspect
import operator
import sys
import types
import typing
from collections.abc import Callable
from typing import Any

# From 3.14 on, merely asking evaluates annotations, and a name imported only for type checkers would raise.
if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(fn: Callable[..., Any]) -> inspect.Signature:
        return inspect.signature(fn, annotation_format=Format.FORWARDREF)

    def annotations_of(owner: Callable[..., Any]) -> dict[str, Any]:
        return get_annotations(owner, format=Format.FORWARDREF)

else:
    signature_of = inspect.signature
    annotations_of = inspect.get_annotations

_ALIAS = getattr(typing, "TypeAliasType", ())


def without_aliases(annotation: Any, expanding: tuple[object, ...] = ()) -> Any:
    """Spell out what `type` statements have named. An alias inside itself counts as Any."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    alias = origin or annotation
    if isinstance(alias, _ALIAS):
        if alias in expanding:
            return Any
        try:
            value = without_aliases(alias.__value__, (*expanding, alias))
        except NameError:  # imported only for type checkers
            return Any
        given = dict(zip(alias.__type_params__, arguments, strict=False))
        if given and (free := getattr(value, "__parameters__", ())):
            return value[tuple(without_aliases(given.get(name, Any), expanding) for name in free)]
        return value
    plain = tuple(without_aliases(argument, expanding) for argument in arguments)
    if all(map(operator.is_, plain, arguments)):
        return annotation
    return functools.reduce(operator.or_, plain) if origin is types.UnionType else origin[plain]
