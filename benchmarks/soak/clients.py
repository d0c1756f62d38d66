"""The soak's clients, in a process of their own so that the memory and the tasks measured are the server's.

They play until standard input closes, and then print what they did as JSON.
"""

import contextlib
import json
import logging
import random
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import attrs
import trio
from websockets.exceptions import ConnectionClosed, InvalidMessage
from websockets.trio.client import ClientConnection, connect

IDLE_TIMEOUT = 8.0  # the server's, for the soak
ONE_HONEST_IN = 10
_CONNECTING: dict[str, Any] = dict.fromkeys(["proxy", "compression", "open_timeout", "ping_interval"])
NONSENSE = ["{", "[]", "null", "[" * 1000, "x" * 5000, b"\x00\xff", '{"move": [NaN, 1e999]}', '{"answer": 7}']


@attrs.define
class Client:
    socket: ClientConnection
    dice: random.Random

    async def send(self, **order: object) -> None:
        await self.socket.send(json.dumps(order))

    async def view_where(self, condition: Callable[[Any], object]) -> Any:
        while not condition(view := json.loads(await self.socket.recv())):
            await self.send(move=[0, 0])  # shows the server that we are alive
        return view

    async def choose(self, choice: str) -> None:
        view = await self.view_where(lambda view: choice in view["choices"])
        await self.send(answer=choice, question=view["question"])

    async def ask_for_sword(self) -> None:
        await self.send(talk=True)
        await self.choose("sword")


async def buy(client: Client) -> None:
    await client.ask_for_sword()
    await client.choose("yes")
    await client.view_where(lambda view: view["you"]["gold"] < 30)
    await client.socket.aclose()


async def roam(client: Client) -> None:
    await client.send(move=[client.dice.choice([-1, 1]), client.dice.uniform(-1, 1)])
    time_to_go = trio.current_time() + 45  # under lag, fifty views take over a minute with no long wait
    for _ in range(client.dice.randrange(10, 50)):
        await client.socket.recv()
        await client.send(swing=True)
        if trio.current_time() > time_to_go:
            break


async def vanish_in_mid_sentence(client: Client) -> None:
    await client.ask_for_sword()
    await trio.sleep(client.dice.choice([0, 0.005, 0.05, 0.5]))


async def stall(client: Client) -> None:
    await client.send(talk=True)
    await trio.sleep(client.dice.uniform(0.2, 1.5) * IDLE_TIMEOUT)  # neither reads nor writes


async def send_nonsense(client: Client) -> None:
    await client.send(talk=True)
    for _ in range(client.dice.choice([1, 40])):
        await client.socket.send(client.dice.choice(NONSENSE))
    await client.view_where(lambda _: False)


async def break_the_protocol(client: Client) -> None:
    await client.socket.recv()
    await client.socket.stream.send_all(client.dice.randbytes(200))
    await trio.sleep(0.2)


async def flood(client: Client) -> None:
    for question in range(100):
        orders = [{"talk": True}, {"answer": "sword", "question": question}, {"move": [0, 1]}]
        await client.send(**client.dice.choice(orders))


VICES = [roam, vanish_in_mid_sentence, stall, send_nonsense, break_the_protocol, flood]


async def play(url: str, dice: random.Random, honest: bool, tally: Counter[str]) -> None:
    await trio.sleep(dice.uniform(0, 1))
    while True:
        act = buy if honest else dice.choice(VICES)
        tally[act.__name__] += 1
        try:
            with trio.fail_after(60), trio.CancelScope() as visit:
                async with connect(url, **_CONNECTING) as socket:
                    try:
                        await act(Client(socket, dice))
                    finally:
                        await trio.aclose_forcefully(socket.stream)  # no goodbye
                    visit.cancel()  # or the library would wait for one
            tally["purchases"] += honest
        except* (
            ConnectionClosed,
            InvalidMessage,  # dropped before the handshake
            trio.BrokenResourceError,
            trio.ClosedResourceError,
            trio.BusyResourceError,
        ):
            tally["failed purchases"] += honest
        except* trio.TooSlowError:
            tally["kept waiting"] += 1
        await trio.sleep(dice.uniform(0, 1 if honest else 15))


async def main(url: str, count: int, seed: int) -> None:
    tally: Counter[str] = Counter()
    async with trio.open_nursery() as nursery:
        for number in range(count):
            nursery.start_soon(
                play, url, random.Random(f"{seed}/{number}"), number % ONE_HONEST_IN == 0, tally
            )
        await trio.to_thread.run_sync(sys.stdin.read, abandon_on_cancel=True)
        nursery.cancel_scope.cancel()
    print(json.dumps(tally))


if __name__ == "__main__":
    logging.getLogger("websockets").setLevel(logging.CRITICAL)  # it objects to sockets closed under it
    with contextlib.suppress(KeyboardInterrupt):
        trio.run(main, sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
