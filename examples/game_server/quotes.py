"""Asks the price service for a price, and believes nothing but a price."""

import contextlib
import json

import httpx

HIGHEST_PRICE = 10_000
_LONGEST_ANSWER = 4096  # bytes; reading and parsing a long one would hold up every agent


class NoPrice(Exception):
    """The service could not be reached, or gave something else."""


async def fetch_price(service: httpx.AsyncClient, ware: str, demand: int) -> int:
    try:
        async with service.stream("GET", f"/prices/{ware}", params={"demand": demand}) as response:
            answer = json.loads(await _read_short(response.raise_for_status()))
    except (httpx.HTTPError, ValueError, RecursionError) as error:
        raise NoPrice(repr(error)) from error
    match answer:
        case {"gold": gold} if type(gold) is int and 0 < gold <= HIGHEST_PRICE:  # isinstance lets True pass
            return gold
    raise NoPrice(f"the answer was {answer!r:.80}")


async def _read_short(response: httpx.Response) -> bytes:
    body = b""
    async with contextlib.aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > _LONGEST_ANSWER:
                raise NoPrice("the answer is too long")
    return body
