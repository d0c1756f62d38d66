"""The price service: stands for any other system that a leaf calls over HTTP."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

_BASE_PRICES = {"potion": 10, "sword": 25, "boots": 40}
_HIGHEST_SURCHARGE = 5  # so that a newcomer can always afford a sword


async def _quote(request: Request) -> JSONResponse:
    ware, demand = request.path_params["ware"], request.query_params.get("demand", "0")
    if ware not in _BASE_PRICES:
        raise HTTPException(404, "no such ware")
    if not demand.isdecimal() or len(demand) > 9:
        raise HTTPException(400, "demand must be a whole number of at most nine digits")
    return JSONResponse({"gold": _BASE_PRICES[ware] + min(int(demand), _HIGHEST_SURCHARGE)})


price_service = Starlette(routes=[Route("/prices/{ware}", _quote)])
