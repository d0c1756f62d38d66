import re
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx
import pytest
import trio

from sapwood import Repeater, Wait, open_scheduler
from sapwood.inspector import open_inspector
from tests.inspector.support import gather_flock


def client(url):
    return httpx.AsyncClient(base_url=url, trust_env=False, timeout=60, verify=False)


async def test_it_prints_its_url_and_serves_all_that_the_page_needs(capsys, caplog):
    async with open_scheduler() as world, open_inspector(world) as url, client(url) as http:
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{24}/", url)
        wanted, fetched = {""}, set()
        while wanted:
            response = await http.get(name := wanted.pop())
            assert response.status_code == 200
            assert "default-src 'self'" in response.headers["content-security-policy"]
            fetched.add(name)
            wanted |= set(re.findall(r'(?:src=|href=|from )"(?:\./)?([^"]+)"', response.text)) - fetched
            assert all(re.fullmatch(r"\w+\.\w+", each) for each in wanted)
        assert {"page.css", "main.js", "timeline.js"} < fetched
    assert capsys.readouterr() == ("", f"sapwood inspector: {url}\n")
    assert not caplog.records


async def test_only_its_own_page_with_the_token_gets_in(capsys):
    async with open_scheduler() as world, open_inspector(world, quiet=True) as url, client(url) as http:
        origin = f"http://{urlsplit(url).netloc}"

        async def pause(base=url, **headers):
            return (
                await http.post(base + "api/control", json={"action": "pause"}, headers=headers)
            ).status_code

        assert await pause(origin + "/") == await pause(url[:-2] + "/") == await pause(origin + "/é/") == 403
        for host in ("example.test", "localhost.example.test"):
            assert await pause(host=host, origin=f"http://{host}") == 403
        for other in ("http://example.test", "null", "http://127.0.0.1:1"):
            assert await pause(origin=other) == 403
        assert (await http.get(origin)).status_code == 403
        assert not world.paused
        assert (
            await pause(origin=origin) == await pause(host="localhost:9", origin="http://localhost:9") == 200
        )
        assert world.paused
    assert capsys.readouterr().err == ""


async def test_bad_requests_get_a_reason():
    async with open_scheduler() as world, open_inspector(world) as url, client(url) as http:
        for body, status, reason in [
            ("{", 400, "not JSON"),
            ("[]", 400, "object"),
            (" " * 20_000, 413, "at most"),
        ]:
            response = await http.post("api/update", content=body)
            assert response.status_code == status and reason in response.text
        assert (await http.get("api/control")).status_code == 405
        assert (await http.get("_server.py")).status_code == 404


async def test_a_viewer_that_hangs_holds_up_neither_agents_nor_other_viewers_nor_the_exit(caplog):
    async with open_scheduler() as world, open_inspector(world) as url, client(url) as http:
        parts = urlsplit(url)
        deaf, mute = [await trio.open_tcp_stream(parts.hostname, parts.port) for _ in range(2)]
        start = f"{parts.path}%s HTTP/1.1\r\nHost: localhost\r\n"
        await deaf.send_all(f"GET {start % 'page.css'}\r\n".encode() * 200)
        await mute.send_all(f"POST {start % 'api/update'}Content-Length: 99\r\n\r\n{{".encode())
        assert await world.spawn(Repeater(Wait(0.001), 50)).wait()
        assert (await http.post("api/update", json={})).json()["world"]["wakeups"] > 50
    await deaf.aclose()
    await mute.aclose()
    assert not caplog.records


async def test_a_connection_that_is_not_http_does_not_end_the_program():
    async with open_scheduler() as world, open_inspector(world) as url, client(url) as http:
        for noise in (b"\x16\x03\x01 not HTTP\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\xff" * 99):
            async with await trio.open_tcp_stream("127.0.0.1", urlsplit(url).port) as stream:
                await stream.send_all(noise)
                await stream.receive_some()
        assert (await http.get("")).status_code == 200


async def test_leaving_frees_the_port_and_the_agents_and_keeps_the_error():
    async with open_scheduler() as world:
        (sheep,) = await gather_flock(world, 1)
        with pytest.raises(KeyError) as caught:
            async with open_inspector(world) as url, client(url) as http:
                await http.post("api/update", json={"agent": 0})
                assert sheep._state.observers
                raise KeyError("mine")
        assert caught.value.__context__ is None and not sheep._state.observers
        with trio.CancelScope() as scope:
            async with open_inspector(world, port=urlsplit(url).port) as second:
                scope.cancel()
                await trio.sleep_forever()
        assert urlsplit(second).port == urlsplit(url).port and second != url


async def test_bad_arguments():
    async def fails(error, reason, *args, **options):
        with pytest.raises(error, match=reason):
            async with open_inspector(*args, **options):
                pass

    async with open_scheduler() as world:
        await fails(TypeError, "Scheduler", "world")
        await fails(TypeError, "whole number", world, port="80")
        await fails(ValueError, "65535", world, port=70_000)
        with pytest.raises(RuntimeError, match="another thread"):
            await trio.to_thread.run_sync(open_inspector(world).__enter__)
        with socket.create_server(("127.0.0.1", 0)) as taken:
            await fails(OSError, "choose another port", world, port=taken.getsockname()[1])


def test_without_the_extra_the_error_shows_the_pip_line():
    script = """
import sys
sys.modules["hypercorn"] = sys.modules["starlette"] = None
import trio, sapwood, sapwood.inspector
async def main():
    async with sapwood.open_scheduler() as world, sapwood.inspector.open_inspector(world):
        pass
trio.run(main)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.rstrip().endswith('pip install "sapwood[web]"')
