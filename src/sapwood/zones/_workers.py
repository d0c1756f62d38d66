"""The workers, as the program sees them: which zones each has, and whether it answers."""

from __future__ import annotations

import pickle
import time
from concurrent.futures import wait

from ._engines import Engine, Link
from ._plan import Order, Outcome, Plan
from ._worker import Reply, Request

_LEAST_START_SECONDS = 60


class WorkersLost(Exception):
    """The others have answered, and are ready for another request."""


class Workers:
    def __init__(self, plan: Plan, engine: Engine, count: int, timeout: float) -> None:
        self._plan, self._engine, self._timeout = plan, engine, timeout
        self._links: list[Link | None] = [None] * count
        self._has_started = False
        self.places = {name: number % count for number, name in enumerate(plan.names)}
        self.processes: dict[int, tuple[str, int]] = {}  # the host and the process id of each
        self.waited = dict.fromkeys(plan.names, 0.0)  # for the slowest, and for the way there and back

    def __len__(self) -> int:
        return len(self._links)

    def start(self) -> None:
        """Those that are missing."""
        missing = [number for number, link in enumerate(self._links) if link is None]
        for number in missing:
            self._links[number] = self._engine(self._has_started)
        requests = {number: Request(self._plan, [], {}) for number in missing}
        self._ask(requests, max(self._timeout, _LEAST_START_SECONDS))
        self._has_started = True

    def stop(self) -> None:
        for number in range(len(self)):
            self._stop(number)

    def _stop(self, number: int) -> None:
        link, self._links[number] = self._links[number], None
        if link is not None:
            link.stop()

    def give(self, orders: dict[str, Order]) -> dict[str, Outcome]:
        """The outcomes are in the order of the zones."""
        requests = {}
        for number in sorted({self.places[name] for name in orders}):
            hosted = self._zones_of(number)
            requests[number] = Request(
                None, hosted, {name: orders[name] for name in hosted if name in orders}
            )
        outcomes: dict[str, Outcome] = {}
        began = time.perf_counter()
        replies = self._ask(requests, self._timeout)
        seconds = time.perf_counter() - began
        for reply in replies:
            idle = seconds - sum(outcome.busy_seconds for outcome in reply.outcomes.values())
            for name in reply.outcomes:
                self.waited[name] += idle * (orders[name].verb == "advance")
            outcomes |= reply.outcomes
        return {name: outcomes[name] for name in self._plan.names if name in outcomes}

    def _zones_of(self, number: int) -> list[str]:
        return [name for name, place in self.places.items() if place == number]

    def _ask(self, requests: dict[int, Request], timeout: float) -> list[Reply]:
        futures = {
            number: link.send(each) for number, each in requests.items() if (link := self._links[number])
        }
        wait(futures.values(), timeout)
        replies, losses = [], []
        for number, future in futures.items():
            if future.done() and future.exception() is None:
                reply = future.result()
                replies.append(reply := pickle.loads(reply) if type(reply) is bytes else reply)
                self.processes[number] = reply.host, reply.pid
                continue
            what = (
                f"has died: {future.exception()}" if future.done() else f"has not answered for {timeout:g} s"
            )
            zones = ", ".join(map(repr, self._zones_of(number))) or "no zone"
            losses.append(f"worker {number}, which has {zones}, {what}")
            self._stop(number)
        if losses:
            raise WorkersLost("; ".join(losses))
        for reply in replies:
            if reply.failure is not None:
                raise reply.failure.unpack(None)
        return replies
