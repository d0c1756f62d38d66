"""The workers, as the program sees them: which zones each has, and whether it answers."""

from __future__ import annotations

import contextlib
import math
import pickle
import time
from collections.abc import Iterator
from concurrent.futures import wait

from ._engines import Engine, Link, stop_all
from ._plan import Order, Outcome, Plan
from ._worker import Reply, Request

_LEAST_START_SECONDS = 60
# The timeout is waited for in slices. When Ctrl-Z or a paused container stops the program with its workers,
# the clock runs on, but that uses up only one slice. Also, a long wait can miss a Ctrl-C that comes
# just as it begins.
_SLICE_SECONDS = 0.1


class WorkersLost(Exception):
    """The others have answered, and are ready for another request."""


class Workers:
    def __init__(self, plan: Plan, engine: Engine, count: int, timeout: float, are_remote: bool) -> None:
        self._plan, self._engine, self._timeout = plan, engine, timeout
        self.are_remote = are_remote  # a replacement may be on another machine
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

    @contextlib.contextmanager
    def spare(self) -> Iterator[Workers]:
        """One more worker, in which a zone can be tried out without harm to the real one."""
        spare = Workers(self._plan, self._engine, 1, self._timeout, self.are_remote)
        try:
            spare.start()
            yield spare
        finally:
            spare.stop()

    def stop(self) -> None:
        links, self._links = [link for link in self._links if link is not None], [None] * len(self)
        stop_all(links)

    def _kill(self, number: int) -> None:
        link, self._links[number] = self._links[number], None
        if link is not None:
            link.kill()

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
        try:
            for _ in range(math.ceil(timeout / _SLICE_SECONDS)):
                if not wait(futures.values(), min(timeout, _SLICE_SECONDS)).not_done:
                    break
        except BaseException:  # the zones are about to end, and that must not wait for a long call
            for number in [number for number, future in futures.items() if not future.done()]:
                self._kill(number)
            raise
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
            self._kill(number)
        if losses:
            raise WorkersLost("; ".join(losses))
        for reply in replies:
            if reply.failure is not None:
                raise reply.failure.unpack()
        return replies
