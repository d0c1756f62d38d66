"""The parts of a run, and how large each is."""

from functools import partial

import attrs

from . import (
    colony,
    compiling,
    crowds,
    demo,
    guards,
    hosted,
    irregular,
    observing,
    overhead,
    reactive,
    saving,
    skirmish,
    sockets,
    xml_reactive,
    zones,
)
from .measure import best_of, in_fresh_process, side_by_side


@attrs.frozen
class Sizes:
    rounds: int = 3
    agents: int = 10_000
    game_seconds: int = 30
    demo_seconds: int = 15
    crowds: tuple = (1000, 10_000, 100_000, 1_000_000)
    talkers: int = 500  # a socket each, well within the usual limit of 1,024 open files
    calls: int = 50
    repeats: int = 50_000
    trees: tuple = (10_000, 100_000, 1_000_000)
    hosted_agents: int = 100_000
    real_seconds: float = 10
    zoned_agents: int = 100_000
    zoned_seconds: int = 10
    exchanges: int = 5
    items: int = 100_000  # at the top of a module


FULL = Sizes()
QUICK = Sizes(
    rounds=1,
    agents=100,
    game_seconds=10,
    demo_seconds=5,
    crowds=(20,),
    talkers=10,
    calls=5,
    repeats=1000,
    trees=(1000,),
    hosted_agents=1000,
    real_seconds=0.3,
    zoned_agents=200,
    zoned_seconds=2,
    exchanges=1,
    items=1000,
)


def _against_simpy(workload, sizes, status):
    args = sizes.agents, sizes.game_seconds
    runs = side_by_side(workload.play, workload.ENGINES, args, 2 * sizes.rounds, status)
    return {"agents": sizes.agents, "engines": runs}


def _demo(sizes, status):
    play = partial(in_fresh_process, demo.play, sizes.agents, sizes.demo_seconds)
    return {"agents": sizes.agents, **best_of({"sapwood": play}, sizes.rounds, status)["sapwood"]}


def _objects(sizes, status):
    args = sizes.agents // 5, sizes.game_seconds // 3
    return {name: in_fresh_process(reactive.objects_per_agent, name, *args) for name in reactive.ENGINES}


def _io(sizes, status):
    args = sizes.talkers, sizes.calls
    runs = side_by_side(sockets.play, sockets.ENGINES, args, 4 * sizes.rounds, status)
    return {"calls": sizes.talkers * sizes.calls, "engines": runs}


def _zones(sizes, status):
    return zones.measure(sizes.zoned_agents, sizes.zoned_seconds, sizes.exchanges, sizes.rounds, status)


def _handlers(sizes, status):
    runs = side_by_side(hosted.handlers, hosted.HANDLERS, (sizes.agents,), sizes.rounds, status)
    return {"agents": sizes.agents, "engines": runs}


PARTS = {  # each takes the sizes, and a way to report its status
    "skirmish": partial(_against_simpy, skirmish),
    "demo": _demo,
    "reactive": partial(_against_simpy, reactive),
    "xml": lambda s, status: xml_reactive.measure(s.agents, s.game_seconds, s.rounds, status),
    "objects": _objects,
    "irregular": lambda s, status: irregular.measure(s.agents, s.game_seconds, s.rounds, status),
    "io": _io,
    "saves": lambda s, status: saving.measure(s.agents, s.demo_seconds, s.rounds, status),
    "saves-release": lambda s, status: saving.beside_release(s.agents, s.items, s.rounds, status),
    "zones": _zones,
    "colony": lambda s, status: colony.measure(s.agents, 4 * s.rounds, status),
    "crowds": lambda s, status: [crowds.measure(agents, s.rounds, status) for agents in s.crowds],
    "overhead": lambda s, status: overhead.measure(s.repeats, 2 * s.rounds, status),
    "guards": lambda s, status: guards.measure(s.repeats, 2 * s.rounds, status),
    "observing": lambda s, status: observing.measure(s.agents, s.demo_seconds, s.rounds, status),
    "compiling": lambda s, status: compiling.measure(s.trees, status),
    "idle": lambda s, _: in_fresh_process(hosted.idle_crowd, s.hosted_agents, s.real_seconds),
    "handlers": _handlers,
    "real-time": lambda s, _: in_fresh_process(hosted.real_time, s.hosted_agents, s.real_seconds),
}
