"""A crowd whose leaves all do I/O: partners on socket pairs, of which one asks and the other answers."""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from functools import partial

import attrs
import trio

from sapwood import Action, Repeater, Timeout, open_scheduler

from .measure import timed
from .monsters import checksum

PATIENCE = 60  # seconds for each call; a Timeout that fired would change the checksum


@attrs.define
class Talker:
    score: int
    asks: bool
    send: Callable
    receive: Callable

    async def call(self):
        word = bytes([self.score % 256])
        if self.asks:
            await self.send(word)
        [heard] = await self.receive(1)
        if not self.asks:
            await self.send(word)
        self.score = (self.score * 31 + heard + 1) % 1000003


async def trio_stream(end, stack):
    stream = await stack.enter_async_context(trio.SocketStream(trio.socket.from_stdlib_socket(end)))
    return stream.send_all, stream.receive_some


async def asyncio_stream(end, stack):
    reader, writer = await asyncio.open_connection(sock=end)
    stack.callback(writer.close)

    async def send(data):
        writer.write(data)
        await writer.drain()

    return send, reader.read


async def as_agents(talkers, calls):
    tree = Repeater(Timeout(Action(Talker.call), PATIENCE), calls)
    async with open_scheduler() as world:
        for agent in [world.spawn(tree, talker) for talker in talkers]:
            await agent.wait()


async def as_trio_tasks(talkers, calls):
    async def talk(talker):
        for _ in range(calls):
            with trio.move_on_after(PATIENCE):
                await talker.call()

    async with trio.open_nursery() as nursery:
        for talker in talkers:
            nursery.start_soon(talk, talker)


async def as_asyncio_tasks(talkers, calls):
    async def talk(talker):
        for _ in range(calls):
            async with asyncio.timeout(PATIENCE):
                await talker.call()

    async with asyncio.TaskGroup() as group:
        for talker in talkers:
            group.create_task(talk(talker))


async def converse(open_stream, run_crowd, agents, calls):
    talkers = []
    async with contextlib.AsyncExitStack() as stack:
        for _ in range(agents // 2):
            for end, asks in zip(socket.socketpair(), (True, False), strict=True):
                talkers.append(Talker(len(talkers), asks, *await open_stream(end, stack)))
        await run_crowd(talkers, calls)
    return talkers


def on_trio(run_crowd, agents, calls):
    return trio.run(converse, trio_stream, run_crowd, agents, calls)


def on_asyncio(run_crowd, agents, calls):
    return asyncio.run(converse(asyncio_stream, run_crowd, agents, calls))


ENGINES = {
    "trio agents": partial(on_trio, as_agents),
    "trio tasks": partial(on_trio, as_trio_tasks),
    "asyncio agents": partial(on_asyncio, as_agents),
    "asyncio tasks": partial(on_asyncio, as_asyncio_tasks),
}


def play(name, agents, calls):
    ENGINES[name](2, 1)  # imports are not the engine's running cost
    cpu, talkers = timed(ENGINES[name], agents, calls)
    return {"cpu_seconds": cpu, "checksum": checksum(talkers)}
