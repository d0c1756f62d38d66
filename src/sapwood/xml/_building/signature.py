"""Reads ports, and a node class's children, off a Python signature."""

import functools
import inspect
import sys
import types
import typing
from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import Any

import attrs

from ... import Node
from .._model.annotations import annotations_of, signature_of, without_aliases
from .._model.ports import InOut, Input, Output, Port
from .._model.values import UNSET, as_key, is_data, port_type

_DIRECTIONS: dict[Any, Any] = {Input: "input", Output: "output", InOut: "inout"}
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


@attrs.frozen
class Signature:
    """What each parameter of a registered callable stands for."""

    ports: dict[str, Port]  # by the name of the parameter
    any_port: bool = False  # it has **kwargs
    takes_subject: bool = False
    takes_name: bool = False
    children: tuple[Parameter, ...] = ()  # those that take one child each
    rest: Parameter | None = None  # the one that takes all other children

    @property
    def ports_by_name(self) -> dict[str, Port]:
        return {port.name: port for port in self.ports.values()}


def leaf_signature(fn: Callable[..., Any]) -> Signature:
    """The first parameter is the subject and the others are ports."""
    try:
        parameters = list(signature_of(fn).parameters.values())
    except ValueError:  # written in C, like operator.attrgetter
        return Signature({}, takes_subject=True)
    takes_subject = bool(parameters) and parameters[0].kind in (*_POSITIONAL, Parameter.VAR_POSITIONAL)
    parameters = parameters[takes_subject:]
    ports = {p.name: _port(fn, p) for p in parameters if _is_port(p)}
    return Signature(ports, any(p.kind is p.VAR_KEYWORD for p in parameters), takes_subject)


def node_signature(factory: Callable[..., Any]) -> Signature:
    """Parameters that take nodes are children, `name` is the label, and the others are ports."""
    parameters = dict(signature_of(factory).parameters)
    takes_name = parameters.pop("name", None) is not None
    ports, children, rest = {}, [], None
    for parameter in parameters.values():
        annotation = _annotation(factory, parameter)
        listed = typing.get_origin(annotation) in (tuple, list, Sequence) and _is_node(
            typing.get_args(annotation)[0]
        )
        if parameter.kind is parameter.VAR_POSITIONAL or parameter.name == "children" or listed:
            rest = parameter
        elif parameter.name == "child" or _is_node(annotation):
            children.append(parameter)
        elif _is_port(parameter):
            ports[parameter.name] = _port(factory, parameter)
    return Signature(ports, takes_name=takes_name, children=tuple(children), rest=rest)


def _is_node(annotation: Any) -> bool:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return any(map(_is_node, typing.get_args(annotation)))
    kind = typing.get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, Node)


def _is_port(parameter: Parameter) -> bool:
    hidden = parameter.name.startswith("_") and parameter.default is not parameter.empty
    return not hidden and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _port(owner: Callable[..., Any], parameter: Parameter) -> Port:
    name = parameter.name.removesuffix("_")  # `from_` is the port `from`
    if name in ("name", "ID") or not name[:1].isalpha() or parameter.kind is parameter.POSITIONAL_ONLY:
        raise TypeError(
            f"parameter {parameter.name!r} of {describe(owner)} cannot be a port: a port is passed by "
            "keyword, starts with a letter, and is not called 'name' or 'ID'; rename it"
        )
    annotation, metadata = _unannotate(_annotation(owner, parameter))
    default = parameter.default
    if default is parameter.empty or isinstance(default, type(attrs.NOTHING)):
        default = UNSET
    direction = _DIRECTIONS.get(typing.get_origin(annotation) or annotation)
    if direction:
        annotation, inner = _unannotate(next(iter(typing.get_args(annotation)), Any))
        metadata += inner
    if isinstance(default, str) and (key := as_key(default, name)):
        default = key
    elif annotation is parameter.empty and default is not UNSET and default is not None:
        annotation = type(default)
    members = (
        typing.get_args(annotation)
        if typing.get_origin(annotation) in (typing.Union, types.UnionType)
        else ()
    )
    if default is UNSET and type(None) in members:
        default = None
    takes_function = any(not is_data(member) and member is not type(None) for member in members)
    return Port(
        name,
        port_type(typing.Annotated[(annotation, *metadata)] if metadata else annotation),
        default,
        direction or "input",
        optional=parameter.default is not parameter.empty,
        description=next((item for item in metadata if isinstance(item, str)), ""),
        form="handle" if direction else "function" if takes_function else "value",
    )


def _unannotate(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    if typing.get_origin(annotation) is typing.Annotated:
        return annotation.__origin__, annotation.__metadata__
    return annotation, ()


class _Unknown:
    """Stands for a name that exists only for type checkers, also in `name.attribute[index] | None`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __getitem__(self, index: object) -> Any:
        return self

    def __or__(self, other: Any) -> Any:
        return Any | other

    __ror__ = __or__


def _annotation(owner: Any, parameter: Parameter) -> Any:
    """The parameter's annotation, evaluated. Classes imported only for type checkers count as Any."""
    while isinstance(owner, functools.partial):
        owner = owner.func
    annotation = parameter.annotation
    if isinstance(owner, type):  # an inherited field was annotated in the module of its base
        bases = (base for base in owner.__mro__ if parameter.name in annotations_of(base))
        owner = next(bases, owner)
        if owner.__module__ == Node.__module__:  # ours show a module that they were not written in
            annotation = annotations_of(owner).get(parameter.name, annotation)
    module = sys.modules.get(getattr(owner, "__module__", ""))
    known = getattr(inspect.unwrap(owner), "__globals__", None) or getattr(module, "__dict__", {})
    holder = types.SimpleNamespace(__annotations__={"port": annotation})
    unknown: dict[str, Any] = {}
    while True:
        try:
            return without_aliases(typing.get_type_hints(holder, known, unknown, include_extras=True)["port"])
        except (NameError, TypeError, AttributeError) as error:
            if not isinstance(error, NameError) or not error.name or error.name in unknown:
                raise TypeError(
                    f"cannot evaluate the annotation {parameter.annotation!r} of {parameter.name!r} in "
                    f"{describe(owner)}; import the names in it at the top of its module"
                ) from error
            unknown[error.name] = _Unknown()


def describe(owner: object) -> str:
    return getattr(owner, "__qualname__", None) or repr(owner)
