"""The classes of a made-up game."""

import dataclasses
import datetime
import decimal
import enum
import functools
import random
from collections import deque
from subprocess import Popen as Popen  # imported here, and so not defined here
from typing import Generic, NamedTuple, TypeVar

import attrs

from sapwood import watched

T = TypeVar("T")


class Plain:
    def __init__(self, **fields):
        vars(self).update(fields)

    def greet(self):
        return f"I am {self.name}"

    def _secret(self):
        return 7

    @staticmethod
    def helper():
        return 1

    @classmethod
    def create(cls):
        return cls()

    class Inner:
        pass


class Child(Plain):
    def greet(self):
        return "hello"


class Slotted:
    __slots__ = ("__hidden", "a", "b")

    def hide(self, value):
        self.__hidden = value

    def reveal(self):
        return self.__hidden


class SlotsAndDict(Slotted):
    pass


class Untouchable:
    def __init__(self):
        raise AssertionError

    def __setattr__(self, name, value):
        raise AssertionError

    def __getattr__(self, name):
        raise AssertionError


@attrs.define(eq=False)
class Orc:
    name: str
    hp: int = watched(10)
    target: object = None


@dataclasses.dataclass(eq=False)
class Troll:
    hp: int = watched(10)


class Imp:
    hp = watched(3)


@attrs.frozen(cache_hash=True)
class Tag:
    text: object


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: object
    y: object = 0


class Named(Plain):
    def __hash__(self):
        return hash(self.name)

    def __eq__(self, other):
        return isinstance(other, Named) and self.name == other.name


class Stateful(Named):
    def __getstate__(self):
        return [self.name, self.held]

    def __setstate__(self, state):
        self.name, self.held = state
        self.size_seen = len(self.held)


class Forgetful(Plain):
    def __getstate__(self):
        return {name: value for name, value in vars(self).items() if name != "cache"}


class Faulty(Plain):
    def __getstate__(self):
        return 1 / self.divisor

    def __setstate__(self, state):
        raise KeyError("no")


class Box(Generic[T]):
    pass


class Pair(NamedTuple):
    left: object
    right: object = None


class Colour(enum.Enum):
    RED = 1
    GREEN = 2


class Rights(enum.IntFlag):
    READ = 1
    WRITE = 2


class Bag(list):
    def extend(self, items):
        raise AssertionError

    append = extend


class Ledger(dict):
    def __setitem__(self, key, value):
        raise AssertionError


class Queue(deque):
    pass


class Gold(int):
    pass


class Word(str):
    pass


class Dice(random.Random):
    pass


class Defeat(OSError):
    def __init__(self, who, *, where):
        super().__init__(f"{who} fell")
        self.where = where


class Mapper(map):
    pass


def double(number):
    return 2 * number


@functools.cache
def cached():
    return 1


class Countdown:
    def __iter__(self):
        self.left = 3
        return self

    def __next__(self):
        if not self.left:
            raise StopIteration
        self.left -= 1
        return self.left


class Deadline(datetime.datetime):
    pass


class Price(decimal.Decimal):
    pass


class Offset(datetime.tzinfo):
    def __init__(self, hours):
        self.hours = hours

    def utcoffset(self, _):
        return datetime.timedelta(hours=self.hours)
