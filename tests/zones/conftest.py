import importlib.util
import signal
import sys

import pytest

from tests.sizes import ONE_CLUSTER, long

RAY = long("ray", marks=[ONE_CLUSTER])


@pytest.fixture(scope="package")
def cluster():
    """Two nodes with a CPU each, which this process has joined. Import Ray only beneath this fixture."""
    if importlib.util.find_spec("ray") is None:
        pytest.skip("needs the extra `ray`")
    from benchmarks.ray_cluster import loopback_cluster

    hook, handler = sys.excepthook, signal.getsignal(signal.SIGTERM)
    with loopback_cluster() as cluster:
        import ray

        try:
            ray.init(address=cluster.address, log_to_driver=False)
            yield cluster
        finally:
            ray.shutdown()
            sys.excepthook = hook  # Ray leaves its own in place of both
            signal.signal(signal.SIGTERM, handler)


def options_for(request):
    if request.param == "ray":
        request.getfixturevalue("cluster")
        return {"workers": 2, "engine": "ray"}
    return {"workers": 0 if request.param == "this process" else 2}


@pytest.fixture(params=["processes", RAY])
def two_workers(request):
    """The options for two workers, on each engine that has workers."""
    return options_for(request)


@pytest.fixture(params=["this process", "processes", RAY])
def engine(request):
    """The options for each engine."""
    return options_for(request)
