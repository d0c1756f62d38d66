"""One node at one place of the expanded tree, with all that it takes to build it."""

from collections.abc import Callable
from typing import Any

import attrs

from .. import Node
from ._blackboard import Memory, Scope, Slot
from ._errors import quote
from ._operators import Constants
from ._ports import Binding, Port
from ._resolve import Use
from ._script import Script, ScriptPort
from ._traits import Traits
from ._values import ANY, UNSET, Key

_TITLE_LENGTH = 100


@attrs.frozen(eq=False)
class Site:
    use: Use
    scope: Scope
    constants: Constants
    ticked: bool  # a node above looks at more than its running child
    traits: Traits
    children: tuple[Node[Any], ...]
    child_traits: tuple[Traits, ...]

    @property
    def title(self) -> str:
        """The node's label: its name, its type and its ports."""
        use = self.use
        kind = f"SubTree {use.subtree}" if use.subtree else use.type.name
        ports = {name: text for name, text in use.written.items() if text.strip()}
        named = f"{use.name}: " if use.name and use.name not in (use.type.name, use.subtree) else ""
        return shorten(f"{named}{kind} {describe_attributes(ports)}")

    def port(self, name: str) -> Binding:
        port = self.use.type.ports.get(name) or Port(name)
        value = self.use.ports.get(name, port.default)
        if not isinstance(value, Key):
            return Binding(port, None, value, self.use.type.name, self.use.place)
        slot = self.scope.slot(value.name)
        slot.declared = True
        if slot.type is None and port.type is not ANY and not port.type.takes_text:
            slot.type = port.type
        fallback = UNSET if isinstance(port.default, Key) else port.default
        return Binding(port, slot, fallback, self.use.type.name, self.use.place)

    def entry(self, name: str) -> Slot:
        return self.scope.slot(self.use.ports[name].name)

    def script(self, source: str) -> Script:
        return Script(source, self.scope, self.constants, self.use.place)

    def script_port(self, name: str) -> ScriptPort:
        port = self.port(name)
        if port.constant:
            script = self.script(port.value)
            return lambda memory: script
        return lambda memory: self.script(port.read(memory))

    def slot_named_by(self, name: str) -> Callable[[Memory], Slot]:
        """For a port whose value is the name of an entry."""
        port = self.port(name)

        def find(memory: Memory) -> Slot:
            if not (key := port.read(memory).strip()) or "\0" in key:
                raise port.error(f"{quote(key)} cannot be the name of an entry")
            return self.scope.slot(key)

        return find


def describe_attributes(attributes: dict[str, str]) -> str:
    return " ".join(
        f'{name}="{text}"' if " " in text else f"{name}={text}" for name, text in attributes.items()
    )


def shorten(title: str) -> str:
    title = " ".join(title.split())
    return title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 3] + "..."
