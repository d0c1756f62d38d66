"""Which version of the format a file has, and which names are built into it."""

from collections.abc import Mapping

import attrs

from .._model.catalog import BUILTINS, HOOKS, V3_ONLY, V4_ONLY
from .._model.ports import NodeType
from .parse import Element
from .project import Model, type_name

_V4_ATTRIBUTES = frozenset([*HOOKS, "_autoremap"])


def is_built_into(name: str, version: int) -> bool:
    return name in BUILTINS and name not in (V4_ONLY if version == 3 else V3_ONLY)


@attrs.define
class Versions:
    """A file may use the nodes of the other version too, unless the program has its own by those names."""

    types: Mapping[str, NodeType]
    models: Mapping[str, Model]
    _known: dict[int, int] = attrs.Factory(dict)  # by the id of the root

    def of(self, root: Element) -> int:
        if id(root) not in self._known:
            marked = root.attributes.get("BTCPP_format", "").strip()
            self._known[id(root)] = (3 if marked == "3" else 4) if marked else self._guess(root)
        return self._known[id(root)]

    def built_in(self, element: Element, version: int) -> NodeType | None:
        name = type_name(element)
        return BUILTINS.get(name) if is_built_into(name, version) or not self._is_own(element) else None

    def _is_own(self, element: Element) -> bool:
        """A registered type wins unless only the built-in one has the element's ports.

        A type of the file's model wins only if the built-in one lacks them, as editors list those there too.
        """
        name = type_name(element)
        if name not in V3_ONLY and name not in V4_ONLY:
            return False
        given = {key for key in element.attributes if key[0].isalpha() and ":" not in key} - {"name", "ID"}
        ports = BUILTINS[name].ports
        required = {key for key, port in ports.items() if port.required}
        fits_built_in = BUILTINS[name].any_port or required <= given <= ports.keys()
        if (own := self.types.get(name)) is None:
            return name in self.models and not fits_built_in and given <= self.models[name].ports.keys()
        needed = {key for key, port in own.ports.items() if port.required}
        return not fits_built_in or (needed <= given and (own.any_port or given <= own.ports.keys()))

    def _guess(self, root: Element) -> int:
        """An unmarked file is version 3, unless it uses what only version 4 has, and nothing it lacks."""
        newer = False
        for tree in root.children:
            for element in tree.descendants() if tree.tag == "BehaviorTree" else ():
                name, attributes = "" if self._is_own(element) else type_name(element), element.attributes
                if name in V3_ONLY or "__shared_blackboard" in attributes:
                    return 3
                if name == "Parallel" and attributes:
                    if any(key.endswith("threshold") for key in attributes):
                        return 3
                    newer |= not attributes.keys().isdisjoint(BUILTINS[name].ports)
                newer |= name in V4_ONLY or not _V4_ATTRIBUTES.isdisjoint(attributes)
        return 4 if newer else 3
