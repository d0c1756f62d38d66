"""Takes the travellers out of a zone at an exchange."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .._agents.state import AgentState
from .._kernel.fiber import Fiber
from ..saves import Catalog, Restart, SaveError
from ..saves._departures import Departure
from ..saves._references import may_change, members
from ..saves._saver import Journey
from ._plan import Party
from ._residents import Residents
from ._zone import Ticket, Zone

STATE = "sapwood zone state"  # its name among the shared objects, on a journey

_NEIGHBOUR = "it is the subject of an agent that stays behind: let go of it first, or keep that agent's `id`"
_PART = "it is a part of the zone's state, which stays behind: keep the state itself, and reach it from there"


def depart(
    zone: Zone, tickets: dict[Fiber, Ticket], residents: Residents, catalog: Catalog, restarts: list[Restart]
) -> Iterator[Party]:
    """Of an agent's branches that would travel, the leftmost decides. The others set out from there."""
    roots = {_outermost(fiber) for fiber, ticket in tickets.items() if fiber.waiting is ticket.park}
    parties: defaultdict[str, dict[AgentState, Ticket]] = defaultdict(dict)
    for root in sorted(roots, key=lambda agent: agent.number):
        fibers = (fiber for each in root.and_nested() if each.fiber for fiber in each.fiber.family())
        ticket = next(tickets[f] for f in fibers if f in tickets and f.waiting is tickets[f].park)
        parties[ticket.destination][root] = ticket
    for destination, travellers in parties.items():
        if (departure := _prepare(zone, destination, travellers, residents, catalog)) is not None:
            ids = [each.id for root in travellers for each in root.and_nested()]
            restarts += departure.restarts
            yield Party(destination, ids, departure.carry_out())


def _outermost(fiber: Fiber) -> AgentState:
    agent: Any = [*fiber.lineage()][-1].process
    return agent  # type: ignore[no-any-return]


def _prepare(
    zone: Zone,
    destination: str,
    travellers: dict[AgentState, Ticket],
    residents: Residents,
    catalog: Catalog,
) -> Departure | None:
    """One document for all is much cheaper. Those that cannot go are told so, and leave `travellers`."""
    while True:
        # The cleanup of an earlier party may have interrupted some.
        for root in [
            root for root, ticket in travellers.items() if ticket.park.fiber.waiting is not ticket.park
        ]:
            del travellers[root]
        if not travellers:
            return None
        journey = _journey(zone, travellers, residents)
        try:
            return Departure([*travellers], catalog, f"travel to {destination!r}", journey=journey)
        except SaveError as error:
            of_all = dict.fromkeys(travellers, str(error))
        refusals = {}
        for root in travellers if len(travellers) > 1 else ():
            try:
                Departure([root], catalog, f"travel to {destination!r}", journey=journey)
            except SaveError as error:
                refusals[root] = str(error)
        for root, refusal in (refusals or of_all).items():
            travellers[root].refusal = refusal
            travellers[root].park.wake()


def _journey(zone: Zone, travellers: dict[AgentState, Ticket], residents: Residents) -> Journey:
    own = {id(each.subject) for root in travellers for each in root.and_nested()}
    parts = [
        (part, ["shared", STATE, step])
        for step, part in members(zone.state)
        if may_change(part) and not residents.is_subject(id(part))
    ]
    part_ids = {id(part) for part, _ in parts}

    def why_it_stays(key: int) -> str | None:
        if key in part_ids:
            return _PART
        return _NEIGHBOUR if key not in own and residents.is_subject(key) else None

    branches = {fiber for ticket in travellers.values() for fiber in ticket.park.fiber.lineage()}
    return Journey(why_it_stays, residents.is_subject, parts, branches)
