"""Ctrl-C and sys.exit() in real processes."""

import signal
from pathlib import Path

import pytest

from .support import PATIENCE, python_process, read_until

SCRIPT = Path(__file__).with_name("shutdown_script.py")


@pytest.mark.parametrize("state", ["idle", "in-leaf", "exiting"])
@pytest.mark.parametrize("host", ["stepped", "trio", "bare-trio", "asyncio", "bare-asyncio"])
def test_every_cleanup_runs_once_from_the_inside_out(host, state):
    check_shutdown(host, state, signal.SIGINT)


def test_sigterm_can_be_made_to_act_as_ctrl_c():
    check_shutdown("stepped", "idle", signal.SIGTERM)


def check_shutdown(host, state, stop):
    with python_process(SCRIPT, host, state) as process:
        read_until(process, "ready")
        if state != "exiting":
            process.send_signal(stop)
        process.wait(PATIENCE)
        lines = [line for line in process.stdout.read().splitlines() if "blocked the thread" not in line]
    end = lines.index(f"ended by {'SystemExit' if state == 'exiting' else 'KeyboardInterrupt'}")
    cleanups = lines[:end]
    # asyncio complains of any SystemExit that passes through a TaskGroup.
    assert end == len(lines) - 1 or (host, state) == ("bare-asyncio", "exiting")
    assert sorted(cleanups) == sorted(f"{kind} {n}" for kind in ("leaf", "saved") for n in range(50))
    assert all(cleanups.index(f"leaf {n}") < cleanups.index(f"saved {n}") for n in range(50))
