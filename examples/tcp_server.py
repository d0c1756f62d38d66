"""A gatekeeper for each connection: `await agent.run()` in a trio TCP server.

The program starts the server on a free local port and visits it three times.
"""

import functools

import trio

from sapwood import Action, Agent, Condition, Node, Retry, Selector, Sequence, Timeout

PASSWORD = b"acorn"


def say(text: str) -> Node[trio.SocketStream]:
    return Action(lambda stream: stream.send_all(f"{text}\n".encode()), name=text)


async def gives_password(stream: trio.SocketStream) -> bool:
    line = b""
    while len(line) < 100 and (byte := await stream.receive_some(1)) not in (b"", b"\n"):
        line += byte
    return line.strip() == PASSWORD


ask = Sequence(say("Password?"), Condition(gives_password))
gatekeeper = Selector(Sequence(Timeout(Retry(ask, 2), 2.0), say("Come in.")), say("Go away."))


async def handle(stream: trio.SocketStream) -> None:
    try:
        await Agent(gatekeeper, stream).run()
    except trio.BrokenResourceError:  # a leaf's error leaves run(), and disturbs no other connection
        print("a visitor hung up")


async def visit(port: int, *answers: str) -> None:
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        await stream.send_all("".join(f"{answer}\n" for answer in answers).encode())
        heard = b"".join([chunk async for chunk in stream])
    print(f"{list(answers)}: {' '.join(heard.decode().splitlines())}")


async def main() -> None:
    async with trio.open_nursery() as nursery:
        listeners = await nursery.start(functools.partial(trio.serve_tcp, handle, 0, host="127.0.0.1"))
        port = listeners[0].socket.getsockname()[1]
        await visit(port, "oak", "acorn")
        await visit(port, "oak", "elm")
        await visit(port)  # silent, so the Timeout interrupts the read
        nursery.cancel_scope.cancel()


trio.run(main)
