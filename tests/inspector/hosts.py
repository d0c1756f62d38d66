"""An inspected world on each host, in a thread of its own, and a viewer who talks HTTP to it."""

import contextlib
import queue
import threading
import time
from concurrent.futures import Future

import httpx
from anyio.from_thread import start_blocking_portal

from sapwood import Scheduler, open_scheduler
from sapwood.inspector import open_inspector

LOOPS = ("trio", "asyncio")
HOSTS = (*LOOPS, "stepping", "idle")  # the last two: a game that steps flat out, and one that never does


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Viewer(httpx.Client):
    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, timeout=60, verify=False)

    def ask(self, name, **question):
        return self.post(f"api/{name}", json=question).raise_for_status().json()

    def do(self, action, **question):
        self.ask("control", action=action, **question)

    def world(self):
        return self.ask("update")["world"]


class Game:
    """`call` runs a function on the world's thread."""

    def __init__(self, world, call, enter):
        self.world, self.call, self._enter = world, call, enter

    @contextlib.contextmanager
    def inspected(self):
        with self._enter(open_inspector(self.world, quiet=True)) as url, Viewer(url) as viewer:
            yield viewer


@contextlib.contextmanager
def open_game(host):
    if host in LOOPS:
        with start_blocking_portal(host) as portal:
            enter = portal.wrap_async_context_manager
            with enter(open_scheduler(slow_leaf=None)) as world:
                yield Game(world, portal.call, enter)
        return
    world, calls, over = Scheduler(), queue.SimpleQueue(), threading.Event()

    def play():
        with world:
            while not over.is_set():
                with contextlib.suppress(queue.Empty):
                    function, result = calls.get(block=host == "idle", timeout=0.01)
                    result.set_result(function())
                if host == "stepping":
                    world.step(0.001)

    def call(function):
        calls.put((function, result := Future()))
        return result.result(60)

    (thread := threading.Thread(target=play)).start()
    try:
        yield Game(world, call, lambda block: block)
    finally:
        over.set()
        thread.join()
