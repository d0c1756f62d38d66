"""A workload like the demo's, on sapwood and on SimPy: fighters that act on each other."""

from ..measure import timed
from ..monsters import checksum
from .script import on_simpy
from .tree import on_sapwood

ENGINES = {"sapwood": on_sapwood, "simpy": on_simpy}


def play(name, agents, seconds):
    ENGINES[name](10, 1)  # imports are not the engine's running cost
    cpu, fighters = timed(ENGINES[name], agents, seconds)
    return {"cpu_seconds": cpu, "checksum": checksum(fighters)}
