"""Reads a suspended `async def` as data, and starts a twin of it at the same await.

Nothing that is handed out depends on the version of Python, so a coroutine that was read on one can be
resumed on another. What cannot be continued exactly raises `Unresumable`.

    sources      finds the syntax of a code object, and proves that it is what is running
    fingerprint  names that syntax
    compiling    compiles it again
    syntax       numbers a function's awaits
    slots        says from the syntax what the stack holds at an await
    points       keeps all of that for each function
    bytecode     says at which await an instruction is, and what is passing each `finally` there
    referents    checks how this interpreter shows a frame to the garbage collector
    layouts      finds each held value on the stack
    reading      takes a frame apart
    twins        writes the rest of a function, from one await on
    standins     lets a twin into a `with` or a loop that has already begun
    resuming     starts a twin
"""

from .errors import Unresumable
from .points import AwaitPoint, point_of, waits_in_cleanup
from .reading import read
from .resuming import resume
from .sources import find_code, name_code, remember_source

__all__ = [
    "AwaitPoint",
    "Unresumable",
    "find_code",
    "name_code",
    "point_of",
    "read",
    "remember_source",
    "resume",
    "waits_in_cleanup",
]
