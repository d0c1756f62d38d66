"""The game of the released save of globals, constants and generators. Like `game.py`, it stays as it is."""

import contextlib
import itertools
import threading
from dataclasses import dataclass, field

import sapwood as sw
from sapwood.saves import Catalog

SAVED_AT, END = 1.5, 9


@dataclass(eq=False)
class Tool:
    name: str
    weight: int


@dataclass(eq=False)
class Scout:
    tool: Tool
    diary: list = field(default_factory=list)
    serial: int = field(default_factory=itertools.count(1).__next__)


RACK = [Tool("axe", 3), Tool("saw", 2)]
EVENTS = {"dusk": sw.Signal(), "chores": sw.Mailbox()}
STOCK = {"logs": [], "url": "http://sawmill.example"}
day = 0


def tally(number):
    STOCK["logs"].append(-number)
    STOCK["last"] = number


def begin(world):
    EVENTS["dusk"].subscribe(tally)
    world.spawn(TREE, scout := Scout(RACK[1]))
    return scout


def rounds():
    yield from RACK
    yield from range(3)


@contextlib.contextmanager
def working(scout):
    scout.diary.append(f"began at {sw.now():g}")
    try:
        yield
    finally:
        scout.diary.append(f"ended at {sw.now():g}")


async def chop(scout):
    global day
    EVENTS["dusk"].subscribe(lambda number: scout.diary.append(f"dusk {number}"))
    with working(scout):
        for turn in rounds():
            EVENTS["chores"].put(turn)
            await sw.sleep(1)
            day += 1
            STOCK["logs"].append(Scout(scout.tool).serial - scout.serial)
            EVENTS["dusk"].fire(day)
    scout.diary.append([scout.tool is RACK[1], len(EVENTS["chores"]), [*STOCK["logs"]], STOCK["url"]])


async def keep_watch(scout):
    """It restarts, after its cleanup."""
    lock = threading.Lock()
    try:
        await sw.sleep(4)
        scout.diary.append(f"watched until {sw.now():g}, {lock.locked()}")
    finally:
        scout.diary.append(f"off duty at {sw.now():g}")


TREE = sw.Parallel(sw.Action(chop), sw.Action(keep_watch))
CATALOG = Catalog({"scout": TREE}, modules=[__name__])
