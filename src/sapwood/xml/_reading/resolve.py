"""Elements to checked nodes: each type looked up, each port converted, each script parsed."""

import re
from typing import Any

import attrs

from .._model.blackboard import KeyScope
from .._model.catalog import BUILTINS, HOOKS, V3_ONLY, V3_PARALLEL_PORTS
from .._model.errors import Place, listing, quote
from .._model.ports import NodeType, Port
from .._model.values import BOOL, INTEGER, REAL, UNSET, Key, PortType, as_key
from .._scripts.syntax import parse_script
from .parse import Element
from .project import KINDS, SECTIONS, Definition, Project, note_ignored, type_name
from .versions import Versions, is_built_into

_AUTOREMAP = ("_autoremap", "__autoremap")
_SUGGESTED = [name for name in BUILTINS if name not in V3_ONLY]
_VERY_CLOSE = 0.85  # for names that may well be meant as they are


@attrs.define(eq=False)
class Use:
    """One node as written in a file."""

    type: NodeType
    place: Place
    version: int
    name: str | None
    written: dict[str, str] = attrs.Factory(dict)  # the ports as text
    ports: dict[str, Any] = attrs.Factory(dict)  # a Key or a converted literal
    hooks: dict[str, str] = attrs.Factory(dict)
    children: list["Use"] = attrs.Factory(list)
    subtree: str | None = None
    autoremap: bool = False
    shares_blackboard: bool = False

    def scope_within(self, outer: KeyScope) -> KeyScope:
        if not self.subtree or self.shares_blackboard:
            return outer
        return KeyScope(self.subtree, outer, self.ports, autoremap=self.autoremap)


class Resolver:
    """Checks one tree. With `strict`, a type that is neither built in nor in `types` is a problem."""

    def __init__(self, project: Project, definition: Definition, versions: Versions, *, strict: bool) -> None:
        self._project = project
        self._definition = definition
        self._version = versions.of(definition.root)
        self._versions = versions
        self._types = versions.types
        self._strict = strict
        self._findings = project.findings
        self._subtree_names: dict[str, Place] = {}
        self._entry_types: dict[str, tuple[PortType, Place]] = {}
        self.subtrees: list[Use] = []
        self.custom_names: set[str] = set()

    def resolve(self) -> Use | None:
        tree_id, element = self._definition.id, self._definition.element
        if is_built_into(tree_id, self._version) or tree_id in self._types:
            self._findings.problem(
                element.place, f"tree {quote(tree_id)} has the name of a node type; rename it"
            )
        if len(element.children) != 1:
            fix = "; put them in a <Sequence>" if element.children else ""
            count = len(element.children)
            self._findings.problem(
                element.place, f"tree {quote(tree_id)} needs exactly 1 child, not {count}{fix}"
            )
        return next(iter([self._use(child) for child in element.children]), None)

    def _use(self, element: Element) -> Use:
        use = Use(
            self._type_of(element), element.place, self._version, element.attributes.get("name") or None
        )
        for attribute, text in element.attributes.items():
            if not attribute[0].isalpha() or ":" in attribute:
                self._read_special(use, element, attribute, text)
            elif attribute not in ("name", "ID"):
                use.written[attribute] = text
        if use.type.kind == "SubTree":
            self._read_subtree(use, element, use.written)
        else:
            self._read_ports(use, use.written)
        self._check_children(use, len(element.children))
        for child in element.children:
            use.children.append(self._use(child))
        return use

    def _type_of(self, element: Element) -> NodeType:
        name, place = type_name(element), element.place
        built_in = self._versions.built_in(element, self._version)
        known = built_in or self._types.get(name)
        if name and not built_in:
            self.custom_names.add(name)
        if not name:
            self._findings.problem(place, f'<{element.tag}> needs an ID, as in <{element.tag} ID="MoveTo">')
        elif name in SECTIONS:
            self._findings.problem(place, f"<{name}> belongs directly under <root>")
        elif known and known.kind == "SubTree":
            return known
        elif "ID" in element.attributes and element.tag not in KINDS:
            hint = self._findings.hint(name, ["SubTree", *KINDS], 0.75) or "; use name= for a label"
            self._findings.problem(place, f"<{name}> takes no ID{hint}")
        elif not known:
            self._report_unknown(name, place)
        return known or self._custom_type(name, element)

    def _report_unknown(self, name: str, place: Place) -> None:
        as_subtree = f'; to run the tree of that name, write <SubTree ID="{name}"/>'
        if self._strict:
            hint = as_subtree if name in self._project.trees else ""
            hint = (
                hint or self._findings.hint(name, [*_SUGGESTED, *self._types]) or "; register it by this name"
            )
            self._findings.problem(place, f"unknown node type {quote(name)}{hint}")
        elif name in self._project.trees:
            self._findings.note(place, f"{quote(name)} is taken for a custom node{as_subtree}")
        elif name not in self._project.models:
            known = [*_SUGGESTED, *self._types, *self._project.models]
            if hint := self._findings.hint(name, known, _VERY_CLOSE):
                self._findings.note(place, f"{quote(name)} is taken for a custom node{hint}")

    def _custom_type(self, name: str, element: Element) -> NodeType:
        if element.tag in ("Action", "Condition"):
            return NodeType(name, element.tag, any_port=True)
        if element.tag in ("Decorator", "Control"):
            return NodeType(
                name, element.tag, {}, 1, 1 if element.tag == "Decorator" else None, any_port=True
            )
        model, count = self._project.models.get(name), len(element.children)
        kind, rarer = ("Control", "Decorator") if count else ("Action", "Condition")
        return NodeType(
            name,
            rarer if model and model.kind == rarer and count < 2 else kind,
            max_children=None,
            any_port=True,
        )

    def _check_children(self, use: Use, count: int) -> None:
        least, most = use.type.min_children, use.type.max_children
        if count < least or (most is not None and count > most):
            exactly = f"{least} to {most}" if most and least < most else most or "no"
            wanted = f"at least {least}" if most is None else exactly
            noun = "child" if str(wanted).endswith(" 1") or wanted == 1 else "children"
            fix = "; put them in a <Sequence>" if most == 1 and count else ""
            self._findings.problem(use.place, f"{use.type.name} takes {wanted} {noun}, but has {count}{fix}")
        elif use.type.rule and (complaint := use.type.rule(use.ports, count)):
            self._findings.problem(use.place, f"{use.type.name}: {complaint}")

    def _read_special(self, use: Use, element: Element, attribute: str, text: str) -> None:
        is_subtree = use.type.kind == "SubTree"
        try:
            if attribute in HOOKS:
                _check_script(text)
                use.hooks[attribute] = text
            elif attribute in _AUTOREMAP and is_subtree:
                use.autoremap = BOOL.parse(text or "false")
            elif attribute == "__shared_blackboard" and is_subtree and self._version == 3:
                use.shares_blackboard = BOOL.parse(text or "false")
            else:
                note_ignored(
                    self._findings, element, attribute, (*HOOKS, "_autoremap") if is_subtree else HOOKS
                )
        except ValueError as error:
            self._findings.problem(use.place, f"{attribute}={quote(text)}: {error}")

    def _key(self, text: str, port: str) -> Key | None:
        if self._version == 3 and text.startswith("${"):
            text = text[1:]
        return as_key(text, port)

    def _read_ports(self, use: Use, written: dict[str, str]) -> None:
        node = use.type
        if node.name == "Parallel" and self._version == 3:
            if "threshold" in written:  # before 3.5.2, it failed only once success was out of reach
                written = {"failure_threshold": "-1", **written}
            written = {V3_PARALLEL_PORTS.get(name, name): text for name, text in written.items()}
        excused = set()  # ports that have had their complaint
        for name, text in written.items():
            port = node.ports.get(name) or (Port(name) if node.any_port else None)
            if port is None:
                hint = self._port_hint(node, name)
                self._findings.problem(use.place, f"{node.name} has no port {quote(name)}{hint}")
                excused |= {other for other in node.ports if hint.endswith(f"{quote(other)}?")}
                continue
            try:
                if (value := self._port_value(use, port, text)) is not UNSET:
                    use.ports[name] = value
            except ValueError as error:
                self._findings.problem(use.place, f"port {name}={quote(text)} of {node.name}: {error}")
                excused.add(name)
        for name, port in node.ports.items():
            if port.required and name not in use.ports and name not in excused:
                self._findings.problem(
                    use.place, f'{node.name} needs the port {quote(name)}; add {name}="..."'
                )

    def _port_hint(self, node: NodeType, name: str) -> str:
        if node.name == "Parallel" and name in V3_PARALLEL_PORTS:
            return f" in version 4; did you mean {quote(V3_PARALLEL_PORTS[name])}?"
        if node.built_in and node.name in self._types:
            return f"; it is built into version {self._version}, so register yours under another name"
        if hint := self._findings.hint(name, [*node.ports, "name"]) or self._findings.hint(name, HOOKS, 0.8):
            return hint
        if node.ports:
            return f"; its ports are {listing(node.ports)}"
        return "; a leaf's ports are its parameters after the first, the subject" if node.origin else ""

    def _port_value(self, use: Use, port: Port, text: str) -> Any:
        key = Key(port.name) if text == "=" else self._key(text, port.name)
        if port.form == "entry" and text.strip():
            return key or Key(text.strip())
        if key:
            self._check_entry_type(key, port, use.place)
            return key
        if port.form == "script":
            if use.type.name == "Script" and not text.strip():  # as an editor saves a new node
                self._findings.note(use.place, "this Script is empty, so it only succeeds")
            else:
                _check_script(text)
            return text
        if use.type.name == "SetBlackboard" and port.name == "output_key" and not text.strip():
            self._findings.note(use.place, "this SetBlackboard has no output_key, so it only succeeds")
        if not text.strip() and (
            port.direction != "input" or port.form == "entry" or not port.type.takes_blank
        ):
            return UNSET  # how editors save a port that was left blank
        if port.direction != "input":
            raise ValueError(f'the node writes to this port, so it needs an entry, such as "{{{port.name}}}"')
        value = port.type.parse(text)
        pattern = {int: INTEGER, float: REAL}.get(type(value)) if port.type.holds in (int, float) else None
        if pattern and not re.fullmatch(rf"\s*(?:{pattern.pattern})(?:\.0*)?\s*", text):
            self._findings.note(
                use.place, f"port {port.name}={quote(text)} of {use.type.name} is read as {value}"
            )
        return value

    def _check_entry_type(self, key: Key, port: Port, place: Place) -> None:
        if port.type.holds is None or port.type.takes_text:
            return
        first, where = self._entry_types.setdefault(key.name, (port.type, place))
        if not _compatible(first.holds, port.type.holds):
            raise ValueError(f"the entry is {port.type.name} here, but {first.name} on line {where.line}")

    def _read_subtree(self, use: Use, element: Element, written: dict[str, str]) -> None:
        use.subtree = element.attributes.get("ID")
        if not use.subtree:
            self._findings.problem(
                use.place, '<SubTree> needs the ID of a tree, as in <SubTree ID="Patrol"/>'
            )
            return
        self.subtrees.append(use)
        if use.subtree not in self._project.trees:
            hint = (
                self._findings.hint(use.subtree, self._project.trees) or "; define it or <include> its file"
            )
            self._findings.problem(use.place, f"missing subtree {quote(use.subtree)}{hint}")
        if use.name and (first := self._subtree_names.setdefault(use.name, use.place)) is not use.place:
            self._findings.problem(
                use.place, f"the SubTree on line {first.line} is also named {quote(use.name)}"
            )
        aliases_only = self._version == 3 and use.type.name == "SubTree"
        for name, text in written.items():
            if use.shares_blackboard:
                note_ignored(self._findings, element, name, ())
            if not aliases_only:
                use.ports[name] = self._key(text, name) or text
            elif text.strip():
                use.ports[name] = self._key(text, name) or Key(name if text == "=" else text.strip())
        model = self._project.models.get(use.subtree)
        if model and model.kind == "SubTree" and self._version == 4 and not use.autoremap:
            for name in [name for name in model.ports if name not in written and name[:1].isalpha()]:
                if default := model.ports[name].attributes.get("default"):
                    use.ports[name] = as_key(default, name) or default
                else:
                    near = self._findings.hint(name, [other for other in written if other not in model.ports])
                    fix = near.replace("did you mean", "is it misspelt as") or f'; add {name}="..."'
                    self._findings.problem(
                        use.place, f"subtree {quote(use.subtree)} needs the port {quote(name)}{fix}"
                    )


def _check_script(text: str) -> None:
    if not parse_script(text).parts:
        raise ValueError("the script is empty")


def _compatible(one: Any, other: Any) -> bool:
    if any(getattr(kind, "_is_protocol", False) for kind in (one, other)):
        return True
    numeric = issubclass(one, int | float) and issubclass(other, int | float)
    return numeric or issubclass(one, other) or issubclass(other, one)
