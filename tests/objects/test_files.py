"""What other systems need of an atomic write, tried with stand-ins for their calls."""

import errno
import os
import sys
import time
import types

import pytest

from sapwood._objects.files import write_file


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "slot1.sav").write_bytes(b"old")
    return path


def hold_file(monkeypatch, attempts, winerror=32):
    """Gives the list of the pauses that are made."""
    replace, pauses = os.replace, []

    def replace_unless_held(*paths):
        if len(pauses) < attempts:
            error = PermissionError(errno.EACCES, "in use by another process")
            error.winerror = winerror
            raise error
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_unless_held)
    monkeypatch.setattr(time, "sleep", pauses.append)
    return pauses


@pytest.mark.parametrize("winerror", [5, 32])
def test_a_save_waits_for_a_scanner_to_let_go(path, monkeypatch, winerror):
    pauses = hold_file(monkeypatch, 3, winerror)
    write_file(path, b"new")
    assert (path.read_bytes(), len(pauses)) == (b"new", 3)


@pytest.mark.parametrize(("winerror", "waits"), [(32, True), (None, False)])
def test_a_refusal_that_lasts_is_raised_and_leaves_the_old_file(path, monkeypatch, winerror, waits):
    pauses = hold_file(monkeypatch, 1000, winerror)
    with pytest.raises(PermissionError):
        write_file(path, b"new")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"old"]
    assert bool(pauses) == waits
    assert sum(pauses) < 10


def save_on_macos(monkeypatch, path, failure=None):
    calls = []

    def fcntl(descriptor, command):
        calls.append((command, path.read_bytes()))
        if failure:
            raise OSError(failure, os.strerror(failure))

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "fcntl", types.SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
        patch.setattr(os, "fsync", lambda descriptor: calls.append(("plain", path.read_bytes())))
        patch.setattr(sys, "platform", "darwin")
        write_file(path, b"new")
    return calls


def test_macos_flushes_the_drive_before_and_after_the_rename(path, monkeypatch):
    assert save_on_macos(monkeypatch, path) == [("full", b"old"), ("full", b"new")]


def test_a_volume_that_cannot_be_flushed_is_synced(path, monkeypatch):
    assert save_on_macos(monkeypatch, path, errno.ENOTSUP)[:2] == [("full", b"old"), ("plain", b"old")]


def test_a_failing_drive_keeps_the_old_file(path, monkeypatch):
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        save_on_macos(monkeypatch, path, errno.EIO)
    assert path.read_bytes() == b"old"
