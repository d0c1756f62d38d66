"""How one kind of object is taken apart and put together."""

import enum
from collections.abc import Callable, Sequence
from typing import Any

import attrs

Parts = tuple[Sequence[Any], Sequence[Any]]  # arguments, state


@attrs.define(eq=False)  # not frozen, which would double what each `pack` pays to make these
class Extension:
    """A kind of object that the caller defines, for exact types.

    `split(obj)` gives its arguments and its state. `make(*arguments)` may get objects that are not filled
    yet. `fill(obj, *state)` runs when all objects exist, so only the state may lead back to the object.
    """

    name: str
    types: tuple[type, ...]
    split: Callable[[Any], Parts]
    make: Callable[..., Any]
    fill: Callable[..., None] | None = None


class Needs(enum.Enum):
    """How far the arguments must be restored before `make` is called."""

    MADE = enum.auto()
    FILLED = enum.auto()
    COMPLETE = enum.auto()  # filled, and so is all that they reach


@attrs.define(eq=False)
class Kind:
    name: str
    types: tuple[type, ...]
    split: Callable[[Any], Parts]
    make: Callable[..., Any]
    fill: Callable[..., None] | None = None
    is_base: bool = False  # it serves subclasses too, and `make` takes the class first
    keys: slice | None = None  # the values that are hashed: of the state if there is a `fill`, else arguments
    needs: Needs = Needs.MADE
    frees_recursively: bool = False  # CPython frees a chain of these on the C stack

    @property
    def has_keys(self) -> bool:
        """Whether it is a set or a dict, in which equal keys would merge."""
        return self.keys is not None and self.name.endswith(("set", "dict"))


# The built-in containers, which a codec must get whole.
CONTAINERS = frozenset(
    [
        *("tuple", "namedtuple", "list", "deque", "set", "frozenset"),
        *("dict", "ordered-dict", "default-dict", "frozen-dict", "mapping-proxy"),
    ]
)
