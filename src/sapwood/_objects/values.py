"""The standard library's kinds that are made of numbers and text."""

import array
import base64
import datetime
import decimal
import fractions
import pathlib
import random
import re
import struct
import sys
import uuid
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from types import EllipsisType
from typing import Any

from .errors import expect, refusal, require
from .kind import Kind, Parts

MAX_PATTERN = 10_000  # characters

_PATTERN_FLAGS = int(
    re.ASCII | re.DOTALL | re.IGNORECASE | re.LOCALE | re.MULTILINE | re.UNICODE | re.VERBOSE
)
_TWISTER: Any = random.Random.__base__
_TWISTER_STATE = struct.Struct("<625I")
_PATHS = {"native": pathlib.Path, "posix": pathlib.PurePosixPath, "windows": pathlib.PureWindowsPath}


def to_base64(data: Any) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: Any) -> bytes:
    return base64.b64decode(expect(text, str), validate=True)


def _checked(make: Callable[..., Any], *types: type) -> Callable[..., Any]:
    return lambda *arguments: make(*[expect(*pair) for pair in zip(arguments, types, strict=True)])


def _record(name: str, base: Any, fields: str) -> Kind:
    """A kind that is made from some of its attributes, which are all ints."""
    read, count = attrgetter(*fields.split()), len(fields.split())

    def make(cls: type, *numbers: Any) -> Any:
        require(len(numbers) == count, f"a {name} has the wrong number of parts")
        return base.__new__(cls, *[expect(number, int) for number in numbers])

    is_base = base.__module__ == "datetime"  # a subclass of Fraction is an ordinary class with slots
    return Kind(
        name, (base,), lambda obj: (read(obj), ()), make if is_base else partial(make, base), is_base=is_base
    )


def _clock(name: str, base: Any, fields: str) -> Kind:
    read = attrgetter("tzinfo", "fold", *fields.split())

    def make(cls: type, zone: Any, fold: Any, *numbers: Any) -> Any:
        return base.__new__(
            cls, *[expect(each, int) for each in numbers], tzinfo=zone, fold=expect(fold, int)
        )

    return Kind(name, (base,), lambda obj: (read(obj), ()), make, is_base=True)


def _scalar_subclass(base: Any, plain: Callable[[Any], Any]) -> Kind:
    return Kind(
        base.__name__,
        (base,),
        lambda obj: ((plain(obj),), ()),
        lambda cls, value: base.__new__(cls, expect(value, base)),
        is_base=True,
    )


def _make_bytearray(cls: Any, text: Any) -> Any:
    obj = bytearray.__new__(cls)
    bytearray.__init__(obj, from_base64(text))
    return obj


def _split_array(items: Any) -> Parts:
    # As numbers, since the size of an item depends on the platform. "u" and "w" differ only in name.
    return ("u", items.tounicode()) if items.typecode in "uw" else (items.typecode, *items), ()


def _make_array(code: Any, *items: Any) -> Any:
    if expect(code, str) == "u":
        (text,) = items
        return array.array("w" if sys.version_info >= (3, 13) else "u", expect(text, str))
    return array.array(code, [expect(item, int, float) for item in items])


def _make_timezone(offset: Any, *name: Any) -> datetime.timezone:
    return datetime.timezone(expect(offset, datetime.timedelta), *name)


def _split_path(path: pathlib.PurePath) -> Parts:
    flavour = next(name for name, cls in _PATHS.items() if isinstance(path, cls))
    return (flavour, path.as_posix()), ()  # every system reads forward slashes


def _split_pattern(pattern: re.Pattern[Any]) -> Parts:
    if len(pattern.pattern) > MAX_PATTERN:
        raise refusal(re.Pattern, f"this one is over {MAX_PATTERN:,} characters long")
    return (pattern.pattern, pattern.flags & _PATTERN_FLAGS), ()


def _make_pattern(text: Any, flags: Any) -> re.Pattern[Any]:
    require(len(expect(text, str, bytes)) <= MAX_PATTERN, "a regular expression is too long")
    return re.compile(text, expect(flags, int) & _PATTERN_FLAGS)


def _split_random(generator: random.Random) -> Parts:
    return (to_base64(_TWISTER_STATE.pack(*_TWISTER.getstate(generator))),), ()


def _make_random(cls: Any, text: Any) -> Any:
    generator = _TWISTER.__new__(cls)
    state = _TWISTER_STATE.unpack(from_base64(text))
    require(any(state[1:-1]), "a generator's state is all zeros")  # `gammavariate` would never return
    _TWISTER.setstate(generator, state)
    return generator


KINDS = [
    _scalar_subclass(int, int.__int__),
    _scalar_subclass(float, float.__float__),
    _scalar_subclass(complex, complex.__complex__),
    _scalar_subclass(str, str.__str__),
    Kind(
        "bytes",
        (bytes,),
        lambda data: ((to_base64(data),), ()),
        lambda cls, text: bytes.__new__(cls, from_base64(text)),
        is_base=True,
    ),
    Kind("bytearray", (bytearray,), lambda data: ((to_base64(data),), ()), _make_bytearray, is_base=True),
    Kind("array", (array.array,), _split_array, _make_array),
    Kind("ellipsis", (EllipsisType,), lambda _: ((), ()), lambda: ...),
    Kind("slice", (slice,), lambda s: ((s.start, s.stop, s.step), ()), slice, frees_recursively=True),
    _record("range", range, "start stop step"),
    _record("fraction", fractions.Fraction, "numerator denominator"),
    _record("date", datetime.date, "year month day"),
    _record("timedelta", datetime.timedelta, "days seconds microseconds"),
    _clock("time", datetime.time, "hour minute second microsecond"),
    _clock("datetime", datetime.datetime, "year month day hour minute second microsecond"),
    Kind("timezone", (datetime.timezone,), lambda zone: (zone.__getinitargs__(), ()), _make_timezone),
    Kind(
        "decimal",
        (decimal.Decimal,),
        lambda number: ((decimal.Decimal.__str__(number),), ()),
        lambda cls, text: decimal.Decimal.__new__(cls, expect(text, str)),
        is_base=True,
    ),
    Kind("uuid", (uuid.UUID,), lambda value: ((value.hex,), ()), _checked(uuid.UUID, str)),
    Kind(
        "path",
        (pathlib.PosixPath, pathlib.WindowsPath, pathlib.PurePosixPath, pathlib.PureWindowsPath),
        _split_path,
        _checked(lambda flavour, text: _PATHS[flavour](text), str, str),
    ),
    Kind("pattern", (re.Pattern,), _split_pattern, _make_pattern),
    Kind("random", (_TWISTER,), _split_random, _make_random, is_base=True),
]
