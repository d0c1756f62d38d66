"""The asyncio host: a task for every fiber, because `timeout` and `TaskGroup` cancel the current task.

The loop runs in a callback and steps each fiber as its task, through the hooks that asyncio documents
for task implementations.
"""

from __future__ import annotations

import asyncio
import contextvars
import functools
import math
from collections.abc import Callable
from typing import Any

from .._runtime.fiber import NOBODY, Fiber
from .._runtime.local import local
from .._runtime.scheduler import Scheduler
from .asyncio_task import INTERRUPTED, FiberTask
from .clocked import ClockedHost

_enter_task: Any = asyncio._enter_task
_leave_task: Any = asyncio._leave_task


class AsyncioHost(ClockedHost):
    cancel_type = asyncio.CancelledError

    def __init__(self, world: Scheduler, slow_leaf: float | None) -> None:
        self.event_loop = asyncio.get_running_loop()
        super().__init__(world, self.event_loop.time, slow_leaf)
        self.done = asyncio.Event()
        self.tasks: set[asyncio.Task[None]] = set()
        self._context = contextvars.Context()
        self._handle: asyncio.Handle | None = None
        self._deadline = math.inf

    def rouse(self) -> None:
        self._set_alarm(-math.inf)

    def _set_alarm(self, deadline: float) -> None:
        if deadline >= self._deadline or self.done.is_set() or self.event_loop.is_closed():
            return
        if self._handle is not None:
            self._handle.cancel()
        self._deadline = deadline
        if deadline == -math.inf:
            self._handle = self.event_loop.call_soon(self._turn, context=self._context)
        else:
            self._handle = self.event_loop.call_at(deadline, self._turn, context=self._context)

    def _turn(self) -> None:
        deadline, promised = self._alarm
        if deadline == self._deadline:  # asyncio may ring a hair early
            self._alarm = (-math.inf, promised)
        self._handle, self._deadline = None, -math.inf
        try:
            caught_up = self._baton_out or self.run_slice()
        except BaseException:  # a second Ctrl-C: cleanup still needs its turns
            self._deadline = math.inf
            self.rouse()
            raise
        self._deadline = math.inf
        if self._baton_out:
            return
        if self.finished:
            self.shut_down()
            self.done.set()
        else:
            self._set_alarm(self.next_deadline() if caught_up else -math.inf)

    def call_from_thread(self, fn: Callable[[], None]) -> None:
        self.event_loop.call_soon_threadsafe(fn, context=contextvars.Context())

    def resume(self, fiber: Fiber) -> None:
        task = fiber.task
        if task is None:
            task = fiber.task = FiberTask(fiber, self.event_loop, self._resume_after_io)
            fiber.direct = False
            self.bound += 1
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard, context=self._context)
        self._as_task(task, self.loop.step, fiber)

    def _resume_after_io(self, task: FiberTask) -> None:
        fiber = task.fiber
        assert fiber is not None
        if self.io_completed(fiber):
            self._as_task(task, self._step_out_of_turn, fiber)
            self._set_alarm(-math.inf if self.finished else self.next_deadline())

    def _step_out_of_turn(self, fiber: Fiber) -> None:
        self.step_in_task(fiber, None, in_turn=False)

    def _as_task(self, task: FiberTask, step: Callable[[Fiber], None], fiber: Fiber) -> None:
        event_loop = self.event_loop
        factory = event_loop.get_task_factory()
        if factory is not None:
            event_loop.set_task_factory(stand_in := functools.partial(_create_outside_fiber, factory))
        _enter_task(event_loop, task)
        try:
            step(fiber)
        finally:
            _leave_task(event_loop, task)
            if factory is not None and event_loop.get_task_factory() is stand_in:
                event_loop.set_task_factory(factory)
        if task._must_cancel:
            task.deliver()

    def foreign(self, fiber: Fiber, request: object) -> None:
        fiber.task.wait_for(request)
        fiber.task.deliver()

    def release(self, fiber: Fiber) -> BaseException | None:
        task, fiber.task = fiber.task, None
        task.retire()
        self.bound -= 1
        return None

    def update(self, fiber: Fiber) -> None:
        if fiber.task is not None:
            fiber.task.deliver()
        elif fiber.cancelled:
            fiber.abort(asyncio.CancelledError(INTERRUPTED))

    def cancellation(self) -> BaseException:
        fiber = self.loop.current
        if fiber is not NOBODY and fiber.cancelled and fiber.running:
            fiber.task.note_cancellation()  # it raises this itself, at a node's start
        return asyncio.CancelledError(INTERRUPTED)


def _create_outside_fiber(factory: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """An eager task takes its first step inside the leaf that creates it, and must not pass for that leaf."""
    loop, local.loop = local.loop, None
    try:
        return factory(*args, **options)
    finally:
        local.loop = loop
