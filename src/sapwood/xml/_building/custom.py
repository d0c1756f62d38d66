"""Node types made from users' functions and node classes."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

import attrs

from ... import Action, Condition, Node
from .._model.annotations import signature_of
from .._model.blackboard import current_memory
from .._model.catalog import BUILTINS, V3_ONLY, V4_ONLY
from .._model.ports import Binding, NodeType, Port
from .._model.values import UNSET, Key
from .._reading.project import KINDS
from .._running.ticks import await_condition
from .naming import known_as, with_name
from .signature import Signature, leaf_signature, node_signature
from .site import Site

NAME = re.compile(r"[^\W\d][\w-]*")
# A program for one version of the format may have nodes of its own by the names that only the other has.
_IN_BOTH_VERSIONS = BUILTINS.keys() - V3_ONLY - V4_ONLY
RESERVED = {
    *_IN_BOTH_VERSIONS,
    *KINDS,
    "SubTreePlus",
    "root",
    "Root",
    "BehaviorTree",
    "TreeNodesModel",
    "include",
}


def is_free_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and name not in RESERVED


def leaf_type(name: str, kind: str, fn: Callable[..., Any]) -> NodeType:
    signature = leaf_signature(fn)
    return NodeType(
        name,
        kind,
        signature.ports_by_name,
        any_port=signature.any_port,
        description=_summary(fn),
        origin=fn,
        build=functools.partial(_build_leaf, kind, fn, signature),
        # A plain action may still return something to await, and would then keep its parent from reacting.
        instant=kind == "Condition" and not inspect.iscoroutinefunction(fn),
    )


def _build_leaf(kind: str, fn: Callable[..., Any], signature: Signature, site: Site) -> Node[Any]:
    call = _bind(fn, signature, site)
    if kind == "Condition" and site.ticked:
        call = _as_check(call)
    node = (Action if kind == "Action" else Condition)(call, name=site.title)
    if getattr(call, "__module__", None) != __name__:  # no closure of ours, so it pickles as it is
        return node
    return known_as(kind, node, functools.partial(_build_leaf, kind, fn, signature, site))


def _bindings(signature: Signature, site: Site) -> dict[str, Binding]:
    """By parameter. A port that is left out and has a plain default is left to Python."""
    given = site.use.ports
    bindings = {
        parameter: site.port(port.name)
        for parameter, port in signature.ports.items()
        if port.name in given or not port.optional or port.form == "handle" or isinstance(port.default, Key)
    }
    return bindings | {name: site.port(name) for name in given if name not in site.use.type.ports}


def _bind(fn: Callable[..., Any], signature: Signature, site: Site) -> Callable[[Any], Any]:
    """A function of the subject alone, with as little as possible between it and `fn`."""
    fixed, varying, others = {}, {}, {}
    for parameter, binding in _bindings(signature, site).items():
        if binding.port.form == "handle":
            fixed[parameter] = binding
        elif binding.constant:
            fixed[parameter] = binding.value
        elif binding.port.name not in site.use.type.ports:
            others[parameter] = binding
        else:
            varying[parameter] = binding
    if signature.takes_subject and not varying and not others:
        return functools.partial(fn, **fixed) if fixed else fn

    def call(subject: object) -> Any:
        memory = current_memory()
        values = {parameter: binding.read(memory) for parameter, binding in varying.items()}
        for name, binding in others.items():  # any of them may be meant as an output
            if (value := binding.find(memory)) is not UNSET:
                values[name] = value
        return fn(subject, **fixed, **values) if signature.takes_subject else fn(**fixed, **values)

    return call


def _as_check(fn: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def check(subject: object) -> Any:
        answer = fn(subject)
        return await_condition(answer) if inspect.isawaitable(answer) else answer

    return check


def tree_type(name: str, tree: Node[Any]) -> NodeType:
    return NodeType(name, "Action", origin=tree, build=functools.partial(_place_tree, tree))


def _place_tree(tree: Node[Any], site: Site) -> Node[Any]:
    return with_name(tree, site.use.name)


def factory_type(name: str, factory: Callable[..., Node[Any]]) -> NodeType:
    signature = node_signature(factory)
    ports = signature.ports_by_name
    least = sum(child.default is child.empty for child in signature.children)
    most = None if signature.rest else len(signature.children)
    rule = functools.partial(_needs_literals, ports)
    kind = "Action" if most == 0 else "Decorator" if most == 1 else "Control"
    build = functools.partial(_construct, factory, signature)
    least = max(least, 1 if signature.rest else 0)
    return NodeType(name, kind, ports, least, most, False, _summary(factory), factory, build, rule)


def _needs_literals(ports: dict[str, Port], given: dict[str, Any], children: int) -> str | None:
    for port in ports.values():
        if isinstance(given.get(port.name, port.default), Key) and port.form == "value":
            return (
                f"the port {port.name!r} is read once, when the tree is loaded, so it cannot be an "
                "entry; give it a value, or annotate the parameter with Input[...]"
            )
    return None


@attrs.frozen(eq=False)
class _EntryReader:
    """`lambda subject: binding.get()`, in a form that pickles."""

    binding: Binding
    __name__ = "<lambda>"  # as labels show it

    def __call__(self, subject: object) -> Any:
        return self.binding.get()


def _construct(factory: Callable[..., Node[Any]], signature: Signature, site: Site) -> Node[Any]:
    call = signature_of(factory).bind_partial()
    for parameter, binding in _bindings(signature, site).items():
        if binding.port.form == "handle":
            call.arguments[parameter] = binding
        elif binding.slot is None:
            call.arguments[parameter] = binding.value
        else:
            call.arguments[parameter] = _EntryReader(binding)
    call.arguments.update(zip((child.name for child in signature.children), site.children, strict=False))
    if signature.rest:
        call.arguments[signature.rest.name] = site.children[len(signature.children) :]
    if signature.takes_name and site.use.name:
        call.arguments["name"] = site.use.name
    call.apply_defaults()
    try:
        node = factory(*call.args, **call.kwargs)
    except (TypeError, ValueError) as error:
        raise site.use.place.refusal(f"{site.use.type.name}: {error}") from error
    if not isinstance(node, Node):
        raise TypeError(
            f"{site.use.type.name} was registered with node(), but gave {node!r} and not a node; "
            "register a leaf with action() or condition()"
        )
    # A child that is handed back keeps the name of its own element.
    is_named = signature.takes_name or any(node is child for child in site.children)
    return node if is_named else with_name(node, site.use.name)


def _summary(origin: object) -> str:
    while isinstance(origin, functools.partial):
        origin = origin.func
    return " ".join(inspect.cleandoc(origin.__doc__ or "").partition("\n\n")[0].split())
