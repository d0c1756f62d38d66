"""The monster workload out of step: with staggered starts, and with irregular durations."""

from . import crowds, paces
from .measure import side_by_side

PACES = {"staggered": paces.staggered, "irregular": paces.irregular}
UNITS = {  # sums of seconds would drift, so the engines that do not round count whole milliseconds
    "floor": paces.MILLISECONDS,
    "simpy_script": paces.MILLISECONDS,
    "sapwood_stepped": paces.SECONDS,
    "sapwood_trio": paces.SECONDS,
}


def play(name, pace, agents, seconds):
    return crowds.play(name, agents, seconds, PACES[pace](UNITS[name]))


def measure(agents, seconds, rounds, status):
    runs = {pace: side_by_side(play, UNITS, (pace, agents, seconds), rounds, status) for pace in PACES}
    return {"agents": agents, "seconds": seconds, "paces": runs}
