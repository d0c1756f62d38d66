"""Exceptions that do not behave as a library expects."""

import asyncio
import dataclasses

import trio


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    code: int = 0


class Falsy(Exception):
    def __bool__(self):
        return False


class Unhashable(Exception):
    __hash__ = None


class Unprintable(Exception):
    def __str__(self):
        raise ValueError("no text")

    __repr__ = __str__


class Incomparable(Exception):
    __hash__ = Exception.__hash__

    def __eq__(self, other):
        raise ValueError("no comparison")


class Abort(BaseException):
    pass


def trio_cancellation():
    """Only trio can make one, and it does so here without an event loop."""
    return trio.Cancelled._create(source="explicit")


MAKERS = {
    "plain": KeyError,
    "frozen": Frozen,
    "falsy": Falsy,
    "unhashable": Unhashable,
    "unprintable": Unprintable,
    "incomparable": Incomparable,
    "StopIteration": StopIteration,
    "GeneratorExit": GeneratorExit,
    "BaseException": Abort,
    "trio's cancellation": trio_cancellation,
    "asyncio's cancellation": asyncio.CancelledError,
}


def within(error):
    """The error, and all that it holds as a member, a cause or a context."""
    found, stack = {}, [error]
    while stack:
        error = stack.pop()
        if error is not None and id(error) not in found:
            found[id(error)] = error
            stack += [error.__cause__, error.__context__, *getattr(error, "exceptions", ())]
    return list(found.values())
