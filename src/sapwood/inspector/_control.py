"""What the page does to the world's time."""

from __future__ import annotations

import trio

from .._agents.scheduler import Scheduler
from ._question import BadQuestion, Question


class Control:
    def __init__(self, world: Scheduler) -> None:
        self._world = world
        self._paused_here = False

    def close(self) -> None:
        if self._paused_here:  # with the page gone, nobody could press Resume
            self._world.resume()

    async def control(self, question: Question) -> object:
        world = self._world
        match question.text("action"):
            case "pause":
                self._pause()
            case "resume":
                self._paused_here = False
                world.resume()
            case "step":
                seconds = question.amount("seconds", 0, 60)
                self._pause()
                world.advance(seconds)
                with trio.move_on_after(1):  # a big step of a big world is better watched than awaited
                    await world.settle()
            case "speed":
                world.speed = question.amount("speed", 0.01, 100)
            case _:
                raise BadQuestion("action must be pause, resume, step or speed")
        return {}

    def _pause(self) -> None:
        self._paused_here |= not self._world.paused
        self._world.pause()
