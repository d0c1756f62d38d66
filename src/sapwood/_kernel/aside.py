"""Watchers to whom a firing makes no difference leave a crowded signal's chain for a while.

Those are the ones that do not hear at present, and those whose check is queued already. Without this, a
crowd that both watches and writes one field would cost the square of its size. A scope keeps the list of
its links that are aside, and puts them back before any of its watchers can hear or is checked.
"""

from __future__ import annotations

from collections import deque
from itertools import count, islice
from operator import itemgetter
from types import SimpleNamespace
from typing import Any

from .heard import Firing
from .links import Link, Source
from .loop import RunLoop, local

_FIRINGS_KEPT = 32

_serials = count()  # they order the firings of several signals


class Missed(Link):
    """Stands in the chain for the queued watchers of one loop, and notes the last firings for them."""

    __slots__ = ("count", "firings", "loop", "members", "process")
    level, rank, place = 0, 0.0, 0
    scope: Any = SimpleNamespace(level=1)  # so that it always hears

    def __init__(self, loop: RunLoop, signal: Source) -> None:
        self.loop, self.members, self.count = loop, 0, 0
        self.process: Any = SimpleNamespace(number=-1, loop=loop)
        self.firings: deque[tuple[int, Firing]] = deque(maxlen=_FIRINGS_KEPT)  # the latest first
        loop.missed[id(signal)] = self
        self.tie(self, signal)

    def notify(self, signal: Any, payload: Any) -> None:
        caller = local.loop
        if caller is not self.loop:
            self.loop.host.wake()
        self.firings.appendleft((next(_serials), (signal, payload, caller and caller.current.process)))
        self.count += 1

    def leave(self) -> None:
        self.members -= 1
        if not self.members:
            del self.loop.missed[id(self.signal)]
            self.untie()


class Aside:
    """The links of one scope that are out of their chains. Each still names its signal."""

    __slots__ = ("links",)

    def __init__(self) -> None:
        self.links: dict[Link, tuple[Missed, int] | None] = {}  # with its count as the link left

    def put_back(self) -> None:
        firings: list[tuple[int, Firing, Any]] = []
        for link, missing in self.links.items():
            watcher: Any = link.watcher
            link.tie(watcher, link.signal)
            if missing is not None:
                missed, number = missing[0], missing[0].count - missing[1]
                wanted = min(number, _FIRINGS_KEPT if watcher.heard else 1)
                firings += [(*each, watcher) for each in islice(missed.firings, wanted)]
                if watcher.heard:
                    watcher.heard.omitted += number - wanted
                missed.leave()
        for _, firing, watcher in sorted(firings, key=itemgetter(0)):
            if watcher.queued == watcher.scope.epoch:
                watcher.fired, watcher.payload, watcher.sender = firing
            if watcher.heard:
                watcher.heard.add(firing)


def is_waiting_for_check(watcher: Any) -> bool:
    """One that is observed notes each firing itself, until it has to leave some out in any case."""
    if type(watcher) is Missed or watcher.queued != watcher.scope.epoch or not watcher.jobs:
        return False
    return not watcher.process.observers or bool(watcher.heard and watcher.heard.omitted)


def set_aside(signal: Source, loop: RunLoop) -> None:
    links, link = [], signal._watchers
    while link is not None:
        links.append(link)
        link = link.after
    for link in links:
        watcher: Any = link.watcher
        if watcher.process.loop is not loop:
            continue
        if watcher.level >= watcher.scope.level:
            _take_out(link, has_check=False)
        elif is_waiting_for_check(watcher):
            for each in (watcher, *watcher.more_links):  # all, so that it learns of their firings in order
                _take_out(each, has_check=True)


def _take_out(link: Link, *, has_check: bool) -> None:
    watcher, signal = link.watcher, link.signal
    aside = watcher.scope.aside = watcher.scope.aside or Aside()
    if link in aside.links:
        return
    aside.links[link] = None
    if has_check:
        loop = watcher.process.loop
        missed = loop.missed.get(id(signal)) or Missed(loop, signal)
        missed.members += 1
        aside.links[link] = missed, missed.count
    link.untie()
    link.watcher, link.signal = watcher, signal
