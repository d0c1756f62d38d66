"""Merchants who wander, and pay each other and the towns. Coins are never made or destroyed."""

import hashlib
from collections import Counter

import attrs

import sapwood as sw
from sapwood.saves import Catalog
from sapwood.zones import current_zone, post, travel

TOWNS = ["north", "east", "south", "west"]
PURSE = 1000
GATE = sw.Slots(2)  # each zone has its own
HORN = sw.Signal("horn")


@attrs.define(eq=False)
class Town:
    name: str
    till: int = 0
    is_open: bool = sw.watched(True)
    diary: list = attrs.Factory(list)


@attrs.define(eq=False)
class Merchant:
    town: Town
    friends: list
    coins: int = PURSE
    journeys: int = 0
    sent: Counter = attrs.Factory(Counter)  # by the friend's id
    heard: Counter = attrs.Factory(Counter)


@attrs.frozen
class Payment:
    sender: str
    number: int
    coins: int


async def wander(merchant):
    dice = sw.current_agent().random
    for toll in (1, 2, 3):
        await sw.sleep(dice.uniform(0, 0.1))
        if not merchant.town.is_open:
            return
        await travel(goal := dice.choice([name for name in TOWNS if name != merchant.town.name]))
        assert merchant.town is current_zone().state and merchant.town.name == goal
        merchant.journeys += 1
        merchant.coins -= toll
        merchant.town.till += toll


def pay(merchant):
    me = sw.current_agent()
    friend, coins = me.random.choice(merchant.friends), me.random.randint(1, 9)
    merchant.coins -= coins
    merchant.sent[friend] += 1
    post(friend, Payment(me.id, merchant.sent[friend], coins))


def take(merchant, payment):
    merchant.heard[payment.sender] += 1
    assert payment.number == merchant.heard[payment.sender], "out of order, lost or doubled"
    merchant.coins += payment.coins
    if payment.number % 5 == 0:
        current_zone().outbox.put((sw.now(), payment.sender, payment.number))


async def watch_gate(town):
    async with GATE:
        await sw.sleep(0.13)
        HORN.fire(len(GATE.waiting))


def is_open(merchant):
    return merchant.town.is_open


MERCHANT = sw.Parallel(
    sw.Repeater(sw.Sequence(sw.Action(wander), sw.Wait(0.01)), name="wander"),
    sw.Repeater(sw.Sequence(sw.Action(pay, precondition=is_open), sw.Wait(0.04)), name="pay"),
    sw.Repeater(sw.Receive(receive=take), name="take"),
)
WATCH = sw.Repeater(sw.Action(watch_gate))
CRIER = sw.Repeater(sw.WaitForSignal(HORN, receive=lambda town, queue: town.diary.append((sw.now(), queue))))


def catalog():
    return Catalog({"merchant": MERCHANT, "watch": WATCH, "crier": CRIER}, modules=[__name__])


def populate(zone, merchants=5):
    zone.state = town = Town(zone.name)
    agents = [zone.world.spawn(MERCHANT, Merchant(town, [])) for _ in range(merchants)]
    for number, agent in enumerate(agents):
        agent.subject.friends = [agents[number - step].id for step in (1, 2)]
    for tree in (CRIER, WATCH, WATCH, WATCH):
        zone.world.spawn(tree, town)


def merchants_in(zone):
    return [agent for agent in zone.world.agents if agent.tree is MERCHANT]


def close_town(zone):
    zone.state.is_open = False


def give(zone, coins):
    zone.state.till += coins


def ledger(zone):
    merchants = [agent.subject for agent in merchants_in(zone)]
    return Counter(
        merchants=len(merchants),
        coins=zone.state.till + sum(each.coins for each in merchants),
        journeys=sum(each.journeys for each in merchants),
        sent=sum(each.sent.total() for each in merchants),
        heard=sum(each.heard.total() for each in merchants),
    )


def _story(zone):
    agents = [
        (agent.id, agent.number, agent.subject.coins, agent.subject.heard, [*map(str, agent.where())])
        for agent in merchants_in(zone)
    ]
    return repr((zone.world.now, zone.state.till, zone.state.diary, agents))


def checksum(zones):
    return hashlib.sha256(repr(zones.map(_story)).encode()).hexdigest()[:16]
