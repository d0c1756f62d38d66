"""What a zone gave out in one round, kept so that a replay can be held against it."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from .._checks import brief
from ._copier import Copier
from ._equality import are_equal
from ._plan import OWN_NAMES, Outcome

_STAND_INS = {name: [name] for name in OWN_NAMES}  # for the objects of a zone that a message may name
_BYTES_OF_AN_ITEM = 100


@attrs.frozen
class Transcript:
    outbox: tuple[bytes, ...]
    messages: tuple[bytes, ...]
    receivers: tuple[str, ...]
    travellers: tuple[tuple[str, str], ...]  # each an id and a destination
    crashes: tuple[tuple[str | None, str], ...]  # no texts, since these may hold addresses
    agents: int
    result: bytes | str | None  # of a call: what it returned, or the class of its error

    @staticmethod
    def of(outcome: Outcome, is_call: bool) -> Transcript:
        result = outcome.value if outcome.failure is None else outcome.failure.kind
        receivers, messages = zip(*outcome.letters, strict=True) if outcome.letters else ((), ())
        return Transcript(
            tuple(outcome.outbox),
            messages,
            receivers,
            tuple((each, party.destination) for party in outcome.parties for each in party.ids),
            tuple((error.agent_id, error.kind) for error in outcome.errors),
            outcome.agents,
            result if is_call else None,
        )

    def size(self) -> int:
        """Roughly, in bytes."""
        copies = (*self.outbox, *self.messages, self.result or b"")
        return sum(map(len, copies)) + _BYTES_OF_AN_ITEM * (len(copies) + len(self.travellers))

    def difference(self, again: Transcript, copier: Copier) -> str | None:
        """In all but the result."""
        for what, first, second in (
            ("put into the outbox", self.outbox, again.outbox),
            ("posted", self.messages, again.messages),
        ):
            if len(first) != len(second):
                return f"it {what} {len(second)} messages, and {len(first)} the first time"
            for pair in zip(first, second, strict=True):
                if found := _difference_of_copies(*pair, copier):
                    return f"it {what} {found}"
        lists: list[tuple[str, Sequence[object], Sequence[object]]] = [
            ("it posted to", self.receivers, again.receivers),
            ("its travellers were", self.travellers, again.travellers),
            ("its crashes were", self.crashes, again.crashes),
        ]
        for what, before, now in lists:
            if before != now:
                return f"{what} {brief(now)}, and {brief(before)} the first time"
        if self.agents != again.agents:
            return f"it had {again.agents} agents, and {self.agents} the first time"
        return None

    def difference_of_results(self, again: Transcript, copier: Copier) -> str | None:
        found = _difference_of_copies(self.result, again.result, copier)
        return found and f"a call gave {found}"


def _difference_of_copies(
    first: bytes | str | None, second: bytes | str | None, copier: Copier
) -> str | None:
    if first == second:
        return None
    before, now = (
        copier.loads(each, _STAND_INS) if type(each) is bytes else each for each in (first, second)
    )
    return None if are_equal(before, now, copier) else f"{brief(now)}, and {brief(before)} the first time"
