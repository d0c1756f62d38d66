"""One player's websocket. All that the player causes runs in one nursery, and so ends with the socket.

In:  {"move": [x, y]}, {"swing": true}, {"talk": true}, {"answer": "potion", "question": 7}
Out: up to ten views of the surroundings a second
"""

import json

import attrs
import trio
from starlette.websockets import WebSocket, WebSocketDisconnect

from sapwood import Agent

from .players import PLAYER
from .realm import Player, towards
from .shop import DIALOGUE, Shop, Visit
from .views import view_of

VIEW_INTERVAL = 0.1
_POLICY_VIOLATION = 1008


class _Unwelcome(Exception):
    """The client has to go. The text is the reason that it is given."""


@attrs.define
class Connection:
    socket: WebSocket
    player: Player
    shop: Shop
    idle_timeout: float
    _shopkeeper: Agent[Visit] | None = None

    @property
    def _visit(self) -> Visit | None:
        return None if self._shopkeeper is None or self._shopkeeper.done else self._shopkeeper.subject

    async def play(self) -> None:
        player, realm = self.player, self.player.realm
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
        player, visit = self.player, self._visit
        match order:
            case {"move": [int() | float() as x, int() | float() as y]} if abs(x) <= 1 and abs(y) <= 1:
                player.heading = towards(0j, complex(x, y), 1)
            case {"swing": True}:
                player.swung.fire()
            case {"answer": str() as choice, "question": int() as question}:
                if visit is not None:
                    visit.answer(question, choice)
            case {"talk": True}:
                if visit is None or not visit.haggling:
                    self._start_visit(nursery)
            case _:
                raise _Unwelcome("expected one of move, swing, talk, and answer with question")

    def _start_visit(self, nursery: trio.Nursery) -> None:
        if self._shopkeeper is not None:
            self._shopkeeper.cancel()  # he may still be at his parting words
        name = f"shopkeeper for player {self.player.number}"
        self._shopkeeper = Agent(DIALOGUE, Visit(self.shop, self.player), name=name)
        nursery.start_soon(self._shopkeeper.run, self.player.realm.world)

    async def _send_views(self) -> None:
        """Nothing is queued: a client that reads slowly gets fewer views, and holds up no agent."""
        while True:
            await self.socket.send_json(view_of(self.player, self._visit))
            # Views cost more than all the monsters do, so they are what gives way when the world runs late.
            await trio.sleep(VIEW_INTERVAL + min(5 * self.player.realm.world.statistics().lag, 1))
