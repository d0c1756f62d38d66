"""The shopkeeper's dialogue: one agent for each visit, run by the connection of the player."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator

import attrs
import httpx

from sapwood import (
    Action,
    Condition,
    Ensure,
    ForceFailure,
    ForceSuccess,
    Guard,
    Node,
    Selector,
    Sequence,
    Signal,
    Timeout,
    sleep,
)

from .quotes import NoPrice, fetch_price
from .realm import Player
from .wares import WARES

PARTING_SECONDS = 5.0

logger = logging.getLogger("game.shop")


@attrs.define
class Shop:
    prices: httpx.AsyncClient
    patience: float  # seconds that he waits for an answer
    price_timeout: float
    promised: Counter[str] = attrs.Factory(Counter)  # on the counter now; demand raises the price
    sold: int = 0
    question_numbers: Iterator[int] = attrs.Factory(itertools.count)


@attrs.define
class Visit:
    """What the shopkeeper says is kept here and not on the player, so that it ends with the visit."""

    shop: Shop
    player: Player
    haggling: bool = True
    speech: str = ""
    question: int | None = None
    choices: tuple[str, ...] = ()
    ware: str | None = None
    price: int = 0
    _answered: Signal[str] = attrs.Factory(Signal)

    async def ask(self, words: str, *choices: str) -> str:
        self.speech, self.question, self.choices = words, next(self.shop.question_numbers), choices
        try:
            return await self._answered.wait()
        finally:
            self.question, self.choices = None, ()

    def answer(self, question: int, choice: str) -> None:
        """A late "yes" to an earlier offer must not accept this one, so an answer names its question."""
        if question == self.question and choice in self.choices:
            self._answered.fire(choice)


async def choose_ware(visit: Visit) -> None:
    visit.ware = await visit.ask("Welcome, traveller. What will it be?", *WARES)
    visit.shop.promised[visit.ware] += 1


def needs_ware(visit: Visit) -> bool:
    return WARES[visit.ware].helps(visit.player)


async def look_up_price(visit: Visit) -> bool:
    visit.speech = "Let me see what that goes for today..."
    others = visit.shop.promised[visit.ware] - 1
    try:
        visit.price = await fetch_price(visit.shop.prices, visit.ware, demand=others)
    except NoPrice as reason:
        logger.warning("no price for the %s: %s", visit.ware, reason)
        return False
    return True


async def agrees(visit: Visit) -> bool:
    return await visit.ask(f"For the {visit.ware}, {visit.price} gold. Deal?", "yes", "no") == "yes"


def can_pay(visit: Visit) -> bool:
    return visit.player.gold >= visit.price


def sell(visit: Visit) -> None:
    visit.player.gold -= visit.price
    WARES[visit.ware].give_to(visit.player)
    visit.shop.sold += 1
    visit.speech = "A pleasure doing business."


def clear_counter(visit: Visit) -> None:
    visit.haggling = False
    if visit.ware is not None:
        visit.shop.promised[visit.ware] -= 1


async def let_parting_words_be_read(_: Visit) -> None:
    await sleep(PARTING_SECONDS)


def or_else(step: Node[Visit], parting_words: str) -> Node[Visit]:
    def say(visit: Visit) -> None:
        visit.speech = parting_words

    return Selector(step, ForceFailure(Action(say)))


def patience(visit: Visit) -> float:
    return visit.shop.patience


CHECK_NEED = or_else(Condition(needs_ware), "That would do nothing for you. Keep your gold.")

HAGGLE = Sequence(
    or_else(Timeout(Action(choose_ware), patience), "Come back when you have made up your mind."),
    CHECK_NEED,
    or_else(
        Timeout(Action(look_up_price), lambda visit: visit.shop.price_timeout),
        "I cannot get a price just now. Try me later.",
    ),
    or_else(Timeout(Condition(agrees), patience), "Another time, then."),
    CHECK_NEED,  # again, as the game went on while we waited; from here to the sale nothing waits
    or_else(Condition(can_pay), "Your purse is too light."),
    Action(sell),
)

# The counter is cleared however the haggling ends: a sale, a timeout, a player who walks off or drops.
DIALOGUE = Guard(
    Sequence(Ensure(ForceSuccess(HAGGLE), Action(clear_counter)), Action(let_parting_words_be_read)),
    when=lambda visit: visit.player.at_shop,
    every=0.25,
)
