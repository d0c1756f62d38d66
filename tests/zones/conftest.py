import pytest


@pytest.fixture(params=["processes"])
def two_workers(request):
    """The options for two workers, on each engine that has workers."""
    return {"workers": 2}


@pytest.fixture(params=["this process", "processes"])
def engine(request):
    """The options for each engine."""
    return {"workers": 0 if request.param == "this process" else 2}
