"""The links of a chain of awaits. A coroutine owns its frame, and so does an asynchronous generator."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from gc import get_referents
from types import AsyncGeneratorType, CodeType, GeneratorType
from typing import Any

from .twins import twins_by_code


async def _probe() -> AsyncGenerator[None]:
    yield


def _step_types() -> list[type]:
    steps: Any = _probe().asend(None), _probe().aclose(), anext(_probe(), None)
    for step in steps:
        step.close()
    return [*map(type, steps)]


_SEND, _THROW, _ANEXT = _step_types()


def owner_of(link: Any) -> Any:
    """The generator whose `asend` or `athrow` this is, or else the link itself.

    That of `aclose` is of the type of `athrow`'s, but holds no error, and cannot be taken up again.
    """
    if type(link) is _SEND or (type(link) is _THROW and len(get_referents(link)) > 1):
        return get_referents(link)[0]
    return link


def code_of(owner: Any) -> CodeType:
    kind = type(owner)
    code: CodeType = (
        owner.ag_code
        if kind is AsyncGeneratorType
        else owner.gi_code
        if kind is GeneratorType
        else owner.cr_code
    )
    return code


def original_code_of(owner: Any) -> CodeType:
    """For a twin, that of the function which it continues."""
    twin = twins_by_code.get(id(code := code_of(owner)))
    return code if twin is None else twin.outline.code


def frame_of(owner: Any) -> Any:
    kind = type(owner)
    return (
        owner.ag_frame
        if kind is AsyncGeneratorType
        else owner.gi_frame
        if kind is GeneratorType
        else owner.cr_frame
    )


def is_anext(link: object) -> bool:
    """Whether it is what `anext(iterator, default)` gave."""
    return type(link) is _ANEXT


def default_of(link: object) -> object:
    return get_referents(link)[-1]


def awaited_by(owner: Any) -> Any:
    if is_anext(owner):
        return get_referents(owner)[-2]
    return owner.ag_await if type(owner) is AsyncGeneratorType else owner.cr_await
