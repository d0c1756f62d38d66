"""A small game with a large table at the top of its module, in each way that a game may use such a table."""

from dataclasses import dataclass, field

from sapwood import Action, Condition, Repeater, Selector, Sequence, Wait, sleep
from sapwood.saves import Catalog

FORMS = {
    "unused": "A table that the trees do not use",
    "used": "A table that the trees use",
    "held": "A table whose entries the subjects hold",
    "shared": "A table in `shared=`",
}


@dataclass
class Item:
    name: str
    price: int
    weight: float


@dataclass
class Trader:
    name: str
    wants: str
    gold: int = 100
    bag: list = field(default_factory=list)
    tool: Item | None = None
    stall: dict | None = None


ITEMS = {}


def can_pay(trader):
    return trader.gold >= 10


async def buy(trader, name, price):
    await sleep(1 + price / 10)
    trader.gold -= price
    trader.bag.append(name)


async def buy_bread(trader):
    await buy(trader, "bread", len(trader.name))


async def buy_from_the_table(trader):
    item = ITEMS[trader.wants]
    await buy(trader, item.name, item.price)


async def buy_another_tool(trader):
    await buy(trader, trader.tool.name, trader.tool.price)


async def buy_at_the_stall(trader):
    item = trader.stall[trader.wants]
    await buy(trader, item.name, item.price)


def work(trader):
    trader.gold += 50


def start(form, items):
    """Fills the table, as an import would. Gives the tree, and a function that makes the catalog."""
    for number in range(items):
        ITEMS[f"item {number}"] = Item(f"Item {number}", 1 + number % 9, number / 8)
    leaves = {"used": buy_from_the_table, "held": buy_another_tool, "shared": buy_at_the_stall}
    shop = Sequence(Condition(can_pay), Action(leaves.get(form, buy_bread)))
    tree = Repeater(Sequence(Selector(shop, Action(work)), Wait(0.2)))
    shared = {"items": ITEMS} if form == "shared" else {}
    return tree, lambda: Catalog({"trader": tree}, modules=[__name__], shared=shared)


def traders(form, count):
    """Each wants another item."""
    crowd = [Trader(f"trader {n}", f"item {n * 7 % len(ITEMS)}") for n in range(count)]
    for trader in crowd:
        trader.tool = ITEMS[trader.wants] if form == "held" else None
        trader.stall = ITEMS if form == "shared" else None
    return crowd
