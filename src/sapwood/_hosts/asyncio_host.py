"""The asyncio host: a task for every fiber, because `timeout` and `TaskGroup` cancel the current task.

The loop runs in a callback and steps each fiber as its task, through the hooks that asyncio documents
for task implementations. The task itself wakes only for the fiber's I/O and for cancellations.
"""

from __future__ import annotations

import asyncio
import contextvars
import math
import types
from collections.abc import Callable, Generator
from typing import Any

from .._runtime.fiber import Fiber
from .._runtime.scheduler import Scheduler
from .clocked import ClockedHost

_enter_task: Any = asyncio._enter_task
_leave_task: Any = asyncio._leave_task
_PARKED = object()  # in place of a request: the fiber waits on the scheduler


@types.coroutine
def _yield_to_asyncio(request: object = None) -> Generator[object, None, None]:
    yield request


class _FiberTask:
    def __init__(self, host: AsyncioHost, fiber: Fiber) -> None:
        self.fiber: Fiber | None = fiber
        self.request: Any = _PARKED
        self.delivered = False  # asyncio's cancellation fires once
        self.cancels = 0  # calls of task.cancel() that are ours to take back
        self._parked: asyncio.Future[None] | None = None
        self._deferred: BaseException | None = None
        relay = self._relay(host)
        relay.send(None)  # a task that is cancelled before its first step would skip every handler
        name = f"sapwood {fiber.agent.name}"
        self.task = asyncio.Task(relay, loop=host.event_loop, context=fiber.context, name=name)

    def nudge(self) -> None:
        if self._parked is not None and not self._parked.done():
            self._parked.set_result(None)

    def retry_deferred(self) -> None:
        """Deliver a cancellation that arrived during a wait that could not be ended."""
        fiber, error = self.fiber, self._deferred
        if error is not None and fiber is not None and self.request is _PARKED and fiber.abort(error):
            self._deferred = None

    async def _relay(self, host: AsyncioHost) -> None:
        try:
            await _yield_to_asyncio()
        except asyncio.CancelledError as error:
            self._deferred = error
        while (fiber := self.fiber) is not None:
            if self.request is _PARKED:
                self.retry_deferred()
                self._parked = host.event_loop.create_future()
                try:
                    await self._parked
                except asyncio.CancelledError as error:
                    self._deferred = error
                self._parked = None
                continue
            if self._deferred is not None:  # it came before this task had picked the request up
                self._deferred = None
                self.task.uncancel()
                self.task.cancel()
            if fiber.cancelled:
                self.cancel_once()
            try:
                await self._await_request()
            except GeneratorExit:
                raise
            except BaseException as error:
                fiber.pending = error
            self.request = _PARKED
            if host.io_completed(fiber):
                host.step_in_task(fiber, None, in_turn=False)
                host.review_alarm()

    async def _await_request(self) -> None:
        request = self.request
        if asyncio.isfuture(request):
            request._asyncio_future_blocking = True  # another waiter may have cleared it meanwhile
        await _yield_to_asyncio(request)

    def cancel_once(self) -> None:
        if not self.delivered:
            self.delivered = True
            self.cancels += 1
            self.task.cancel()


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

    def review_alarm(self) -> None:
        self._set_alarm(-math.inf if self.finished else self.next_deadline())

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
        if self._deadline != -math.inf:  # asyncio may ring a hair early
            self._alarm = (-math.inf, self._alarm[1]) if self._alarm[0] == self._deadline else self._alarm
        self._handle, self._deadline = None, -math.inf
        try:
            caught_up = self._baton_out or self.run_slice()
        finally:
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
        record = fiber.task
        if record is None:
            record = fiber.task = _FiberTask(self, fiber)
            fiber.direct = False
            self.bound += 1
            self.tasks.add(record.task)
            record.task.add_done_callback(self.tasks.discard, context=self._context)
        if fiber.cancelled and fiber.pending is not None:
            record.delivered = True
        _enter_task(self.event_loop, record.task)
        try:
            self.loop.step(fiber)
        finally:
            _leave_task(self.event_loop, record.task)
        if record._deferred is not None:
            record.retry_deferred()

    def foreign(self, fiber: Fiber, request: object) -> None:
        fiber.task.request = request
        fiber.task.nudge()

    def release(self, fiber: Fiber) -> BaseException | None:
        record, fiber.task = fiber.task, None
        record.fiber = None
        record.nudge()
        self.bound -= 1
        return None

    def update(self, fiber: Fiber) -> None:
        record = fiber.task
        if record is None:
            super().update(fiber)
        elif fiber.running:  # it has entered or left a scope, so the next cancellation is a new one
            record.delivered = False
            while record.cancels:
                record.cancels -= 1
                record.task.uncancel()
        elif record.request is _PARKED:
            if fiber.waiting is not None:
                super().update(fiber)
        elif fiber.cancelled and record._parked is None:
            record.cancel_once()

    def cancellation(self) -> BaseException:
        return asyncio.CancelledError("sapwood interrupted this branch")
