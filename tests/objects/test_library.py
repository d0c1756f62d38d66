"""Values, functions, modules and loggers of libraries that are not listed."""

import builtins
import collections
import datetime as dt
import heapq
import http
import ipaddress
import json
import logging
import math
import operator
import os
import pathlib
import re
import sys
import time
import types
import zoneinfo
from decimal import Decimal

import numpy as np
import pydantic
import pytest

from sapwood._objects import Damaged, Unreadable, Unsavable

from . import game
from .support import copied, decode, encode, entry


def parsed(kind, text):
    return pydantic.TypeAdapter(kind).validate_python(text)


@pytest.mark.parametrize(
    "value",
    [
        dt.datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")),
        *(parsed(dt.datetime, f"2027-01-01T10:00:00{zone}") for zone in ("Z", "-03:30")),
        *(pydantic.HttpUrl("https://a.example/b?c=d e"), pydantic.PostgresDsn("postgres://u:p@a:1,b:2/db")),
        *(pydantic.SecretStr("a"), pydantic.SecretBytes(b"a"), pydantic.Secret([1]), pydantic.ByteSize(5)),
        pydantic.NameEmail("A", "a@a.example"),
        *(ipaddress.ip_address("fe80::1%2"), ipaddress.ip_network("10.0.0.0/8")),
        ipaddress.ip_interface("10.0.0.1/8"),
        *(http.HTTPStatus.OK, re.I | re.M, game.Deadline(2027, 1, 2, 3), game.Price("1.50")),
        *(collections.ChainMap({1: 2}, {3: 4}), collections.UserDict(a=1)),
        types.MappingProxyType({game.Point(1): 2}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back(value):
    copy = copied(value)
    assert (type(copy), repr(copy), copy) == (type(value), repr(value), value)


def test_a_time_zone_of_the_games_own():
    assert copied(dt.time(1, tzinfo=game.Offset(2))).isoformat() == "01:00:00+02:00"


@pytest.mark.parametrize("key", ["Mars/Olympus", "../../../etc/passwd"])
def test_a_time_zone_that_this_system_lacks(key):
    with pytest.raises(Unreadable, match="ZoneInfo"):
        decode([[0], [entry(0, "library-value", ["zoneinfo:ZoneInfo", key])]])


def test_a_mapping_proxy_stays_attached():
    stock = {}
    stock["view"] = types.MappingProxyType(stock)
    stock, view = copied([stock, stock["view"]])
    stock["ore"] = 1
    assert (view["ore"], view["view"] is view) == (1, True)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="it is new in Python 3.15")
def test_a_frozen_dict():
    table = builtins.frozendict({game.Point(1): (2,), "b": 3})
    next(loop := iter(table.items()))
    copy, loop, keys, keyed = copied([table, loop, table.keys(), {table: 1}])
    assert (copy, list(loop), list(keys), keyed[table]) == (table, [("b", 3)], list(table), 1)


def test_a_path_is_written_with_forward_slashes():
    _, (group,) = encode(pathlib.PureWindowsPath(r"maps\town.map"))
    assert group["arguments"]["items"] == ["windows", "maps/town.map"]
    group["arguments"]["items"][0] = "native"
    assert decode([[0], [group]]).parts == ("maps", "town.map")


def test_titles_and_alignment_of_a_dtype():
    dtype = np.dtype([(("Hit points", "hp"), "u1"), ("x", "f8")], align=True)
    copy = copied(np.ones(2, dtype))
    assert (copy.dtype, copy.dtype.isalignedstruct, list(copy["Hit points"])) == (dtype, True, [1, 1])
    with pytest.raises(Unsavable, match="metadata"):
        encode(np.dtype("f8", metadata={"unit": "m"}))


@pytest.mark.parametrize(
    "named",
    [
        *(math.sqrt, operator.add, heapq.heappush, time.monotonic, json.dumps, print, range, Decimal),
        *(
            np.hypot,
            np.abs,
            np.float32,
            str.lower,
            dict.get,
            dt.datetime,
            dt.date.isoformat,
            math,
            json,
            game,
        ),
        *(logging.getLogger("game.orcs"), logging.getLogger()),
    ],
)
def test_what_has_a_name_is_the_same_object(named):
    assert copied(named) is named


def test_methods_of_classes_and_loggers():
    methods = [dt.datetime.now, dict.fromkeys, logging.getLogger("game").info]
    assert copied(methods) == methods


@pytest.mark.parametrize(
    "refused",
    [os, operator, os.getcwd, getattr, np.load, str.format, logging.root.addHandler, logging.Logger("loose")],
)
def test_what_could_do_harm_is_not_saved(refused):
    with pytest.raises(Unsavable):
        encode(refused)


@pytest.mark.parametrize(
    "table",
    [
        *([entry(0, "module", [name])] for name in ("this", "os", "json.tool", "tests.objects")),
        *(
            [entry(0, "library-name", [name])]
            for name in ("this:s", "builtins:eval", "operator:attrgetter", "numpy:load", "math:__loader__")
        ),
        [entry(0, "library-value", ["this:s"])],
        [entry(0, "object", **{"class": "decimal:Decimal"})],
        [entry(0, "method", [[1], "addHandler"]), entry(1, "logger", ["game"])],
        [entry(0, "unbound-method", [[1], "format"]), entry(1, "name", ["builtins:str"])],
        [entry(0, "attribute-getter", ["a.__globals__"])],
    ],
    ids=lambda table: str(table[0]["arguments"]["items"]),
)
def test_what_could_do_harm_is_not_loaded(table):
    with pytest.raises((Unreadable, Damaged)):
        decode([[0], table])
    assert "this" not in sys.modules


def test_getters():
    orc = game.Plain(name="a", at=game.Pair(1, dt.date(2027, 1, 2)), _rank=3)
    for getter, subject in [
        (operator.itemgetter(1), "ab"),
        (operator.itemgetter("a", (1, 2)), {"a": 1, (1, 2): 2}),
        (operator.attrgetter("name"), orc),
        (operator.attrgetter("at.right.year", "_rank", "greet"), orc),
        (operator.methodcaller("greet"), orc),
        (operator.methodcaller("split", "-", maxsplit=1), "a-b-c"),
    ]:
        assert copied(copied(getter))(subject) == getter(subject)


@pytest.mark.parametrize(
    ("getter", "subject"),
    [
        (operator.methodcaller("exists"), pathlib.Path("a")),
        (operator.attrgetter("format"), "{}"),
        (operator.attrgetter("codecs"), json),
        (operator.attrgetter("gi_frame.f_globals"), (each for each in "a")),
        (operator.attrgetter("root.manager.getLogger"), logging.getLogger("game")),
    ],
)
def test_a_getter_reaches_no_more_than_a_file_may_name(getter, subject):
    with pytest.raises(TypeError, match="may not read"):
        copied(getter)(subject)


def test_an_adapter(caplog):
    adapter = copied(logging.LoggerAdapter(logging.getLogger("game"), {"orc": 7}))
    adapter.warning("hurt")
    assert [(record.name, record.orc) for record in caplog.records] == [("game", 7)]


def test_loggers_of_structlog():
    structlog = pytest.importorskip("structlog")
    with structlog.testing.capture_logs() as entries:
        lazy = structlog.get_logger("game", orc=1)
        for logger in copied([lazy, lazy.bind(at=[2])]):
            logger.info("hurt")
    assert [(each["orc"], each.get("at")) for each in entries] == [(1, None), (1, [2])]
