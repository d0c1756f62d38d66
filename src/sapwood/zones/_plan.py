"""What the program and its workers agree on, and what they say to each other."""

from __future__ import annotations

import difflib
import hashlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import attrs

from .._checks import brief
from ..saves import Catalog, Restart
from ._errors import PackedError

TICKS_PER_SECOND = 1000

# The names of a zone and of its state in what crosses, where they stand for those of the receiver.
OWN_NAMES = ZONE, STATE = "sapwood zone", "sapwood zone state"

Letter: TypeAlias = tuple[str, bytes]  # an agent's id, and a message


@attrs.frozen(slots=False)
class Plan:
    names: tuple[str, ...]
    seed: int
    exchange: int  # ticks
    catalog: Callable[[], Catalog]

    def seed_of(self, name: str) -> int:
        text = f"{self.seed} {name}".encode(errors="surrogatepass")
        return int.from_bytes(hashlib.blake2b(text, digest_size=6).digest())

    @cached_property
    def _names_by_seed(self) -> dict[str, str]:
        return {str(self.seed_of(name)): name for name in self.names}

    def home_of(self, agent_id: str) -> str:
        """The zone in which that agent was spawned."""
        if not isinstance(agent_id, str):
            raise TypeError(
                f"post() takes an agent's id, as in post(agent.id, message); got {brief(agent_id)}"
            )
        home = self._names_by_seed.get(agent_id.partition("/")[0])
        if home is None:
            raise ValueError(f"{brief(agent_id)} is not the `id` of an agent of these zones")
        return home

    def check_name(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"expected the name of a zone, such as {self.names[0]!r}; got {brief(name)}")
        if name not in self.names:
            close = difflib.get_close_matches(name, self.names, 1)
            fix = f"did you mean {close[0]!r}?" if close else f"the zones are {brief(self.names)}"
            raise ValueError(f"there is no zone {brief(name)}; {fix}")


@attrs.frozen
class Party:
    """The agents that go from one zone to another at one exchange."""

    destination: str
    ids: list[str]
    data: bytes


@attrs.define
class Order:
    """For one zone: take in what has come, and then call the method of `Site` that `verb` names."""

    verb: str = "rest"
    arguments: tuple[Any, ...] = ()
    parties: list[bytes] = attrs.Factory(list)
    letters: list[Letter] = attrs.Factory(list)  # for its agents
    posted: list[Letter] = attrs.Factory(list)  # by the program, to go out at the next exchange


@attrs.define
class Outcome:
    value: Any = None
    failure: PackedError | None = None  # of the order
    is_lost: bool = False  # the failure has left the zone in no known state
    errors: list[PackedError] = attrs.Factory(list)  # of agents
    parties: list[Party] = attrs.Factory(list)
    letters: list[Letter] = attrs.Factory(list)
    outbox: list[bytes] = attrs.Factory(list)
    restarts: list[Restart] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)
    undelivered: list[str] = attrs.Factory(list)  # all three are ids
    guests: list[str] = attrs.Factory(list)  # of a zone that has been loaded: those spawned elsewhere
    ended: list[str] = attrs.Factory(list)  # guests
    agents: int = 0
    cpu_seconds: float = 0
    busy_seconds: float = 0
