"""Reads and writes a save's bytes, at a path or in a binary file."""

import errno
import io
import os
import stat
import sys
import time
from contextlib import suppress
from typing import IO, Any

from .envelope import MAGIC

File = str | os.PathLike[str] | IO[bytes]

# Windows' codes for a file that another program has open: access denied, sharing violation, lock violation.
_IN_USE = (5, 32, 33)
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 1.0, 2.0)  # in seconds, before each further attempt


def _check_binary(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or hasattr(file, "encoding"):
        raise TypeError(f"a save is bytes, but this file is open for text: open it with mode '{method[0]}b'")
    if not hasattr(file, method):
        raise TypeError(f"expected a path or a binary file, such as 'slot1.sav'; got {type(file).__name__}")


def read_file(file: File) -> bytes:
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as opened:
            return read_file(opened)
    _check_binary(file, "read")
    start = file.read(len(MAGIC))
    return start + file.read() if MAGIC.startswith(start) else start  # a foreign file may be of any size


def write_file(file: File, data: bytes) -> None:
    if isinstance(file, str | os.PathLike):
        _replace(os.path.realpath(file), data)
        return
    _check_binary(file, "write")
    written = file.write(data)
    while isinstance(file, io.RawIOBase) and written < len(data):  # an unbuffered file may take a part
        written += file.write(data[written:])
    if hasattr(file, "flush"):  # a full disk must show now, before a final save ends the world
        file.flush()


def _replace(path: str, data: bytes) -> None:
    """Whenever the process or the machine stops, `path` has the whole old file or the whole new one."""
    mode = None
    with suppress(FileNotFoundError):
        mode = os.stat(path).st_mode
    if mode is not None and not stat.S_ISREG(mode):  # a device or a pipe must not be replaced
        with open(path, "wb") as file:
            file.write(data)
        return
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        descriptor = os.open(temporary, flags, 0o666 if mode is None else 0o600)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None  # the user knows no temporary name
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            if mode is not None:
                os.chmod(temporary, stat.S_IMODE(mode))
            _sync(descriptor)
        _rename(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise
    with suppress(OSError):  # Windows and some file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # there `fsync` leaves the data in the drive's own cache
        import fcntl

        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # a network or FAT volume may not have it
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def _rename(temporary: str, path: str) -> None:
    """On Windows it fails while a virus scanner, an indexer or a sync client has either file open."""
    for pause in _PAUSES:
        try:
            return os.replace(temporary, path)
        except OSError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        time.sleep(pause)
    os.replace(temporary, path)
