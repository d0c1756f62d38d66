"""Waits on a host's own I/O that complete after a given time on its clock, which may be never."""

import asyncio
import math
import socket

import trio
from hypothesis import strategies as st

import sapwood as sw

io_kinds = st.sampled_from(["sleep", "event", "queue", "socket", "task"])


async def wait_on_io(host, kind, seconds):
    """A stepped host has no I/O, so it sleeps for as long."""
    if host in ("stepped", "traced"):
        await sw.sleep(seconds)
    elif kind == "socket":
        near, far = socket.socketpair()
        with near, far:
            near.setblocking(False)
            await _complete_later(host, lambda: _receive(host, near), lambda: far.send(b"!"), seconds)
    elif kind == "event":
        event = asyncio.Event() if host == "asyncio" else trio.Event()
        await _complete_later(host, event.wait, event.set, seconds)
    elif kind == "queue" and host == "asyncio":
        queue = asyncio.Queue()
        await _complete_later(host, queue.get, lambda: queue.put_nowait(None), seconds)
    elif kind == "queue":
        sender, receiver = trio.open_memory_channel(1)
        await _complete_later(host, receiver.receive, lambda: sender.send_nowait(None), seconds)
    elif kind == "task" and host == "asyncio":
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(asyncio.sleep(seconds))
    elif kind == "task":
        async with trio.open_nursery() as tasks:
            tasks.start_soon(trio.sleep, seconds)
    else:
        await (asyncio if host == "asyncio" else trio).sleep(seconds)


async def _receive(host, end):
    if host == "asyncio":
        await asyncio.get_running_loop().sock_recv(end, 1)
    else:
        await trio.lowlevel.wait_readable(end)


async def _complete_later(host, wait, complete, seconds):
    if seconds == math.inf:
        await wait()
        return
    if host == "asyncio":
        timer = asyncio.get_running_loop().call_later(seconds, complete)
    else:
        timer = trio.CancelScope()
        trio.lowlevel.spawn_system_task(_call_at, trio.current_time() + seconds, complete, timer)
    try:
        await wait()
    finally:
        timer.cancel()


async def _call_at(deadline, function, scope):
    with scope:
        await trio.sleep_until(deadline)
        function()
