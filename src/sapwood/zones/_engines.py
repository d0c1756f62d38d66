"""Where workers run. An engine is a function that starts one, and gives a link to it."""

from __future__ import annotations

import contextlib
import contextvars
import pickle
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from importlib.machinery import SourceFileLoader
from typing import Any, Protocol, TypeAlias

import trio

from ._errors import PackedError
from ._worker import FAREWELL, Reply, Request, Worker

# How long a worker may take to end by itself, and so to write out its files.
_PATIENCE_SECONDS = 5


class Link(Protocol):
    def send(self, request: Request) -> Future[Any]:
        """One at a time. Gives the Reply, or its pickle; any error means that the worker is gone."""

    def dismiss(self) -> None:
        """Ask the worker to end as a program does, when it has answered."""

    def wait(self, seconds: float) -> None:
        """For a dismissed worker to end."""

    def kill(self) -> None:
        """End the worker, whatever it is doing."""


Engine: TypeAlias = Callable[[bool], Link]  # told whether it replaces one that was lost


def stop_all(links: list[Link]) -> None:
    """They end side by side. None is left, even if Ctrl-C comes meanwhile."""
    with contextlib.ExitStack() as kills:
        for link in links:
            kills.callback(link.kill)
        for link in links:
            link.dismiss()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for link in links:
            link.wait(max(0.0, deadline - time.monotonic()))


def script_path() -> str | None:
    """Python takes `__file__` from a script when its last line has run, though threads and atexit go on."""
    loader = getattr(sys.modules["__main__"], "__loader__", None)
    return loader.path if isinstance(loader, SourceFileLoader) else None


def fulfil(future: Future[Any], work: Callable[[], object]) -> None:
    """For plain threads. An executor takes no work once the main thread has ended."""
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def answer_pickled(worker: Worker, request: bytes) -> bytes:
    try:
        return pickle.dumps(worker.answer(pickle.loads(request)))
    except Exception as error:  # such as a module of the game's that cannot be imported here
        return pickle.dumps(Reply({}, PackedError.of(error)))


class ThisProcess:
    def __init__(self, is_replacement: bool) -> None:
        self._worker = Worker()

    def send(self, request: Request) -> Future[Any]:
        def answer() -> Reply:
            """Other workers do not see the program's context variables either."""
            return contextvars.Context().run(self._worker.answer, request)

        future: Future[Reply] = Future()
        if trio.lowlevel.in_trio_task():  # in which no world can be stepped
            (thread := threading.Thread(target=fulfil, args=(future, answer))).start()
            try:
                future.result()
            finally:
                thread.join()
        else:
            future.set_result(answer())
        return future

    def dismiss(self) -> None:
        self.send(FAREWELL)

    def wait(self, seconds: float) -> None:
        pass

    def kill(self) -> None:
        pass
