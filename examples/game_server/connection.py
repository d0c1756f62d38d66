"""One player's websocket. All that the player causes runs in one nursery, and so ends with the socket.

In:  {"move": [x, y]}, {"swing": true}, {"talk": true}, {"answer": "potion"}
Out: up to ten views of the surroundings a second
"""

import heapq
import json
from typing import Any

import attrs
import trio
from starlette.websockets import WebSocket, WebSocketDisconnect

from sapwood import Agent

from .players import PLAYER
from .realm import TOWN_RADIUS, Player, towards
from .shop import DIALOGUE, Shop, Visit

VIEW_INTERVAL = 0.1
VIEW_RANGE = 720.0
_MOST_PLAYERS_IN_VIEW = 20
_POLICY_VIOLATION = 1008


class _Unwelcome(Exception):
    """The client has to go. The text is the reason that it is given."""


@attrs.define
class Connection:
    socket: WebSocket
    player: Player
    shop: Shop
    idle_timeout: float

    async def play(self) -> None:
        player, realm = self.player, self.player.realm
        await self.socket.accept()
        realm.players[player.number] = player
        reason = None
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(Agent(PLAYER, player, name=f"player {player.number}").run, realm.world)
                nursery.start_soon(self._send_views)
                while True:
                    self._obey(await self._receive(), nursery)
        except* WebSocketDisconnect:
            pass
        except* _Unwelcome as group:
            reason = str(group.exceptions[0])
        finally:
            player.gone = True
            del realm.players[player.number]
        if reason is not None:
            with trio.move_on_after(1):
                await self.socket.close(_POLICY_VIOLATION, reason)

    async def _receive(self) -> object:
        with trio.move_on_after(self.idle_timeout):
            message = await self.socket.receive()
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            try:
                return json.loads(message.get("text") or "")
            except (ValueError, RecursionError):
                raise _Unwelcome("a message must be JSON text") from None
        raise _Unwelcome("silent for too long")

    def _obey(self, order: object, nursery: trio.Nursery) -> None:
        player = self.player
        match order:
            case {"move": [int() | float() as x, int() | float() as y]} if abs(x) <= 1 and abs(y) <= 1:
                player.heading = towards(0j, complex(x, y), 1)
            case {"swing": True}:
                player.swung.fire()
            case {"answer": str() as answer}:
                if answer in player.choices:  # or else it is a late click on an earlier question
                    player.answered.fire(answer)
            case {"talk": True}:
                if not player.talking:
                    player.talking = True
                    nursery.start_soon(self._visit_shop)
            case _:
                raise _Unwelcome("expected one of move, swing, talk and answer")

    async def _visit_shop(self) -> None:
        player = self.player
        player.speech = ""
        shopkeeper = Agent(DIALOGUE, Visit(self.shop, player), name=f"shopkeeper for player {player.number}")
        await shopkeeper.run(player.realm.world)
        player.talking = False

    async def _send_views(self) -> None:
        """Nothing is queued: a client that reads slowly gets fewer views, and holds up no agent."""
        while True:
            await self.socket.send_text(json.dumps(view_of(self.player), separators=(",", ":")))
            # Views cost more than all the monsters do, so they are what gives way when the world runs late.
            await trio.sleep(VIEW_INTERVAL + min(5 * self.player.realm.world.statistics().lag, 1))


def view_of(player: Player) -> dict[str, Any]:
    realm, here = player.realm, player.place
    statistics = realm.world.statistics()
    others = [
        each for each in realm.players.values() if each is not player and abs(each.place - here) < VIEW_RANGE
    ]
    return {
        "you": {"at": _point(here), "health": player.health, "gold": player.gold, "at_shop": player.at_shop},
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
        "speech": player.speech if player.at_shop else "",
        "choices": player.choices,
        "town": TOWN_RADIUS,
        "edge": round(realm.radius),
        "agents": statistics.agents,
        "lag": round(statistics.lag, 3),
    }


def _point(place: complex) -> tuple[int, int]:
    return round(place.real), round(place.imag)
