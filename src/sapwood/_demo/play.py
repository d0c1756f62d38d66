"""Plays a match: in real time under trio, or stepped as fast as it can."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import trio
from rich.console import Console

from .. import Event, Scheduler, open_scheduler
from . import screens
from .maps import front_line
from .match import Match
from .process import ctrl_c, long_lived_objects

_REDRAW = 0.25  # real seconds
_STEP = 0.25  # game seconds


@attrs.define(kw_only=True)
class Demo:
    agents: int
    seconds: float
    seed: int
    console: Console = attrs.Factory(Console)
    observer: Callable[[Event], object] | None = None
    observed: int = 0  # how many monsters, from the front line outwards
    inspect: bool = False
    resume: Path | None = None  # which then decides the monsters and the seed
    save: Path | None = None

    def play_fast(self) -> dict[str, Any]:
        with contextlib.ExitStack() as stack:
            world = stack.enter_context(Scheduler(seed=self.seed))
            stack.callback(gc.unfreeze)
            with long_lived_objects():
                match = self._set_up(world)
                world.advance(0)
            screen = screens.progress_bar if screens.is_interactive(self.console) else screens.plain_lines
            with ctrl_c() as is_pressed, screen(match, self.console) as update:
                match.start()
                while not (match.referee.done or is_pressed()):
                    world.step(_STEP)
                    update()
                match.stop()
                summary = match.summary()
                if self.save:
                    match.play_last_tick()
                    summary |= match.save(self.save)
                return summary

    def play_in_real_time(self) -> dict[str, Any]:
        return trio.run(self._play_in_real_time)

    async def _play_in_real_time(self) -> dict[str, Any]:
        async with contextlib.AsyncExitStack() as stack:
            # A warning about a slow leaf would tear the view, which shows the lag anyway.
            world = await stack.enter_async_context(open_scheduler(seed=self.seed, slow_leaf=None))
            note = ""
            if self.inspect:
                from ..inspector import open_inspector

                note = f"Inspector: {await stack.enter_async_context(open_inspector(world, quiet=True))}"
                self.console.out(note, highlight=False)
            stack.callback(gc.unfreeze)
            with long_lived_objects():
                match = self._set_up(world)
                world.advance(0)  # every monster takes its first decision before the clock runs
                await world.settle()
            is_pressed = stack.enter_context(ctrl_c())
            if screens.is_interactive(self.console):
                update = stack.enter_context(screens.live_view(match, self.console, note))
            else:
                update = stack.enter_context(screens.plain_lines(match, self.console))
            match.start()
            while not (match.referee.done or is_pressed()):
                with trio.move_on_after(_REDRAW):
                    await match.referee.wait()
                update()
                match.measure_lag()  # just after drawing is when the agents have waited longest
            match.stop()
            await world.settle()
            summary = match.summary()
            if self.save:
                match.play_last_tick()
                await world.settle()
                summary |= match.save(self.save)
            return summary

    def _set_up(self, world: Scheduler) -> Match:
        match = Match(world, self.resume or self.agents, self.seconds)
        if self.observer is not None:
            centre = front_line(match.arena).origin
            by_distance = sorted(match.agents, key=lambda agent: abs(agent.subject.origin - centre))
            for agent in by_distance[: self.observed]:
                agent.observe(self.observer)
        return match
