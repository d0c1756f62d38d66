"""Errors of zones, and how they cross from a worker to the program."""

from __future__ import annotations

import contextlib
import pickle
import traceback

import attrs


class ZoneError(Exception):
    """The zones cannot go on: a worker has died or hangs, or a zone is in no known state."""


class RemoteTraceback(Exception):
    """The cause of an error that has crossed. Its text is the traceback from where it was raised."""


@attrs.frozen
class PackedError:
    pickled: bytes | None
    summary: str
    traceback: str

    @staticmethod
    def of(error: BaseException) -> PackedError:
        pickled = None
        with contextlib.suppress(Exception):
            pickled = pickle.dumps(error) if isinstance(error, Exception) else None
        summary = "".join(traceback.format_exception_only(error)).strip()
        return PackedError(pickled, summary, "".join(traceback.format_exception(error)))

    def unpack(self, zone: str | None) -> Exception:
        """Of its own class, if that can be pickled."""
        error: Exception = RuntimeError(self.summary)
        with contextlib.suppress(Exception):
            error = pickle.loads(self.pickled or b"")
        object.__setattr__(error, "__cause__", RemoteTraceback(f"\n{self.traceback.rstrip()}"))
        if zone is not None:
            vars(error).setdefault("__notes__", []).append(f"in zone {zone!r}")
        return error
