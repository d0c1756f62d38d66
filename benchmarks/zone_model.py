"""What 100 machines would carry in real time. This is arithmetic on the figures of two Ray actors."""

from sapwood._demo.zoned_match import EXCHANGE as MILLISECONDS

from .zone_costs import ALONE, EXCHANGE, MESSAGE
from .zones import RAY

MACHINES = 100
CASES = [(1, 0), (8, 0), (8, 0.1), (32, 0)]  # cores of a machine, and messages of an agent in a second


def predict(result, cores, messages):
    """Shares are of the program's one core."""
    run, costs = result["engines"][RAY], result["costs"][RAY]
    workers, measured_workers = MACHINES * cores, len(run["worker_cpu_seconds"])
    agent_seconds = result["agents"] * result["seconds"]
    by_workers = workers * agent_seconds / run["wall_seconds"] / measured_workers
    exchanges = workers * costs[EXCHANGE]["program"] / measured_workers * 1000 / MILLISECONDS
    journeys = run["crossings"] / agent_seconds * costs[ALONE]["program"]
    errands = by_workers * (journeys + messages * costs[MESSAGE]["program"])
    # Both grow with the workers in use, so the program can serve only this part of them.
    served = min(1, 1 / (exchanges + errands))
    agents = served * by_workers
    return {
        "by_workers": by_workers,
        "exchanges": exchanges,
        "errands": errands,
        "agents": agents,
        "limit": "the workers" if served == 1 else "the program",
        "travel_bytes_per_second": agents * run["bytes"] / agent_seconds,
        "checkpoint_bytes": agents * result["saved_bytes_per_agent"],
    }
