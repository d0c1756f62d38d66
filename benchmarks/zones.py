"""The demo in zones on each engine, in wall time, and what each engine takes for its errands."""

import contextlib
import tempfile
from functools import partial
from pathlib import Path

from . import zone_costs
from .demo import summary_of
from .measure import best_of, in_fresh_process
from .ray_cluster import loopback_cluster

ONE, TWO, RAY = "1 worker", "2 workers", "2 Ray actors"


def _play(agents, seconds, workers, address):
    options = ["--zones", zone_costs.ZONES, "--workers", workers, *(["--ray", address] if address else [])]
    summary = summary_of(agents, seconds, *options)
    busy = [
        sum(zone["cpu_seconds"] for zone in summary["zones"] if zone["worker"] == worker)
        for worker in range(workers)
    ]
    return {
        "wall_seconds": summary["wall_seconds"],
        "worker_cpu_seconds": busy,
        "program_cpu_seconds": max(0, summary["cpu_seconds"] - sum(busy)),
        "crossings": summary["deeds"]["crossings"],
        "bytes": sum(zone["bytes_out"] for zone in summary["zones"]),
        "checksum": summary["checksum"],
    }


def _run(agents, seconds, exchanges, workers, on_ray):
    """The cluster is up only for its own turn, as it takes CPU from the others even when it is idle."""
    with loopback_cluster() if on_ray else contextlib.nullcontext() as cluster:
        return in_fresh_process(
            _play_and_time, agents, seconds, exchanges, workers, cluster and cluster.address
        )


def _play_and_time(agents, seconds, exchanges, workers, address):
    costs = zone_costs.measure(exchanges, workers, address) if workers > 1 else None
    return {**_play(agents, seconds, workers, address), "costs": costs}


def _saved_bytes_per_agent(agents, seconds):
    with tempfile.TemporaryDirectory() as folder:
        summary_of(agents, seconds, "--zones", 1, "--save", file := Path(folder, "zones.sav"))
        return file.stat().st_size / agents


def measure(agents, seconds, exchanges, rounds, status):
    run = partial(_run, agents, seconds, exchanges)
    sides = {ONE: partial(run, 1, False), TWO: partial(run, 2, False), RAY: partial(run, 2, True)}
    runs = best_of(sides, rounds, status, by="wall_seconds")
    status("in one process")
    costs = {"No workers": in_fresh_process(zone_costs.measure, exchanges, 0, None)}
    costs |= {name: own for name, run in runs.items() if (own := run.pop("costs"))}
    return {
        "agents": agents,
        "seconds": seconds,
        "engines": runs,
        "costs": costs,
        "saved_bytes_per_agent": _saved_bytes_per_agent(agents // 20, seconds),
    }
