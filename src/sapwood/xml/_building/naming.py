"""Makes a loaded node look in pictures as it does in its file, whichever class does its work."""

import copy
import functools
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from ... import Node
from .._reading.resolve import Use

_TITLE_LENGTH = 100


def title_of(use: Use) -> str:
    """The node's label. Pictures put its class before that, unless the label opens with it."""
    ports = describe_attributes({name: text for name, text in use.written.items() if text.strip()})
    kind = use.subtree or use.type.name
    call = f"{kind}({ports})" if ports else kind
    if use.name in (None, kind):
        return shorten(call)
    if use.type.built_in and not use.subtree:
        return shorten(f"{use.name} ({ports})" if ports else use.name)
    return shorten(f"{use.name}: {call}")


def describe_attributes(attributes: Mapping[str, str]) -> str:
    return ", ".join(
        f'{name}="{text}"' if re.search(r"\s", text) else f"{name}={text}"
        for name, text in attributes.items()
    )


def shorten(title: str) -> str:
    title = " ".join(title.split())
    if len(title) <= _TITLE_LENGTH:
        return title
    head = title[: _TITLE_LENGTH - 3]
    return (re.sub(r"[^ (=;/]*$", "", head) or head) + "..."  # without the word that was cut


def known_as(kind: str, node: Node[Any], remake: Callable[[], Node[Any]] | None = None) -> Node[Any]:
    """The node, as one of a subclass that differs in its name.

    Closures do not pickle, so a pickle holds `remake`, which builds the node again.
    """
    base = type(node).__bases__[-1] if was_loaded(node) else type(node)
    return _assemble(kind, base, {**attrs.asdict(node, recurse=False), "_remake": remake})


def with_name(node: Node[Any], name: str | None) -> Node[Any]:
    """A copy under that name, since a registered node may be in use elsewhere."""
    if name in (None, node.name):
        return node
    named = copy.copy(node)
    object.__setattr__(named, "name", name)
    if was_loaded(node):
        object.__setattr__(named, "_remake", functools.partial(with_name, node, name))
    return named


def was_loaded(node: Node[Any]) -> bool:
    return isinstance(node, _Loaded)


class _Loaded:
    __slots__ = ()

    def __copy__(self: Any) -> Node[Any]:
        return known_as(type(self).__name__, self, getattr(self, "_remake", None))

    def __reduce__(self: Any) -> tuple[Any, ...]:
        if remake := getattr(self, "_remake", None):
            return operator.call, (remake,)
        return _assemble, (type(self).__name__, type(self).__bases__[-1], attrs.asdict(self, recurse=False))


def _assemble(kind: str, base: type, fields: Mapping[str, object]) -> Node[Any]:
    node: Node[Any] = object.__new__(_alias(kind, base))
    for name, value in fields.items():
        object.__setattr__(node, name, value)
    return node


@functools.cache
def _alias(kind: str, base: type) -> type:
    return type(kind, (_Loaded, base), {"__slots__": ("_remake",), "__module__": __name__})
