"""Agents in FastAPI: a kitchen that lives as long as the app, and a waiter for each request.

python -m examples.fastapi_app
curl -X POST localhost:8000/orders/soup
curl localhost:8000/statistics
"""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any, Literal

import attrs
import click
import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request

from sapwood import Action, Agent, Ensure, Repeater, Sequence, Timeout, current_agent, open_scheduler, sleep

COOKING_TIMES = {"salad": 0.1, "soup": 0.3, "roast": 5.0}
COOKS = 8

logger = logging.getLogger("uvicorn.error")


@attrs.define
class Kitchen:
    tickets: asyncio.Queue["Order"] = attrs.Factory(lambda: asyncio.Queue(100))
    open_orders: int = 0


@attrs.define
class Order:
    kitchen: Kitchen
    dish: str
    patience: float
    cooked_by: asyncio.Future[str] = attrs.Factory(asyncio.Future)


async def cook(kitchen: Kitchen) -> None:
    order = await kitchen.tickets.get()  # any asyncio code works in a leaf
    if not order.cooked_by.cancelled():
        await sleep(COOKING_TIMES[order.dish])
    if not order.cooked_by.cancelled():
        order.cooked_by.set_result(current_agent().name)


async def place_order(order: Order) -> None:
    order.kitchen.open_orders += 1
    await order.kitchen.tickets.put(order)


async def wait_for_dish(order: Order) -> None:
    await order.cooked_by


def close_order(order: Order) -> None:
    order.cooked_by.cancel()
    order.kitchen.open_orders -= 1


COOK = Repeater(Action(cook))
WAITER = Ensure(
    Timeout(Sequence(Action(place_order), Action(wait_for_dish)), lambda order: order.patience),
    Action(close_order),
)


def log_crash(agent: Agent[Any], error: Exception) -> None:
    logger.error("%s crashed", agent.name, exc_info=error)


@contextlib.asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
    kitchen = Kitchen()
    async with open_scheduler(on_error=log_crash) as world:
        for number in range(1, COOKS + 1):
            world.spawn(COOK, kitchen, name=f"cook {number}")
        yield {"world": world, "kitchen": kitchen}
    logger.info("The kitchen has closed: %d agents left.", len(world.agents))


app = FastAPI(lifespan=lifespan)


# Handlers that touch agents are `async def`: FastAPI runs plain functions on other threads.
@app.post("/orders/{dish}")
async def order_dish(
    request: Request, dish: Literal["salad", "soup", "roast"], patience: float = Query(10, gt=0, le=60)
) -> dict[str, str]:
    order = Order(request.state.kitchen, dish, patience)
    if not await Agent(WAITER, order, name="waiter").run(request.state.world):
        raise HTTPException(504, f"the {dish} was not ready in {patience:g} s")
    return {"dish": dish, "cooked_by": order.cooked_by.result()}


@app.get("/statistics")
async def statistics(request: Request) -> dict[str, float | int]:
    return {
        **attrs.asdict(request.state.world.statistics()),
        "open_orders": request.state.kitchen.open_orders,
    }


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 picks one.")
def main(port: int) -> None:
    """Serve the kitchen on 127.0.0.1."""
    uvicorn.run(app, host="127.0.0.1", port=port)


if __name__ == "__main__":
    main()
