"""Workers as actors of the Ray cluster that the program has joined."""

from __future__ import annotations

import multiprocessing.spawn
import os
import pickle
import sys
from concurrent.futures import Future
from typing import Any

from ._engines import answer_pickled
from ._worker import Request, Worker


def _ray() -> Any:
    try:
        import ray
    except ImportError:
        raise ImportError('engine="ray" needs Ray: install sapwood with its extra, as ".[ray]"') from None
    return ray


class _Actor:
    def __init__(self, script: str | None) -> None:
        if script is not None:  # as a child process would
            multiprocessing.spawn.import_main_path(script)
        self._worker = Worker()

    def answer(self, request: bytes) -> bytes:
        return answer_pickled(self._worker, request)


class RayActor:
    def __init__(self, needs_script: bool, is_replacement: bool) -> None:
        ray = _ray()
        if not ray.is_initialized():  # or Ray would start a cluster by itself
            raise RuntimeError('engine="ray" needs a cluster: join one first, with ray.init(address=...)')
        script = os.path.abspath(sys.modules["__main__"].__file__ or "") if needs_script else None
        # What is left of a cluster that has lost a node may have no CPU to spare.
        options = {"num_cpus": 0 if is_replacement else 1, "scheduling_strategy": "SPREAD"}
        self._actor = ray.remote(**options)(_Actor).remote(script)

    def send(self, request: Request) -> Future[Any]:
        return self._actor.answer.remote(pickle.dumps(request)).future()  # type: ignore[no-any-return]

    def stop(self) -> None:
        if _ray().is_initialized():
            _ray().kill(self._actor)
