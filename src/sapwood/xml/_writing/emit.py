"""Values and node types as XML."""

import collections
import dataclasses
import enum
import pathlib
import re
from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import attrs

from .._model.errors import Place, quote
from .._model.ports import NodeType, Port
from .._model.values import UNSET, Key, as_key

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def serialize(sections: Iterable[Element], **attributes: str) -> str:
    root = Element("root", {"BTCPP_format": "4", **attributes})
    root.extend(sections)
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    if illegal := _ILLEGAL.search(text):
        line = text[text.rfind("\n", 0, illegal.start()) + 1 :].partition("\n")[0].strip()
        raise Place("<tree>").refusal(f"XML cannot hold the character {illegal[0]!r} in {quote(line)}")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def model_element(types: Iterable[NodeType]) -> Element:
    model = Element("TreeNodesModel")
    for node in sorted(types, key=lambda node: node.name):
        entry = SubElement(model, node.kind, ID=node.name)
        for port in node.ports.values():
            element = SubElement(entry, f"{port.direction}_port", name=port.name)
            element.text = port.description or None
            if port.type.name:
                element.set("type", port.type.name)
            if (default := literal(port, port.default)) is not None:
                element.set("default", default)
        if node.description:
            SubElement(SubElement(entry, "MetadataFields"), "Metadata", description=node.description)
    return model


def literal(port: Port, value: object) -> str | None:
    """The text that this port reads as `value`, or None if there is no such text."""
    if isinstance(value, Key):
        return f"{{{value.name}}}"
    text = _spell(value)
    try:
        faithful = (
            text is not None and text != "=" and not as_key(text, "") and port.type.parse(text) == value
        )
    except ValueError:
        return None
    return text if faithful else None


def _spell(value: object) -> str | None:
    if value is UNSET:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, int | float | str | pathlib.PurePath):
        return str(value)
    if attrs.has(type(value)):
        value = attrs.astuple(value, recurse=False)  # type: ignore[arg-type]
    elif dataclasses.is_dataclass(value):
        value = [getattr(value, field.name) for field in dataclasses.fields(value)]
    if not isinstance(value, list | tuple | set | frozenset | collections.deque):
        return None
    items = [text for item in value if (text := _spell(item)) is not None]
    return ";".join(items) if len(items) == len(value) else None
