"""Workers as actors of the Ray cluster that the program has joined."""

from __future__ import annotations

import linecache
import pickle
import re
import sys
import types
from concurrent.futures import Future
from functools import partial
from typing import Any

import attrs

from ._engines import answer_pickled, script_path
from ._errors import PackedError
from ._worker import Reply, Request, Worker

_SCRIPT_NAME = "__mp_main__"  # as in a child process; multiprocessing makes it the program's __main__ too
_MAIN_GUARD = (
    "a script must call ray.init and make its Zones beneath "
    '`if __name__ == "__main__":`, as each worker imports it'
)
_SEND_CODE = (
    "each node needs your game and what it imports: "
    'install them there, or give ray.init runtime_env={"working_dir": "."}'
)

_is_importing_script = False


def _ray() -> Any:
    try:
        import ray
    except ImportError:
        raise ImportError('engine="ray" needs Ray: install sapwood with its extra, as ".[ray]"') from None
    return ray


def _joined_ray() -> Any:
    if not _ray().is_initialized():  # or Ray would start a cluster by itself
        raise RuntimeError(
            'engine="ray" needs a cluster: join one first, with ray.init(address=...), '
            "and stay in it until the zones are closed"
        )
    return _ray()


@attrs.frozen
class _Script:
    """The program's main module. It goes as text, since its path means nothing on another machine."""

    path: str
    package: str | None
    lines: list[str]

    @staticmethod
    def of_program() -> _Script | None:
        main = sys.modules["__main__"]
        path = getattr(main, "__file__", None) or script_path() or ""
        lines = linecache.getlines(path, vars(main))
        return _Script(path, main.__package__, lines) if lines else None

    def run_in(self, module: types.ModuleType) -> None:
        global _is_importing_script
        vars(module).update(__file__=self.path, __package__=self.package)
        linecache.cache[self.path] = (0, None, self.lines, self.path)  # for tracebacks
        _is_importing_script = True
        try:
            exec(compile("".join(self.lines), self.path, "exec", dont_inherit=True), vars(module))
        except Exception as error:
            error.add_note(_SEND_CODE if isinstance(error, ImportError) else _MAIN_GUARD)
            raise
        finally:
            _is_importing_script = False


class _Actor:
    def __init__(self, script: _Script | None, needs_script: bool) -> None:
        self._worker, self._has_started = Worker(), False
        self._script, self._needs_script = script, needs_script
        self._main = sys.modules["__main__"] = sys.modules[_SCRIPT_NAME] = types.ModuleType(_SCRIPT_NAME)
        # A later call may be the first to need the script. One that is never needed is never run.
        vars(self._main)["__getattr__"] = self._find_in_script

    def _find_in_script(self, name: str) -> Any:
        if name.startswith("__"):  # asked of every module, by inspect and the like
            raise AttributeError(name)
        self._import_script()
        return getattr(self._main, name)

    def _import_script(self) -> None:
        if self._script is None:
            raise RuntimeError("a worker cannot import what was typed at a prompt: put it into a module")
        del vars(self._main)["__getattr__"]
        self._needs_script = False
        self._script.run_in(self._main)

    def answer(self, request: bytes) -> bytes:
        try:
            if self._needs_script:
                self._import_script()
            if not self._has_started:
                _check_imports(request)
                self._has_started = True
        except Exception as error:
            return pickle.dumps(Reply({}, PackedError.of(error)))
        return answer_pickled(self._worker, request)

    def end(self) -> None:
        self._worker.end()


def _check_imports(request: bytes) -> None:
    """The first request names the catalog, and so the game's module."""
    try:
        pickle.loads(request)
    except ImportError as error:
        error.add_note(_SEND_CODE)
        raise


class RayActor:
    def __init__(self, needs_script: bool, is_replacement: bool) -> None:
        if _is_importing_script:  # or each actor would start more
            raise RuntimeError("a worker cannot make Zones while it imports the script")
        # What is left of a cluster that has lost a node may have no CPU to spare.
        options = {"num_cpus": 0 if is_replacement else 1, "scheduling_strategy": "SPREAD"}
        self._actor = _joined_ray().remote(**options)(_Actor).remote(_Script.of_program(), needs_script)

    def send(self, request: Request) -> Future[Any]:
        _joined_ray()
        reply: Future[bytes] = Future()
        self._actor.answer.remote(pickle.dumps(request)).future().add_done_callback(partial(_pass_on, reply))
        return reply

    def dismiss(self) -> None:
        self._end = self._actor.end.remote() if _ray().is_initialized() else None

    def wait(self, seconds: float) -> None:
        if self._end is not None:
            _ray().wait([self._end], timeout=seconds)

    def kill(self) -> None:
        if _ray().is_initialized():
            _ray().kill(self._actor)


def _pass_on(reply: Future[bytes], answer: Future[bytes]) -> None:
    """Ray's account of a death has many lines, and is to stand in the middle of a sentence."""
    if (error := answer.exception()) is None:
        reply.set_result(answer.result())
    else:
        account = re.sub(r"\n\t(class_name|actor_id|namespace): .*", "", str(error))
        reply.set_exception(ChildProcessError(" ".join(account.split())))
