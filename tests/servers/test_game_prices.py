"""The example game against a price service on loopback that refuses, hangs, or answers nonsense."""

import contextlib
import functools
import socket as sockets

import pytest
import trio

from examples.game_server import shop
from examples.game_server.server import open_game

from .game import ask_for, choose, hears, join, no_errors_are_logged, view_where  # noqa: F401
from .support import until

START_OF_A_LONG_ANSWER = b'HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n{"gold": 1'


def response(body, status="200 OK", header="Content-Type: application/json"):
    body = body.encode() if isinstance(body, str) else body
    return f"HTTP/1.1 {status}\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


NOT_PRICES = ["null", "-5", "0", '"10"', "true", "9.5", "10.0", "NaN", "Infinity", "1e999", "10001", "[10]"]
NONSENSE = {
    **{f"gold {value}": response(f'{{"gold": {value}}}') for value in NOT_PRICES},
    "gold of 400 digits": response(f'{{"gold": {"9" * 400}}}'),
    "html": response("<h1>Please log in</h1>", header="Content-Type: text/html"),
    "other keys": response('{"price": 10}'),
    "a list": response("[10]"),
    "a bare number": response("10"),
    "deep nesting": response("[" * 4000),
    "not utf-8": response(b'{"gold": \xff}'),
    "not gzip": response('{"gold": 10}', header="Content-Encoding: gzip"),
    "204": response("", "204 No Content"),
    "302": response('{"gold": 10}', "302 Found", "Location: /elsewhere"),
    "503": response('{"gold": 10}', "503 Service Unavailable"),
    "not http": b"hello\r\n\r\n",
    "cut off": START_OF_A_LONG_ANSWER,
    "hangs up": b"",
}


@pytest.fixture(autouse=True)
def parting_words_stay(monkeypatch):
    monkeypatch.setattr(shop, "PARTING_SECONDS", 600)


@contextlib.asynccontextmanager
async def service_that_sends(data, *, then_hangs=False):
    """Gives its port, and the connections that are open."""
    connections = set()

    async def reply(stream):
        connections.add(stream)
        with contextlib.suppress(trio.BrokenResourceError):
            await stream.receive_some()
            await stream.send_all(data)
            if not then_hangs:
                await stream.send_eof()
            async for _ in stream:
                pass
        connections.remove(stream)

    async with trio.open_nursery() as nursery:
        (listener,) = await nursery.start(functools.partial(trio.serve_tcp, reply, 0, host="127.0.0.1"))
        yield listener.socket.getsockname()[1], connections
        nursery.cancel_scope.cancel()


async def check_that_the_shop_gets_over(port, connections=(), price_timeout=600):
    """The player is told and pays nothing, and can buy once the real service is back."""
    async with open_game(monsters=0, patience=600, price_timeout=price_timeout) as game, join(game) as socket:
        real_service, game.shop.prices.base_url = game.shop.prices.base_url, f"http://127.0.0.1:{port}"
        await ask_for(socket, "sword")
        view = await view_where(socket, lambda view: "price" in view["speech"] or "Deal?" in view["speech"])
        assert view["speech"] == "I cannot get a price just now. Try me later."
        assert (view["you"]["gold"], game.shop.promised.total()) == (30, 0)
        await until(lambda: not connections)

        game.shop.prices.base_url, game.shop.price_timeout = real_service, 600
        await ask_for(socket, "sword")
        await choose(socket, "yes")
        assert (await hears(socket, "pleasure"))["you"]["gold"] == 5


@pytest.mark.parametrize("data", NONSENSE.values(), ids=NONSENSE)
async def test_nonsense_is_no_price(data, caplog):
    async with service_that_sends(data) as (port, _):
        await check_that_the_shop_gets_over(port)
    assert "no price for the sword" in caplog.text


async def test_a_service_that_refuses_connections(caplog):
    with sockets.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        await check_that_the_shop_gets_over(not_listening.getsockname()[1])
    assert "ConnectError" in caplog.text


@pytest.mark.parametrize("data", [b"", START_OF_A_LONG_ANSWER], ids=["at once", "in mid-answer"])
async def test_a_service_that_hangs_is_given_up(data):
    async with service_that_sends(data, then_hangs=True) as (port, connections):
        await check_that_the_shop_gets_over(port, connections, price_timeout=0.5)


async def test_an_endless_answer_is_not_read_to_its_end(caplog):
    endless = START_OF_A_LONG_ANSWER + b"0" * 1_000_000
    async with service_that_sends(endless, then_hangs=True) as (port, connections):
        await check_that_the_shop_gets_over(port, connections)
    assert "too long" in caplog.text


@pytest.mark.parametrize("gold", [1, 10_000])
async def test_any_sound_price_is_offered(gold):
    async with (
        service_that_sends(response(f'{{"gold": {gold}, "valid": "today"}}')) as (port, _),
        open_game(monsters=0, price_timeout=600) as game,
        join(game) as socket,
    ):
        game.shop.prices.base_url = f"http://127.0.0.1:{port}"
        await ask_for(socket, "sword")
        assert (await hears(socket, "Deal?"))["speech"] == f"For the sword, {gold} gold. Deal?"
