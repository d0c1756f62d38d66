"""Where workers run. An engine is a function that starts one, and gives a link to it."""

from __future__ import annotations

import contextlib
import contextvars
import multiprocessing.resource_tracker
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeAlias

import trio

from ._errors import PackedError
from ._worker import Reply, Request, Worker


class Link(Protocol):
    def send(self, request: Request) -> Future[Any]:
        """One at a time. Gives the Reply, or its pickle; any error means that the worker is gone."""

    def stop(self) -> None:
        """End the worker, whatever it is doing. A second call does nothing."""


Engine: TypeAlias = Callable[[bool], Link]  # told whether it replaces one that was lost


def answer_pickled(worker: Worker, request: bytes) -> bytes:
    try:
        return pickle.dumps(worker.answer(pickle.loads(request)))
    except Exception as error:  # such as a module of the game's that cannot be imported here
        return pickle.dumps(Reply({}, PackedError.of(error)))


class ThisProcess:
    def __init__(self, is_replacement: bool) -> None:
        self._worker = Worker()

    def send(self, request: Request) -> Future[Any]:
        answer = contextvars.Context().run  # other workers do not see the program's variables either
        if trio.lowlevel.in_trio_task():  # in which no world can be stepped
            with ThreadPoolExecutor(1) as thread:
                reply = thread.submit(answer, self._worker.answer, request).result()
        else:
            reply = answer(self._worker.answer, request)
        future: Future[Reply] = Future()
        future.set_result(reply)
        return future

    def stop(self) -> None:
        self.send(Request(None, [], {}))


class ChildProcess:
    """A pipe and a thread. ProcessPoolExecutor waits for ever if its worker dies in the middle of a reply."""

    def __init__(self, is_replacement: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), name="sapwood worker", daemon=True)
        with _ctrl_c_held_back():
            self._process.start()
        far_end.close()
        self._thread = ThreadPoolExecutor(1, "sapwood link")

    def send(self, request: Request) -> Future[Any]:
        return self._thread.submit(self._ask, pickle.dumps(request))

    def _ask(self, request: bytes) -> bytes:
        try:
            self._pipe.send_bytes(request)
            return self._pipe.recv_bytes()
        except (EOFError, OSError):
            self._process.join(1)
            raise ChildProcessError(f"its exit code is {self._process.exitcode}") from None

    def stop(self) -> None:
        self._process.kill()
        self._thread.shutdown()
        self._process.join()
        self._pipe.close()


@contextlib.contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A child that starts in the block is deaf to it even while it imports."""
    if sys.platform == "win32":
        yield
        return
    multiprocessing.resource_tracker.ensure_running()  # whose own start would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(pipe: Any) -> None:
    signal.signal(
        signal.SIGINT, signal.SIG_IGN
    )  # Ctrl-C reaches the whole group, and is the program's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    worker = Worker()
    try:
        while True:
            pipe.send_bytes(answer_pickled(worker, pipe.recv_bytes()))
    except (EOFError, OSError):
        os._exit(0)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
