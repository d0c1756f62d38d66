"""One node at one place of the expanded tree, with all that it takes to build it."""

from collections.abc import Callable
from typing import Any

import attrs

from ... import Node
from .._model.blackboard import KeyScope, Memory, Slot
from .._model.errors import quote
from .._model.ports import Binding, Port
from .._model.values import ANY, UNSET, Key
from .._reading.resolve import Use
from .._scripts.operators import Constants
from .._scripts.script import Script, ScriptPort
from .naming import title_of
from .traits import Traits


@attrs.frozen(eq=False)
class Site:
    use: Use
    scope: KeyScope
    constants: Constants
    ticked: bool  # a node above looks at more than its running child
    traits: Traits
    children: tuple[Node[Any], ...]
    child_traits: tuple[Traits, ...]

    @property
    def title(self) -> str:
        return title_of(self.use)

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
