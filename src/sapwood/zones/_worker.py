"""The zones of one worker. Every engine runs this, and only carries the requests."""

from __future__ import annotations

import contextlib
import gc
import io
import os
import socket

import attrs

from ._copier import Copier
from ._errors import PackedError
from ._plan import Order, Outcome, Plan
from ._site import Site


@attrs.frozen
class Request:
    plan: Plan | None  # in the first
    hosted: list[str]  # any other zone has moved away
    orders: dict[str, Order]


FAREWELL = Request(None, [], {})  # the worker lets go of all its zones


@attrs.frozen
class Reply:
    outcomes: dict[str, Outcome]
    failure: PackedError | None = None  # of the worker's start
    host: str = attrs.Factory(socket.gethostname)
    pid: int = attrs.Factory(os.getpid)


class Worker:
    def __init__(self) -> None:
        self._sites: dict[str, Site] = {}

    def answer(self, request: Request) -> Reply:
        if request.plan is not None:
            self._plan, self._catalog = request.plan, request.plan.catalog()
            self._copier = Copier(self._catalog)
        for name in [name for name in self._sites if name not in request.hosted]:
            self._sites.pop(name).discard()
        return Reply({name: self._site(name, order).obey(order) for name, order in request.orders.items()})

    def end(self) -> None:
        """Its process is about to end, which does not reliably write out its open files.

        Ray skips Python's exit, and that may close a file's descriptor ahead of its buffer.
        """
        self.answer(FAREWELL)
        for each in gc.get_objects():
            if issubclass(type(each), io.IOBase):
                with contextlib.suppress(Exception):
                    each.flush()

    def _site(self, name: str, order: Order) -> Site:
        if order.verb in ("set_up", "load"):
            if name in self._sites:
                self._sites[name].discard()
            self._sites[name] = Site(name, self._plan, self._catalog, self._copier)
        return self._sites[name]
