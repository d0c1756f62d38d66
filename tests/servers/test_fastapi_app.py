"""The FastAPI example on uvicorn, over a real socket."""

import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from examples.fastapi_app import COOKS

from .support import PATIENCE, python_process, read_url


def client_of(server):
    return httpx.Client(base_url=read_url(server), trust_env=False, timeout=PATIENCE)


@pytest.fixture(scope="module")
def client():
    with python_process("-m", "examples.fastapi_app", "--port", 0) as server, client_of(server) as client:
        yield client


def test_requests_share_the_cooks_and_leave_no_agent_behind(client):
    with ThreadPoolExecutor(24) as threads:
        dishes = list(threads.map(lambda _: client.post("/orders/salad?patience=60").json(), range(24)))
    assert {dish["cooked_by"] for dish in dishes} == {f"cook {n}" for n in range(1, COOKS + 1)}
    statistics = client.get("/statistics").json()
    assert [statistics[key] for key in ("agents", "bound_fibers", "open_orders", "errors")] == [
        COOKS,
        COOKS,
        0,
        0,
    ]


def test_a_timeout_of_the_tree_is_a_504(client):
    response = client.post("/orders/roast?patience=0.05")
    assert (response.status_code, response.json()) == (504, {"detail": "the roast was not ready in 0.05 s"})
    assert client.get("/statistics").json()["open_orders"] == 0


@pytest.mark.parametrize("path", ["/orders/stone", "/orders/soup?patience=nan", "/orders/soup?patience=-1"])
def test_bad_orders_are_refused(client, path):
    assert client.post(path).status_code == 422


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_shutdown_closes_the_kitchen_while_a_cook_is_at_work(stop):
    with python_process("-m", "examples.fastapi_app", "--port", 0) as server, client_of(server) as client:
        assert client.post("/orders/roast?patience=0.05").status_code == 504
        server.send_signal(stop)
        output = server.communicate(timeout=PATIENCE)[0]
    assert "The kitchen has closed: 0 agents left." in output and "Traceback" not in output
