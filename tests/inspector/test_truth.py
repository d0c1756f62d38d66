"""The page's cards and scrubbed states, against the record of a twin that was observed from its start.

The page's own agent runs compiled until it is followed, which is in the middle of a leaf.
"""

import random
from pathlib import Path

import pytest

from examples.xml_monster import monster
from sapwood import EventKind, Parallel, Position, Repeater, Scheduler, Wait, xml
from sapwood._demo.arena import Arena
from sapwood._demo.brain import BRAIN
from sapwood.inspector import _watch
from sapwood.testing import scripted
from tests.core.recipes import build
from tests.hosts import Npc
from tests.inspector.browsing import browser, catch_up, expect, follow, inspected
from tests.inspector.support import TREE, Sheep

__all__ = ["browser"]

STATES = """() => Object.fromEntries(
    [...document.querySelectorAll(".node.marked")]
        .filter((node) => !node.dataset.key.includes("/"))
        .map((node) => [node.dataset.key, node.getAttribute("class").match(/marked (\\w+)/)[1]]))"""
GO_BACK = f"""(steps) => Array.from({{ length: steps + 1 }}, (_, step) => {{
    if (step) document.getElementById("earlier").click();
    return ({STATES})();
}})"""
CARDS = """() => [...document.querySelectorAll(".why")].map((card) =>
    [...card.querySelectorAll("dt")].map((word) => [word.textContent, word.nextSibling.textContent]))"""


@pytest.fixture(autouse=True)
def show_every_card(monkeypatch):
    monkeypatch.setattr(_watch, "_MOST_INTERRUPTS", 1000)


class Record:
    """What the twin did, and so what the page should show of a tree after each event since `cut`."""

    def __init__(self, agent):
        self.events, self.cut = [], 0
        self._keys = {position: str(key) for key, position in enumerate(Position.of(agent.tree))}
        agent.observe(self.events.append)

    def states(self):
        states, shown = {}, []
        for number, event in enumerate([*self.events, None]):
            if number == self.cut:  # earlier results cannot be known
                states = {position: state for position, state in states.items() if state == "running"}
            if number >= self.cut:
                shown.append({self._keys[at]: state for at, state in states.items() if at in self._keys})
            if event is not None and event.kind is EventKind.START:
                for below in event.position:
                    states.pop(below, None)
                states[event.position] = "running"
            elif event is not None:
                states[event.position] = event.kind.value
        return shown

    def interrupted_leaves(self):
        """The innermost nodes that were interrupted, as a card should give them, with the cause of each."""
        found, last_child = [], {}
        for event in self.events[self.cut :]:
            at, cause = event.position, event.cause
            if cause is not None and last_child.get(at) != (cause.reason, cause.position):
                where = "" if cause.position is None else f" at {cause.position.node.label}"
                found.append((cause.reason + where, f"{at.node.label} at {event.time:.10g} s"))
            last_child[at] = None
            if cause is not None:
                last_child[at.parent] = cause.reason, cause.position
        return found

    def starts(self):
        events = self.events[self.cut :]
        return {f"{e.position.node.label} at {e.time:.10g} s" for e in events if e.kind is EventKind.START}


def compare(browser, populate, before, play, **options):
    """Follow the agent that `populate` gives after `before` seconds, `play` on, and give the cards."""
    with inspected(browser, seed=1, **options) as (world, page), Scheduler(seed=1, **options) as twins:
        agent, twin = populate(world), populate(twins)
        record = Record(twin)
        world.step(before)
        twins.step(before)
        record.cut = len(record.events)
        follow(page, agent)
        play(world, agent)
        play(twins, twin)
        catch_up(page)

        expected = record.states()
        assert page.evaluate(GO_BACK, len(expected) - 1) == expected[::-1]
        expect(page.locator("#moment")).to_contain_text(f"the record begins at {before:.2f} s")

        cards, leaves = page.evaluate(CARDS)[::-1], record.interrupted_leaves()
        told = [(dict(card)["cause"], text) for card in cards for word, text in card if word == "ended"]
        assert sorted(told) == sorted(leaves) != []
        assert {text for card in cards for word, text in card if word == "began"} <= record.starts()
        return cards


def test_a_monster_of_the_demo_that_is_stunned_in_the_middle_of_a_leaf(browser):
    def populate(world):
        for each in Arena(10, 1).monsters:
            world.spawn(BRAIN, each, name=each.name)
        return world.agents[0]

    def play(world, agent):
        agent.subject.knocked_down.fire(None)
        world.step(6)

    stun, recovery, *_ = map(dict, compare(browser, populate, 0.5, play))
    assert (stun["trigger"], stun["began"]) == ("knocked down", "stunned at 0.5 s")
    assert recovery["ended"] == "stunned at 2 s"


def test_the_flight_of_the_xml_monster(browser):
    tree = xml.load(Path(monster.__file__).with_name("monster.xml"), monster.leaves)
    cards = compare(
        browser, lambda world: world.spawn(tree, monster.Monster()), 0.6, lambda world, _: world.step(4.5)
    )
    flight = dict(cards[0])
    assert flight["checked"] == "IsHurt(below=4): success"
    assert flight["began"].startswith("Flee") and flight["ended"].startswith("Attack")


LEAF = "leaf", 3, [True, False], 0, None
SLOW_TO_CLEAN = "leaf", 2, [True], 1, None


def random_recipe(dice, depth):
    if depth == 0:
        return dice.choice([LEAF, SLOW_TO_CLEAN, ("leaf", 1, [False], 0, None), ("sit",), ("until", "b")])
    one, two = random_recipe(dice, depth - 1), random_recipe(dice, depth - 1)
    return dice.choice(
        [
            *((kind, [one, two]) for kind in ("Sequence", "Selector", "Race")),
            *((kind, one, two) for kind in ("Machine", "FirstOf", "Dynamic")),
            ("Parallel", [one, two], None, None),
            ("Priority", [("Guard", one, "b", "watch"), two]),
            ("Utility", [one, two], 0, "watch"),
            ("Ensure", one, LEAF, None),
            ("Timeout", one, 3),
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_a_random_tree(browser, seed):
    recipe = "Repeater", ("Sequence", [random_recipe(random.Random(seed), 3), LEAF]), None, False, False
    tree = build(("Guard", recipe, "a", "watch"))

    def play(world, agent):
        world.step(2)
        agent.subject.b = True
        world.step(3)
        agent.subject.a = False
        world.step(9)

    compare(browser, lambda world: world.spawn(tree, Npc(a=True)), 1, play, resolution=1, frame=1)


def test_a_card_of_a_tree_that_was_swapped_away_leads_nowhere(browser):
    with inspected(browser) as (world, page):
        agent = world.spawn(TREE, Sheep())
        world.step(0.5)
        follow(page, agent)
        agent.swap(Wait(9, name="Rest"))
        world.step(1)
        agent.cancel()
        world.step(1)
        expect(page.locator(".why")).to_contain_text(["cancelled", "swapped"])
        expect(page.locator(".why").last).to_be_disabled()
        page.locator(".why").first.click()
        expect(page.locator("#moment")).to_have_text("1.50 s · Rest is interrupted at 1.50 s")


def test_after_events_were_dropped_the_page_says_so_and_knows_what_ran(browser):
    with inspected(browser) as (world, page):
        agent = world.spawn(Parallel(Wait(9999, name="Long"), Repeater(scripted("Short", 1))))
        world.step(0.5)
        follow(page, agent)
        world.step(2000)
        expect(page.locator("#basis")).to_contain_text("Events were dropped: what happened before 1500.00 s")
        page.select_option("#span", "Infinity")
        page.locator("#scrub").fill("0")
        expect(page.locator(".node.running .name")).to_have_text(["Parallel", "Long", "Repeater", "Short"])
        expect(page.locator("#waits")).to_contain_text("Not known")
