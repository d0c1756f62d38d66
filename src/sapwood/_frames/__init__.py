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
    liveness     says which variables may still be read
    sketches     is what a save keeps of a function, in case it is edited
    counterparts finds an await again after an edit
"""

from .counterparts import Counterpart, check_together, counterpart_of
from .errors import Unresumable
from .liveness import live_at
from .points import AwaitPoint, outline_for, point_of, waits_in_cleanup
from .reading import read
from .resuming import resume
from .sketches import Sketch, read_sketch, sketch_at
from .sources import find_code, name_code, remember_source

__all__ = [
    "AwaitPoint",
    "Unresumable",
    "Counterpart",
    "Sketch",
    "check_together",
    "counterpart_of",
    "live_at",
    "outline_for",
    "read_sketch",
    "sketch_at",
    "find_code",
    "name_code",
    "point_of",
    "read",
    "remember_source",
    "resume",
    "waits_in_cleanup",
]
