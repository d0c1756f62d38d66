"""Joins a running Ray cluster, and never starts one."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator


def check_address(address: str) -> None:
    """Allows only forms that join. Ray starts a cluster for others, such as "local" and "local://"."""
    source = ""
    if address == "auto":
        address, source = os.environ.get("RAY_ADDRESS") or "auto", " from RAY_ADDRESS"
    if not re.fullmatch(r"auto|(ray://)?[^/\s]+:\d+", address):
        raise ValueError(
            f"sapwood starts no cluster: give HOST:PORT of a running one, or auto; got {address!r}{source}"
        )


@contextlib.contextmanager
def joined(address: str) -> Iterator[None]:
    check_address(address)
    try:
        import ray
    except ImportError:
        raise ModuleNotFoundError("--ray needs Ray: install sapwood[ray]") from None
    try:
        # The logs of its workers would tear the view, and spoil the JSON.
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise ConnectionError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()
