"""Reads and rebuilds generators, plain and asynchronous, at each stage of their life."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from gc import get_referents
from types import AsyncGeneratorType, CodeType, FunctionType, GeneratorType
from typing import Any, NamedTuple

from .definitions import FIRST_ITERATOR, GENERATOR_EXPRESSION
from .errors import Unresumable, refusal
from .points import GENERATORS
from .reading import Reading, read_frame, variables_of
from .referents import SEQUENCES_WITHOUT_ITERATOR
from .standins import Remaining


class Call(NamedTuple):
    """What gives a generator that has not been started."""

    function: FunctionType
    positional: Sequence[object]
    keywords: Mapping[str, object]


def read_generator(generator: Any) -> Call | Reading | None:
    """None if it has ended. An asynchronous one may be at an await as well as at a yield."""
    if type(generator) is GeneratorType:
        code, frame, runs, awaited = generator.gi_code, generator.gi_frame, generator.gi_running, None
    else:
        code, frame, awaited = generator.ag_code, generator.ag_frame, generator.ag_await
        runs = generator.ag_running and awaited is None
    if frame is None:
        return None
    if runs:
        raise refusal(code, "is running")
    if frame.f_lasti < _start_of(code):
        return _call_of(generator, code, variables_of(frame))
    reading = read_frame(generator, code, frame, awaited)
    reading[2].pop(FIRST_ITERATOR, None)  # its loop holds all that is still needed of it
    return reading


@functools.cache
def _start_of(code: CodeType) -> int:
    """The offset of the first instruction that runs after the generator has been made."""
    instructions = dis.get_instructions(code)
    next(each for each in instructions if each.opname == "RETURN_GENERATOR")
    return next(each.offset for each in instructions if each.opname == "RESUME")


@functools.cache
def _calls_iter_at_once(code: CodeType) -> bool:
    """From Python 3.15 a generator expression is given the iterable, and asks for the iterator itself."""
    start = _start_of(code)
    return any(each.opname == "GET_ITER" and each.offset < start for each in dis.get_instructions(code))


def _call_of(generator: object, code: CodeType, variables: dict[str, Any]) -> Call:
    """Arguments go by name where they can, so that a later version of the function may have more."""
    seen = get_referents(generator)
    function = next((each for each in seen if type(each) is FunctionType and each.__code__ is code), None)
    if function is None:
        raise refusal(code, "was given other code after it was called")
    if code.co_name == GENERATOR_EXPRESSION:
        first = seen[-1] if _calls_iter_at_once(code) else variables[FIRST_ITERATOR]
        return Call(function, [iter(first) if type(first) in SEQUENCES_WITHOUT_ITERATOR else first], {})
    return Call(function, *arguments_in(code, variables))


def arguments_in(code: CodeType, variables: Mapping[str, Any]) -> tuple[list[object], dict[str, object]]:
    """The arguments of a call that would give the function's parameters the values that they now have."""
    names, starred, double_starred = inspect.getargs(code)
    extra = variables[starred] if starred else ()
    count = code.co_argcount if extra else code.co_posonlyargcount
    keywords = {name: variables[name] for name in names[count:]}
    keywords |= variables[double_starred] if double_starred else {}
    return [*(variables[name] for name in names[:count]), *extra], keywords


def call_again(call: Call) -> object:
    """Calling a generator function runs none of its code."""
    function, positional, keywords = call
    if type(function) is not FunctionType or not function.__code__.co_flags & GENERATORS:
        raise Unresumable(f"{getattr(function, '__qualname__', 'its function')} is no longer a generator")
    code = function.__code__
    if code.co_name == GENERATOR_EXPRESSION:
        # The interpreter takes it on trust that this is an iterator.
        if keywords or len(positional) != 1 or not _is_iterator_for(code, positional[0]):
            raise refusal(code, "does not fit what was saved: it has no iterator")
        positional = [Remaining(positional[0])] if _calls_iter_at_once(code) else positional
    try:
        return function(*positional, **keywords)
    except TypeError as error:
        raise refusal(code, f"no longer takes the arguments that it was called with: {error}") from None


def _is_iterator_for(code: CodeType, value: object) -> bool:
    methods = ("__next__", "__anext__") if code.co_flags & inspect.CO_ASYNC_GENERATOR else ("__next__",)
    return all(hasattr(type(value), name) for name in methods)


def prime(twin: Any) -> None:
    """Take a twin to the yield that its original was at."""
    with contextlib.suppress(StopIteration):
        (twin if type(twin) is GeneratorType else twin.asend(None)).send(None)


def ended_generator(is_async: bool) -> object:
    def plain() -> Generator[None]:
        yield from ()

    async def asynchronous() -> AsyncGenerator[None]:
        return
        yield

    generator: Any = asynchronous() if is_async else plain()
    with contextlib.suppress(StopAsyncIteration):
        prime(generator)
    return generator


GENERATOR_TYPES = (GeneratorType, AsyncGeneratorType)
