"""Workers as child processes of the program."""

from __future__ import annotations

import contextlib
import ctypes
import multiprocessing.process
import multiprocessing.resource_tracker
import multiprocessing.spawn
import multiprocessing.util
import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from ._engines import answer_pickled, fulfil, script_path, stop_all
from ._signals import GROUP_SIGNALS
from ._worker import Request, Worker

_PR_SET_PDEATHSIG = 1

_starting = threading.Lock()


class ChildProcess:
    """A pipe and a thread. ProcessPoolExecutor waits for ever if its worker dies in the middle of a reply."""

    def __init__(self, is_replacement: bool) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(_Script(), far_end), name="sapwood worker", daemon=True
        )
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._do_jobs, name="sapwood link", daemon=True)
        self._thread.start()
        try:
            self._submit(partial(_start, self._process)).result()
        except BaseException:
            self._submit(self._process.kill)
            self._jobs.put(None)
            raise
        finally:
            far_end.close()
        # At the program's exit, multiprocessing would send SIGTERM, and wait for ever.
        self._at_exit = multiprocessing.util.Finalize(None, stop_all, ([self],), exitpriority=0)

    def _do_jobs(self) -> None:
        """Linux ends a worker with the thread that started it, so this one starts it, and outlasts it."""
        while job := self._jobs.get():
            job()
        self._pipe.close()

    def _submit(self, work: Callable[[], object]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put(partial(fulfil, future, work))
        return future

    def send(self, request: Request) -> Future[Any]:
        return self._submit(partial(self._ask, pickle.dumps(request)))

    def _ask(self, request: bytes) -> bytes:
        try:
            self._pipe.send_bytes(request)
            return self._pipe.recv_bytes()
        except (EOFError, OSError):
            self._process.join(1)
            raise ChildProcessError(f"its exit code is {self._process.exitcode}") from None

    def dismiss(self) -> None:
        self._submit(partial(self._pipe.send_bytes, b""))

    def wait(self, seconds: float) -> None:
        self._process.join(seconds)

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._jobs.put(None)
        self._at_exit.cancel()


class _Script:
    """Imports the program's script as it is unpickled, unless multiprocessing has found it and done so."""

    def __reduce__(self) -> Any:
        if sys.modules["__main__"].__spec__ is None and (path := script_path()):
            return multiprocessing.spawn.import_main_path, (os.path.normpath(path),)
        return tuple, ()


def _start(process: multiprocessing.process.BaseProcess) -> None:
    """The child inherits the mask of this thread, and so is deaf even while it imports."""
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, GROUP_SIGNALS)
        multiprocessing.resource_tracker.ensure_running()  # whose own start lifts a part of the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, GROUP_SIGNALS)
    # A daemon, such as a web server's worker, may have no children lest they be orphaned. Ours never are.
    program = multiprocessing.current_process()
    with _starting:
        was_daemon, program.daemon = program.daemon, False
        try:
            process.start()
        finally:
            program.daemon = was_daemon


def _serve(script: object, pipe: Any) -> None:
    for number in GROUP_SIGNALS:  # they are the program's to handle, and it needs its workers to save
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":  # this works even if a leaf holds the interpreter's lock for good
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    worker = Worker()
    with contextlib.suppress(EOFError, OSError):
        while request := pipe.recv_bytes():
            reply = answer_pickled(worker, request)
            _flush_output()
            pipe.send_bytes(reply)
    worker.end()


def _flush_output() -> None:
    """What a round has printed is then in its place among the program's lines, and safe from a loss."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):  # there is none, or it is closed
            stream.flush()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
