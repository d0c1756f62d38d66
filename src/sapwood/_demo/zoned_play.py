"""Plays a match in zones: in real time, or as fast as it can."""

from __future__ import annotations

import contextlib
import gc
from functools import partial
from pathlib import Path
from typing import Any

import attrs
from rich.console import Console

from ..saves import SaveError
from ..zones import Zones
from . import in_zone, screens
from .cluster import joined
from .process import ctrl_c
from .zoned_match import EXCHANGE, ZonedMatch

_TIMEOUT = 600  # real seconds: one worker may have to spawn, save or restore 200,000 monsters


@attrs.define(kw_only=True)
class ZonedDemo:
    agents: int
    seconds: float
    seed: int
    zones: int
    workers: int = 0
    ray: str | None = None  # the address of a cluster
    console: Console = attrs.Factory(Console)
    resume: Path | None = None  # which then decides the monsters and the seed
    save: Path | None = None

    def play(self, *, fast: bool) -> dict[str, Any]:
        with contextlib.ExitStack() as stack:
            if self.ray is not None:
                stack.enter_context(joined(self.ray))
            stack.callback(gc.unfreeze)  # zones of this process freeze its objects
            zones = stack.enter_context(self._open())
            if self.resume:
                self._take_over(zones)
            match = ZonedMatch(zones, self.seconds, self.workers, is_resumed=self.resume is not None)
            is_pressed = stack.enter_context(ctrl_c())
            with self._screen(match, fast) as update:
                match.start()
                while not (match.is_complete or is_pressed()):
                    match.step(in_real_time=not fast)
                    update()
                summary = match.summary()
            if self.save:
                summary["restarts"] += match.save(self.save)
            return summary

    def _open(self) -> Zones:
        where: dict[str, Any] = {"workers": self.workers, "timeout": _TIMEOUT}
        if self.ray is not None:
            where["engine"] = "ray"
        if self.resume:
            return Zones.restore(self.resume, in_zone.make_catalog, **where)
        names = [str(number) for number in range(self.zones)]
        populate = partial(in_zone.populate, self.agents, self.seed, self.zones)
        return Zones(names, populate, in_zone.make_catalog, seed=self.seed, exchange=EXCHANGE / 1000, **where)

    def _take_over(self, zones: Zones) -> None:
        zones.map(in_zone.take_over)
        if len(zones.names) != self.zones:
            raise SaveError(f"{self.resume} was saved with --zones {len(zones.names)}: resume it with that")

    def _screen(self, match: ZonedMatch, fast: bool) -> contextlib.AbstractContextManager[screens.Update]:
        if not screens.is_interactive(self.console):
            return screens.plain_lines(match, self.console)
        return (
            screens.progress_bar(match, self.console) if fast else screens.live_view(match, self.console, "")
        )
