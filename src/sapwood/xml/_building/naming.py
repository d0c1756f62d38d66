"""Makes a loaded node look in pictures as it does in its file, whichever class does its work."""

import functools
from collections.abc import Mapping
from typing import Any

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
        f'{name}="{text}"' if " " in text else f"{name}={text}" for name, text in attributes.items()
    )


def shorten(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 3] + "..."


def known_as(kind: str, node: Node[Any]) -> Node[Any]:
    """Move a node that has just been made into a subclass that differs in nothing but its name."""
    base: type = type(node)
    object.__setattr__(node, "__class__", _alias(kind, base))
    return node


def was_loaded(node: Node[Any]) -> bool:
    return type(node).__module__ == __name__


@functools.cache
def _alias(kind: str, base: type) -> type:
    return type(kind, (base,), {"__slots__": (), "__module__": __name__})
