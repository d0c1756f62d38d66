"""What a loop has yet to do, as lists of those who wait, so that another loop can take it up.

A waiter stands for its one job: a fiber's step, a timer's ring, a watcher's check, a nursery's decision.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable
from functools import partial
from typing import Any, cast

import attrs

from .fiber import Fiber
from .loop import Job, RunLoop, local
from .nursery import Nursery
from .process import Pause
from .timers import FRAME, NEVER, Bucket
from .watcher import Watcher


@attrs.define
class Agenda:
    """The lists are in the order of `loop.py`."""

    next: list[Any] = attrs.Factory(list)
    due: list[Any] = attrs.Factory(list)  # timers of the present instant that have yet to ring
    frame_due: list[Any] = attrs.Factory(list)
    soon: list[Any] = attrs.Factory(list)
    late: list[Any] = attrs.Factory(list)
    outside: list[Any] = attrs.Factory(list)  # these wait for the instant to end
    timers: list[tuple[int, list[Any]]] = attrs.Factory(list)  # by the ticks that are left, or FRAME


def waiters_of(jobs: Iterable[Job], wanted: Container[object]) -> list[Any]:
    """Without the jobs that would do nothing."""
    found = []
    for job in jobs:
        waiter: Any = getattr(job.func if type(job) is partial else job, "__self__", None)
        if waiter in wanted and not (type(job) is partial and job.args[0] != waiter.waits):
            found.append(waiter)
    return found


def job_of(waiter: Any) -> Job:
    if type(waiter) is Nursery:
        return partial(waiter.decide, waiter.waits)
    if type(waiter) is Watcher:
        waiter.jobs += 1
        waiter.process.checks += 1
        return waiter.run_check
    return waiter.step if type(waiter) is Fiber else waiter.ring


def read_agenda(loop: RunLoop, wanted: dict[Any, Any]) -> Agenda:
    agenda = Agenda(
        next=waiters_of([*loop.fresh, *reversed(loop.urgent)], wanted),
        soon=waiters_of(loop.ready, wanted),
        late=waiters_of([job for depth in sorted(loop.late) for job in loop.late[depth]], wanted),
        outside=waiters_of(loop.inbox, wanted),
    )
    sharing: defaultdict[int, list[Any]] = defaultdict(list)
    for waiter in wanted:
        if type(getattr(waiter, "waiting", None)) is Bucket:
            sharing[id(waiter.waiting)].append(waiter)
    for waiters in sharing.values():
        bucket = cast(Bucket, waiters[0].waiting)
        if len(waiters) > 1:
            places = {entry: place for place, entry in enumerate(bucket)}  # of two, the later is the true one
            waiters.sort(key=places.__getitem__)
        if bucket is loop.bucket_due or bucket is loop.frame_next:
            (agenda.frame_due if bucket.tick == FRAME else agenda.due).extend(waiters)
        else:
            agenda.timers.append((FRAME if bucket.tick == FRAME else bucket.tick - loop.tick, waiters))
    agenda.timers.sort(key=lambda timers: timers[0])
    return agenda


def take_up(loop: RunLoop, agenda: Agenda) -> None:
    """In a loop that has no work of its own, which then stands just where the other stood."""
    frame_due = loop.frame_due
    for ticks, waiters in agenda.timers:
        for waiter in waiters:
            loop.schedule(waiter, ticks)
    loop.frame_due = min(loop.frame_due, frame_due if frame_due >= loop.tick else NEVER)
    for tick, waiters in ((FRAME, agenda.frame_due), (loop.tick, agenda.due)):
        if waiters:
            loop.frame_next = loop.bucket_due
            loop.bucket_due = bucket = Bucket(waiters)
            loop.entries_due, bucket.tick, bucket.dead = iter(bucket), tick, 0
            for waiter in waiters:
                waiter.waiting = bucket
    loop.urgent[:0] = map(job_of, reversed(agenda.next))
    loop.ready += map(job_of, agenda.soon)
    for waiter in agenda.late:
        loop.late[waiter.scope.depth].append(job_of(waiter))
    loop.inbox += map(job_of, agenda.outside)
    loop.inbox_tick = loop.tick


def join(loop: RunLoop, agenda: Agenda) -> None:
    """Behind all that the loop has to do already."""
    for ticks, waiters in ((0, agenda.due), (FRAME, agenda.frame_due), *agenda.timers):
        for waiter in waiters:
            loop.schedule(waiter, ticks)
    for waiter in (*agenda.next, *agenda.soon, *reversed(agenda.late), *agenda.outside):
        loop.call_soon(job_of(waiter))


def forget_work(loop: RunLoop) -> None:
    """All but the timers."""
    for queue in (loop.fresh, loop.urgent, loop.ready, loop.late, loop.inbox):
        queue.clear()
    loop.bucket_due = loop.frame_next = None
    loop.cache.clear()


def run_next_of(loop: RunLoop, processes: Container[object]) -> None:
    """Take the `call_next` steps of these processes, out of turn and from outside the loop."""
    outer = local.loop, loop.open_to
    local.loop = loop.open_to = loop
    others: list[Job] = []
    stack: list[Job] = []
    try:
        while loop.fresh or stack:
            stack += reversed(loop.fresh)
            loop.fresh.clear()
            job = stack.pop()
            if getattr(getattr(job, "__self__", None), "process", None) in processes:
                job()
            else:
                others.append(job)
    finally:
        loop.fresh[:0] = [*others, *reversed(stack)]
        local.loop, loop.open_to = outer
        loop.current = loop.nobody


def read_pause(pause: Pause, wanted: Container[object]) -> tuple[list[tuple[Any, int]], list[Any]]:
    timers = [(timer, ticks) for timer, ticks in pause.timers.items() if timer.waiting is pause]
    return [timer for timer in timers if timer[0] in wanted], waiters_of(pause.jobs, wanted)
