import contextlib
import os
import subprocess
import sys
import time


def is_gone(pid, seconds=30):
    for _ in range(seconds * 20):
        try:
            with open(f"/proc/{pid}/stat") as file:
                if file.read().rpartition(")")[2].split()[0] == "Z":
                    return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.05)
    return False


@contextlib.contextmanager
def running(folder, *arguments, **environment):
    """A Python program that does not outlive the block."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=folder, env=os.environ | environment, **pipes) as program:
        try:
            yield program
        finally:
            program.kill()
