"""The game of the released save of zones. Like `game.py`, it stays as it is."""

import attrs

import sapwood as sw
from sapwood.saves import Catalog
from sapwood.zones import current_zone, post, travel

BANKS = ["left", "right"]
SAVED_AT, END = 0.37, 1.5  # between two exchanges
BELL = sw.Signal("bell")


@attrs.define(eq=False)
class Bank:
    diary: list = attrs.Factory(list)

    def hear(self, ringer):
        self.diary.append(f"{ringer} rang at {sw.now():g}")


@attrs.define(eq=False)
class Ferry:
    bank: Bank
    friend: str = ""


async def cross(ferry):
    me = sw.current_agent()
    for leg in range(100):
        await sw.sleep(me.random.uniform(0, 0.15))
        BELL.fire(me.id)
        post(ferry.friend, (me.id, leg))
        await travel(BANKS[1 - BANKS.index(current_zone().name)])


def read(ferry, letter):
    ferry.bank.diary.append(f"{letter} reached {sw.current_agent().id} at {sw.now():g}")
    current_zone().outbox.put(letter)


TREE = sw.Parallel(sw.Action(cross), sw.Repeater(sw.Receive(receive=read)))


def catalog():
    return Catalog({"ferry": TREE}, modules=[__name__])


def populate(zone):
    zone.state = bank = Bank()
    BELL.subscribe(bank.hear)
    agents = [zone.world.spawn(TREE, Ferry(bank)) for _ in range(2)]
    for agent, friend in zip(agents, reversed(agents), strict=True):
        agent.subject.friend = friend.id


def diary_of(zone):
    return zone.state.diary


def rest_of_story(zones):
    zones.outbox.take_all()
    zones.step(END - SAVED_AT)
    return {**zones.map(diary_of), "outbox": [*map(list, zones.outbox.take_all())]}
