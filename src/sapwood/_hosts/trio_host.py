"""The hand-off.

One carrier task runs the loop and steps fibers itself. A fiber that calls into trio has tied that task
to itself, so it keeps the task, which relays for it from then on, and a new carrier takes over the loop.

Each carrier runs inside a shield, then a cancelled scope, then a second shield: the gate. Opening the
gate is how trio learns that the fiber on that task is cancelled.
"""

from __future__ import annotations

import contextlib
import math
import types
from collections.abc import Callable, Generator
from typing import Any

import trio
from trio.lowlevel import Abort, enable_ki_protection

from .._runtime.fiber import Fiber
from .._runtime.scheduler import Scheduler
from .clocked import ClockedHost

_PARKED = object()  # in place of a request: the fiber waits on the scheduler


def _scope_probe() -> Callable[[], object]:
    """Gives this task's innermost scope. That is the only private name of trio's that we read."""
    task = trio.lowlevel.current_task()
    return lambda: task._cancel_status


def can_see_scopes() -> bool:
    """Whether this trio lets us notice a cancel scope that a fiber has opened without yielding."""
    probe = _scope_probe()
    try:
        outside = probe()
        with trio.CancelScope():  # noqa: ASYNC100
            inside = probe()
        return inside is not outside and probe() is outside
    except AttributeError:
        return False


class _Carrier:
    def __init__(self, gate: trio.CancelScope, hand_off: bool) -> None:
        self.task = trio.lowlevel.current_task()
        self.gate = gate
        self.gate_open = False
        self.probe = _scope_probe() if hand_off else None
        self.baseline = self.probe and self.probe()
        self.fiber: Fiber | None = None
        self.request: object = _PARKED
        self.retired = False

    def has_scopes_open(self) -> bool:
        return self.probe is None or self.probe() is not self.baseline

    def set_gate(self, is_open: bool) -> None:
        if is_open != self.gate_open:
            self.gate_open = is_open
            self.gate.shield = not is_open

    def abort(self, raise_cancel: Callable[[], object]) -> Abort:
        """Pass the cancellation through the loop, which wakes the task in its turn."""
        assert self.fiber is not None
        try:
            raise_cancel()
        except trio.Cancelled as cancelled:
            self.fiber.abort(cancelled.with_traceback(None))
        return Abort.FAILED


@types.coroutine
def _pass_to_trio(request: object) -> Generator[object, object, object]:
    return (yield request)


class TrioHost(ClockedHost):
    def __init__(self, world: Scheduler, slow_leaf: float | None) -> None:
        super().__init__(world, trio.lowlevel.current_clock().current_time, slow_leaf)
        self._hand_off = can_see_scopes()  # or else every fiber gets a task from birth
        self._token = trio.lowlevel.current_trio_token()
        self._carrier: _Carrier
        self._nursery: trio.Nursery
        self._nap: trio.CancelScope | None = None
        self._waiting_for_baton = False
        self._leaks = 0
        self.done = trio.Event()

    @enable_ki_protection
    async def supervise(self) -> None:
        """Run until `stop` has been called and the last agent is done. Being cancelled is such a call."""
        try:
            with trio.CancelScope() as outer:
                await self._supervise(outer)
        finally:
            self.shut_down()
            self.done.set()

    async def _supervise(self, outer: trio.CancelScope) -> None:
        async def own_carriers() -> None:
            try:
                with trio.CancelScope(shield=True):
                    async with trio.open_nursery() as self._nursery:
                        self._nursery.start_soon(self._carry, None, name="sapwood carrier")
            except* RuntimeError:
                if not self._leaks:  # trio's complaint about a leak has already failed that agent
                    raise
            outer.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(own_carriers, name="sapwood")
            try:
                await trio.sleep_forever()
            finally:
                self.stop()

    def rouse(self) -> None:
        if self._nap is not None:
            nap, self._nap = self._nap, None
            nap.cancel()

    def take_baton_back(self) -> None:
        self._baton_out = False
        if self._waiting_for_baton:
            self._waiting_for_baton = False
            trio.lowlevel.reschedule(self._carrier.task)

    def call_from_thread(self, fn: Callable[[], None]) -> None:
        self._token.run_sync_soon(fn)

    @enable_ki_protection
    async def _carry(self, fiber: Fiber | None) -> None:
        with contextlib.ExitStack() as scopes:
            scopes.enter_context(trio.CancelScope(shield=True))
            scopes.enter_context(trio.CancelScope()).cancel("sapwood interrupted this branch")
            carrier = _Carrier(scopes.enter_context(trio.CancelScope(shield=True)), self._hand_off)
            if fiber is None:
                await self._drive(carrier)
            else:
                self._bind(carrier, fiber)
                self.take_baton_back()
                self.step_in_task(fiber, None, in_turn=True, in_context=False)
            await self._relay(carrier)
            if carrier.retired:
                with contextlib.suppress(RuntimeError):  # trio objects to the scope that was left open
                    scopes.close()

    async def _drive(self, carrier: _Carrier) -> None:
        """Run the loop until a fiber claims this task, or all is over."""
        self._carrier = carrier
        self.loop.probe, self.loop.baseline = carrier.probe, carrier.baseline
        while True:
            caught_up = self.run_slice()
            if carrier.fiber is not None or carrier.retired:
                self._nursery.start_soon(self._carry, None, name="sapwood carrier")
                return
            self.tidy()
            if self._baton_out:
                self._waiting_for_baton = True
                await trio.lowlevel.wait_task_rescheduled(lambda _: Abort.FAILED)
            elif self.finished:
                return
            elif not caught_up or (deadline := self.next_deadline()) == -math.inf:
                await trio.lowlevel.cancel_shielded_checkpoint()
            else:
                with trio.CancelScope(deadline=deadline) as self._nap:
                    await trio.sleep_forever()
                self._nap = None

    async def _relay(self, carrier: _Carrier) -> None:
        """Be the fiber's task until it ends."""
        if carrier.fiber is not None:
            carrier.task.context = carrier.fiber.context
            carrier.task.name = f"sapwood {carrier.fiber.agent.name}"
        while (fiber := carrier.fiber) is not None:
            request, carrier.request = carrier.request, _PARKED
            reply = None
            if request is not _PARKED:
                try:
                    reply = await _pass_to_trio(request)
                except TypeError as error:  # trio did not recognise the request either
                    fiber.pending = error
                if self.io_completed(fiber):
                    self.step_in_task(fiber, reply, in_turn=False)
                    self._review_nap()
                    continue
            await trio.lowlevel.wait_task_rescheduled(carrier.abort)
            self.take_baton_back()
            self.step_in_task(fiber, reply, in_turn=True)

    def _review_nap(self) -> None:
        if self._nap is not None:
            deadline = self.next_deadline()
            if self.finished or deadline == -math.inf:
                self.rouse()
            elif deadline != self._nap.deadline:
                self._nap.deadline = deadline

    def _bind(self, carrier: _Carrier, fiber: Fiber) -> None:
        carrier.fiber, fiber.task, fiber.direct = fiber, carrier, False
        self.bound += 1
        self.loop.halt()
        self.update(fiber)

    def resume(self, fiber: Fiber) -> None:
        if fiber.task is not None:
            self.lend_baton()
            fiber.waiting = None
            trio.lowlevel.reschedule(fiber.task.task)
        elif self._hand_off:
            if fiber.cancelled is not self._carrier.gate_open:
                self._carrier.set_gate(fiber.cancelled)
            self.loop.step(fiber)
        else:
            self.lend_baton()
            fiber.waiting, fiber.task = None, _UNBORN
            self._nursery.start_soon(self._carry, fiber)

    def foreign(self, fiber: Fiber, request: object) -> None:
        if fiber.task is None:
            self._bind(self._carrier, fiber)
        fiber.task.request = request

    def inspect(self, fiber: Fiber) -> None:
        carrier = self._carrier
        if carrier.has_scopes_open():
            self._bind(carrier, fiber)
        elif carrier.gate_open:
            carrier.set_gate(False)

    def tidy(self) -> None:
        if self._carrier.gate_open:
            self._carrier.set_gate(False)

    def release(self, fiber: Fiber) -> BaseException | None:
        carrier: _Carrier = fiber.task or self._carrier
        if fiber.task is not None:
            carrier.fiber = fiber.task = None
            self.bound -= 1
        # A crowd is often cancelled together, and moving the gate costs more than ending a fiber.
        if carrier.gate_open and not self.loop.has_urgent_work():
            carrier.set_gate(False)
        if not self._hand_off:
            carrier.retired = True  # we cannot see a leak, so expect one
            return None
        if not carrier.has_scopes_open():
            return None
        carrier.retired = True
        self._leaks += 1
        self.loop.halt()
        return RuntimeError(
            "a branch ended with a trio cancel scope or nursery still open; "
            "if an async generator holds it, use that in `async with contextlib.aclosing(...)`"
        )

    def update(self, fiber: Fiber) -> None:
        carrier = fiber.task
        if carrier is None:
            if not fiber.running:
                super().update(fiber)
                return
            carrier = self._carrier
        if carrier is not _UNBORN:
            carrier.set_gate(_cancelled_beneath_twins(fiber))
            if fiber.cancelled and self.loop.frozen and fiber.waiting is not None and not fiber.running:
                self.loop.hurry(fiber)

    def open_twin(self, fiber: Fiber, shield: bool) -> trio.CancelScope | None:
        if (fiber.task or self._carrier).has_scopes_open():
            return trio.CancelScope(shield=shield).__enter__()
        return None

    def stays_cancelled(self, fiber: Fiber) -> bool:
        return trio.current_effective_deadline() == -math.inf

    def confirms_cancel(self, fiber: Fiber) -> bool:
        carrier = fiber.task or self._carrier
        return not carrier.has_scopes_open() or trio.current_effective_deadline() == -math.inf


_UNBORN: Any = object()  # in place of a carrier whose task has yet to start


def _cancelled_beneath_twins(fiber: Fiber) -> bool:
    """The gate stands for the scopes of ours that lie outside all of trio's. The others have twins."""
    scope = fiber.scope
    while scope is not None:
        if scope._twin is None:
            if scope.interrupted:
                return True
            if scope._shield:
                return False
        scope = scope._parent
    return fiber.killed is not None
