"""The values of ports: how text in a file, or an entry, becomes what an annotation asks for."""

import collections
import collections.abc
import contextlib
import enum
import inspect
import json
import numbers
import pathlib
import re
import types
import typing
from collections.abc import Callable
from functools import partial
from typing import Any, Final

import attrs

from .annotations import without_aliases
from .errors import did_you_mean, listing, quote


class _Unset(enum.Enum):
    UNSET = "unset"


UNSET: Final = _Unset.UNSET

INTEGER = re.compile(r"-?[0-9]+")
REAL = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:inf(?:inity)?|nan)\b)")
_BOOLEANS = {"0": False, "false": False, "False": False, "FALSE": False}
_BOOLEANS |= {"1": True, "true": True, "True": True, "TRUE": True}
_COLLECTIONS: dict[object, Callable[[Any], Any]] = {
    **{kind: kind for kind in (list, tuple, set, frozenset, collections.deque)},
    **dict.fromkeys((collections.abc.Sequence, collections.abc.Iterable, collections.abc.Collection), list),
}


@attrs.frozen
class Key:
    """A port's value written as `{name}`."""

    name: str


def _same(value: Any) -> Any:
    return value


@attrs.frozen
class PortType:
    """`parse` takes text and `adapt` any other value. Both raise ValueError, and must pickle."""

    name: str  # as Groot2 shows it
    parse: Callable[[str], Any]
    adapt: Callable[[Any], Any] = _same
    holds: type | None = None  # the class of the values, where there is just one
    bounded: bool = False  # not every value of that class will do
    is_list: bool = False

    def __reduce_ex__(self, protocol: typing.SupportsIndex) -> Any:
        return "ANY" if self is ANY else super().__reduce_ex__(protocol)

    def convert(self, value: object) -> Any:
        return self.parse(value) if isinstance(value, str) else self.adapt(value)

    @property
    def takes_text(self) -> bool:
        return self.holds is str or self is ANY

    @property
    def takes_blank(self) -> bool:
        return self.is_list or self.takes_text


def as_key(text: str, port: str) -> Key | None:
    """The entry that `text` names, or None for a literal."""
    text = text.strip()
    if len(text) < 3 or text[0] != "{" or text[-1] != "}":
        return None
    return Key(port if text == "{=}" else text[1:-1])


def to_text(value: object) -> str:
    """A number as BehaviorTree.CPP prints it."""
    return f"{value:f}" if isinstance(value, float) else str(int(value) if isinstance(value, bool) else value)


def number_or_text(text: str) -> int | float | str:
    if INTEGER.fullmatch(text) and len(text) < 20:
        return int(text)
    return float(text) if REAL.fullmatch(text) and text[-1].isdigit() else text


def _parse_bool(text: str) -> bool:
    if text.strip() not in _BOOLEANS:
        raise ValueError(f"expected true or false, got {quote(text)}")
    return _BOOLEANS[text.strip()]


def _parse_int(text: str) -> int:
    if not (digits := INTEGER.match(text.strip())):
        raise ValueError(f"expected a whole number, got {quote(text)}")
    return int(digits[0])


def _parse_float(text: str) -> float:
    if not (digits := REAL.match(text.strip())):
        raise ValueError(f"expected a number, got {quote(text)}")
    return float(digits[0])


def _adapt_float(value: Any) -> Any:
    if type(value) is not float and not isinstance(value, numbers.Real):
        raise ValueError(f"expected a number, got {quote(value)}")
    return float(value)


def _adapt_int(value: Any) -> int:
    if not isinstance(value, int) and not _adapt_float(value).is_integer():
        raise ValueError(f"expected a whole number, got {quote(value)}")
    return int(value)


ANY = PortType("", str)
BOOL = PortType("bool", _parse_bool, bool, bool)
INT = PortType("int", _parse_int, _adapt_int, int)
FLOAT = PortType("double", _parse_float, _adapt_float, float)
TEXT = PortType("std::string", str, to_text, str)
_SCALARS: dict[object, PortType] = {bool: BOOL, int: INT, float: FLOAT, str: TEXT}


def whole_number(name: str, least: int, most: int) -> PortType:
    parse, adapt = (partial(_within, least, most, read) for read in (_parse_int, _adapt_int))
    return PortType(name, parse, adapt, int, bounded=True)


def _within(least: int, most: int, read: Callable[[Any], int], value: Any) -> int:
    if not least <= (number := read(value)) <= most:
        raise ValueError(f"expected a number from {least} to {most}, got {quote(number)}")
    return number


def one_of(name: str, choices: dict[str, Any], adapt: Callable[[Any], Any] = _same) -> PortType:
    return PortType(name, partial(_parse_choice, choices), adapt)


def _parse_choice(choices: dict[str, Any], text: str) -> Any:
    if text.strip() not in choices:
        hint = did_you_mean(text, choices)
        raise ValueError(f"expected one of {listing(choices)}, got {quote(text)}{hint}")
    return choices[text.strip()]


def port_type(annotation: Any) -> PortType:
    """How a port with this annotation reads its value."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        inner = port_type(arguments[0])
        parse = next(filter(callable, arguments[1:]), None)
        return attrs.evolve(inner, parse=_guarded(parse), holds=None, is_list=False) if parse else inner
    if origin in (typing.Union, types.UnionType):
        return _union([port_type(member) for member in arguments if is_data(member)])
    if origin is typing.Literal:
        return one_of(TEXT.name, {str(choice): choice for choice in arguments})
    if (origin or annotation) in _COLLECTIONS:
        return _collection(origin or annotation, arguments)
    if hasattr(annotation, "__supertype__"):  # a NewType
        return port_type(annotation.__supertype__)
    kind = origin or annotation
    if kind in (Any, object, inspect.Parameter.empty) or not isinstance(kind, type):
        return ANY
    if issubclass(kind, enum.Enum):
        by_value = {str(member.value): member for member in kind}
        return attrs.evolve(one_of(kind.__name__, {**by_value, **kind.__members__}, kind), holds=kind)
    return _SCALARS.get(kind) or PortType(kind.__name__, _guarded(partial(_parse_object, kind)), holds=kind)


def is_data(annotation: Any) -> bool:
    """False for the members of a union that text can never be: None and functions."""
    return annotation is not type(None) and (typing.get_origin(annotation) or annotation) is not Callable


def _union(members: list[PortType]) -> PortType:
    if len(members) < 2:
        return members[0] if members else ANY
    if {member.holds for member in members} == {int, float}:
        return FLOAT
    return PortType("", partial(_parse_union, members))


def _parse_union(members: list[PortType], text: str) -> Any:
    for member in sorted(members, key=lambda member: member.takes_text):  # text fits anything
        # Ignoring trailing text, as a lone number type does, would let that member take too much.
        pattern = {INT: INTEGER, FLOAT: REAL}.get(member)
        if pattern is None or pattern.fullmatch(text.strip()):
            with contextlib.suppress(ValueError):
                return member.parse(text)
    raise ValueError(f"expected {' or '.join(member.name for member in members)}, got {quote(text)}")


def _collection(kind: Any, arguments: tuple[Any, ...]) -> PortType:
    fixed = kind is tuple and bool(arguments) and arguments[-1] is not ...
    item_types = [port_type(argument) for argument in (arguments if fixed else arguments[:1])] or [ANY]
    parse = _guarded(partial(_parse_items, kind, item_types, fixed))
    return PortType(f"std::vector<{item_types[0].name or TEXT.name}>", parse, is_list=not fixed)


def _parse_items(kind: Any, item_types: list[PortType], fixed: bool, text: str) -> Any:
    items = _json(text) if text.startswith("json:") else _split(text)
    if not isinstance(items, list) or (fixed and len(items) != len(item_types)):
        raise ValueError(f"expected {len(item_types) if fixed else 'a list of'} items, got {quote(text)}")
    return _COLLECTIONS[kind](item_types[i if fixed else 0].convert(item) for i, item in enumerate(items))


def _parse_object(kind: type, text: str) -> Any:
    if issubclass(kind, pathlib.PurePath):
        return kind(text)
    if text.startswith("json:"):
        data = _json(text)
        if isinstance(data, kind):
            return data
        return kind(**data) if isinstance(data, dict) else kind(*data)
    if not (attrs.has(kind) or hasattr(kind, "__dataclass_fields__") or hasattr(kind, "_fields")):
        raise ValueError(
            f"cannot make a {kind.__name__} from the text {quote(text)}; pass an entry as {{key}}, "
            f"or give the port a converter with Annotated[{kind.__name__}, function]"
        )
    hints = typing.get_type_hints(kind, include_extras=True)
    fields, items = list(inspect.signature(kind).parameters), _split(text)
    if len(items) > len(fields):
        raise ValueError(f"expected {';'.join(fields)}, got {quote(text)}")
    field_types = {field: port_type(without_aliases(hints.get(field, Any))) for field in fields}
    return kind(**{f: field_types[f].parse(item) for f, item in zip(fields, items, strict=False)})


def _split(text: str) -> list[str]:
    return text.removesuffix(";").split(";") if text.strip() else []


def _json(text: str) -> Any:
    return json.loads(text.removeprefix("json:"), strict=False)  # a string may run over several lines


def _guarded(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    return partial(_blame_the_file, parse)


def _blame_the_file(parse: Callable[[str], Any], text: str) -> Any:
    """However a user's converter or constructor rejects the text, the fault is the file's."""
    try:
        return parse(text)
    except ValueError:
        raise
    except Exception as error:
        raise ValueError(f"cannot convert {quote(text)}: {error}") from error
