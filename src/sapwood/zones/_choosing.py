"""Chooses the engine, and checks that its workers can import the program's functions."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

from .._checks import brief, function_name
from ._children import ChildProcess
from ._engines import Engine, ThisProcess
from ._ray import RayActor


def code_of(fn: Callable[..., object]) -> Callable[..., object]:
    """The function or class that a worker must import to call it. The rest of a `partial` is data."""
    if isinstance(fn, partial):
        return code_of(fn.func)
    owner = fn.__self__ if isinstance(fn, MethodType) else fn
    return owner if hasattr(owner, "__qualname__") else type(owner)  # type: ignore[return-value]


def check_importable(fn: Callable[..., object]) -> bytes:
    """Gives its pickle, which names its module."""
    try:
        return pickle.dumps(fn)
    except Exception as error:
        raise TypeError(
            f"a worker must be able to import {function_name(fn)}: "
            "define it at the top of a module, and give it what it needs with functools.partial"
        ) from error


def choose_engine(name: str, workers: int, functions: list[Any]) -> Engine:
    if name not in ("processes", "ray"):
        raise ValueError(f'engine= is "processes" or "ray"; got {brief(name)}')
    if workers == 0:
        if name == "ray":
            raise ValueError('engine="ray" needs a number of actors, such as workers=2')
        return ThisProcess
    needs_script = b"__main__" in b"".join(map(check_importable, functions))
    return ChildProcess if name == "processes" else partial(RayActor, needs_script)
