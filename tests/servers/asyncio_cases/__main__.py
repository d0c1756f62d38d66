"""Runs every case, on the event loop of the module that is named on the command line."""

import argparse
import asyncio
import importlib
import sys

from .harness import CASES, run_case

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("loop", choices=["asyncio", "uvloop"], nargs="?", default="asyncio")
library = importlib.import_module(parser.parse_args().loop)


def new_current_loop():
    """asyncio.run makes its loop the current one, but a Runner leaves that to its factory."""
    loop = library.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


for name, fn in CASES.items():
    print(name, file=sys.stderr)
    run_case(fn, new_current_loop)
print(len(CASES), "passed")
