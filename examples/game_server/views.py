"""What a player is shown. Each view is the whole state, so a client that gets few of them is not misled."""

import heapq
from typing import Any

from .realm import TOWN_RADIUS, Player
from .shop import Visit

VIEW_RANGE = 720.0
_MOST_PLAYERS_IN_VIEW = 20


def view_of(player: Player, visit: Visit | None) -> dict[str, Any]:
    realm, here = player.realm, player.place
    statistics = realm.world.statistics()
    others = [
        each for each in realm.players.values() if each is not player and abs(each.place - here) < VIEW_RANGE
    ]
    return {
        "you": {
            "at": _point(here),
            "health": player.health,
            "gold": player.gold,
            "at_shop": player.at_shop,
            "swings": player.swings,
        },
        "notice": player.notice,
        "players": [
            [other.number, *_point(other.place)]
            for other in heapq.nsmallest(
                _MOST_PLAYERS_IN_VIEW, others, key=lambda each: abs(each.place - here)
            )
        ],
        "monsters": [
            [monster.number, *_point(place), monster.doing]
            for monster, place in realm.monsters_near(here, VIEW_RANGE, statistics.now)
        ],
        "haggling": visit.haggling if visit else False,
        "speech": visit.speech if visit else "",
        "question": visit.question if visit else None,
        "choices": visit.choices if visit else (),
        "town": TOWN_RADIUS,
        "edge": round(realm.radius),
        "agents": statistics.agents,
        "lag": round(statistics.lag, 3),
    }


def _point(place: complex) -> tuple[int, int]:
    return round(place.real), round(place.imag)
