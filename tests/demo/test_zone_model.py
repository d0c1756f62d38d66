"""The arithmetic of the model of 100 machines, on round figures."""

import pytest

from benchmarks.zone_costs import ALONE, EXCHANGE, MESSAGE
from benchmarks.zone_model import predict
from benchmarks.zones import RAY

# A worker plays 50,000 monsters in real time, of which 50 cross each second.
RESULT = {
    "agents": 100_000,
    "seconds": 10,
    "engines": {RAY: {"wall_seconds": 10, "worker_cpu_seconds": [9, 9], "crossings": 1000, "bytes": 1e6}},
    "costs": {RAY: {EXCHANGE: {"program": 1e-3}, ALONE: {"program": 1e-5}, MESSAGE: {"program": 1e-6}}},
    "saved_bytes_per_agent": 200,
}


def test_few_workers_are_the_limit():
    case = predict(RESULT, cores=1, messages=0)
    assert case.pop("limit") == "the workers"
    assert case == pytest.approx(
        {"by_workers": 5e6, "exchanges": 0.2, "errands": 0.05, "agents": 5e6}
        | {"travel_bytes_per_second": 5e6, "checkpoint_bytes": 1e9}
    )


def test_once_the_program_is_full_more_workers_add_nothing():
    for cores in (8, 32):
        case = predict(RESULT, cores, messages=0.05)
        assert (case["limit"], case["agents"]) == ("the program", pytest.approx(10e6))
