"""The shopkeeper's dialogue: one agent for each visit, run by the connection of the player."""

from collections import Counter

import attrs
import httpx

from sapwood import Action, Condition, Ensure, ForceFailure, Guard, Node, Selector, Sequence, Timeout

from .realm import FULL_HEALTH, Player

WARES = ("potion", "sword", "boots")


@attrs.define
class Shop:
    prices: httpx.AsyncClient
    patience: float  # seconds that he waits for an answer
    price_timeout: float
    promised: Counter[str] = attrs.Factory(Counter)  # on the counter now; demand raises the price
    sold: int = 0


@attrs.define
class Visit:
    shop: Shop
    player: Player
    ware: str | None = None
    price: int = 0

    async def ask(self, question: str, *choices: str) -> str:
        self.player.speech, self.player.choices = question, choices
        try:
            return await self.player.answered.wait()
        finally:
            self.player.speech, self.player.choices = "", ()


async def choose_ware(visit: Visit) -> None:
    visit.ware = await visit.ask("Welcome, traveller. What will it be?", *WARES)
    visit.shop.promised[visit.ware] += 1


async def look_up_price(visit: Visit) -> None:
    visit.player.speech = "Let me see what that goes for today..."
    others = visit.shop.promised[visit.ware] - 1
    response = await visit.shop.prices.get(f"/prices/{visit.ware}", params={"demand": others})
    visit.price = response.raise_for_status().json()["gold"]


async def agrees(visit: Visit) -> bool:
    return await visit.ask(f"For the {visit.ware}, {visit.price} gold. Deal?", "yes", "no") == "yes"


def can_pay(visit: Visit) -> bool:
    return visit.player.gold >= visit.price


def sell(visit: Visit) -> None:
    player = visit.player
    player.gold -= visit.price
    visit.shop.sold += 1
    if visit.ware == "potion":
        player.health = FULL_HEALTH
    elif visit.ware == "sword":
        player.damage = 20
    else:
        player.speed = 260.0
    player.speech = "A pleasure doing business."


def clear_counter(visit: Visit) -> None:
    if visit.ware is not None:
        visit.shop.promised[visit.ware] -= 1


def or_else(step: Node[Visit], parting_words: str) -> Node[Visit]:
    def say(visit: Visit) -> None:
        visit.player.speech = parting_words

    return Selector(step, ForceFailure(Action(say)))


def patience(visit: Visit) -> float:
    return visit.shop.patience


HAGGLE = Sequence(
    or_else(Timeout(Action(choose_ware), patience), "Come back when you have made up your mind."),
    or_else(
        Timeout(Action(look_up_price, fail_on=httpx.HTTPError), lambda visit: visit.shop.price_timeout),
        "I cannot get a price just now. Try me later.",
    ),
    or_else(Timeout(Condition(agrees), patience), "Another time, then."),
    or_else(Condition(can_pay), "Your purse is too light."),
    Action(sell),
)

# The counter is cleared however the visit ends: a sale, a timeout, a player who walks off or drops.
DIALOGUE = Ensure(Guard(HAGGLE, when=lambda visit: visit.player.at_shop, every=0.25), Action(clear_counter))
