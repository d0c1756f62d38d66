"""Details of the page, in Chromium: its notices, menus, cards, timeline, address and small windows."""

import re
import threading
from itertools import pairwise
from pathlib import Path

from examples.xml_monster import monster
from sapwood import (
    Action,
    Guard,
    Parallel,
    Priority,
    Reserve,
    Sequence,
    Slots,
    State,
    StateMachine,
    Transition,
    Wait,
    xml,
)
from sapwood.inspector import _stalls
from tests.inspector.browsing import browser, catch_up, expect, follow, inspected, node
from tests.inspector.support import TREE, Sheep
from tests.inspector.test_hold_ups import LINE, Gate
from tests.observe.test_causes import FIELDS, Board, guard, walk

__all__ = ["browser"]

# Gives the left and right ends of the labels on the timeline's axis, as the page next draws them.
AXIS_LABELS = """() => new Promise((resolve) => {
    const pen = CanvasRenderingContext2D.prototype, { fillText } = pen, spans = [];
    pen.fillText = function (text, x, y) {
        const half = this.measureText(text).width / 2;
        if (this.textAlign === "center") spans.push([x - half, x + half]);
        else if (spans.length) resolve([...spans]);
        fillText.call(this, text, x, y);
    };
})"""


def test_a_blocked_program_does_not_look_healthy(browser):
    with inspected(browser) as (world, page):
        with Gate() as gate:
            agent = world.spawn(Sequence(Wait(1), Action(gate.dawdle, name="think"), Wait(9)), name="sage")
            world.step(0.5)
            follow(page, agent)
            (game := threading.Thread(target=world.step, args=[1])).start()
            expect(page.locator("#stall")).to_contain_text(
                re.compile(f"sage blocks it in think.*{re.escape(LINE)}")
            )
            expect(page.locator("#lag, #state, #live")).to_have_text(
                [re.compile("over"), "held up", "Latest"]
            )
        game.join()
        world.pause()
        expect(page.locator("#lag, #state, #live")).to_have_text(["0 ms", "running", "Live"])
        expect(page.locator("#stall")).to_be_hidden()


def test_a_silent_process_and_a_game_that_does_not_step_get_a_notice(browser, monkeypatch):
    monkeypatch.setattr(_stalls, "_LONG_IDLE", 0)
    with inspected(browser) as (_, page):
        expect(page.locator("#stall")).to_contain_text("has not called step()")
        page.route("**/api/{update,hold-up}", lambda route: None)
        expect(page.locator("#stall")).to_have_text(re.compile(r"has not answered for \d+ s.*last state\. $"))


def test_cards_pair_a_write_with_its_own_branch(browser):
    down = State("down", Transition("standing", after=1.5))
    both = Parallel(StateMachine(down, State("standing"), name="body"), Action(lambda _: None, name="shout"))
    urgent = Guard(both, when=lambda board: board.a, watch=["a", *FIELDS[:11]], name="a")
    with inspected(browser) as (world, page):
        agent = world.spawn(Priority(urgent, guard("b"), walk()), board := Board())
        world.step(1)
        follow(page, agent)
        for field in "b", *FIELDS[:11], "a":
            setattr(board, field, 1)
        world.step(2)
        timed, first = page.locator(".why").first, page.locator(".why").last
        expect(timed).to_contain_text("after 1.5 s, to standing")
        expect(first.locator("dd").nth(7)).to_have_text("Board.a = 1")
        expect(first).to_contain_text(re.compile("4 more, left out.*true at abefore.*begandown.*beganshout"))


def test_a_step_ends_where_the_program_pauses(browser):
    with inspected(browser) as (world, page):
        world.spawn(Sequence(Wait(3), Action(lambda _: world.pause()), Wait(99)))
        page.select_option("#step-size", "10")
        page.click("#step")
        expect(page.locator("#now")).to_have_text("3.00 s")


def test_the_menu_goes_back_to_a_speed_that_the_game_sets_in_each_frame(browser):
    with inspected(browser) as (_, page):
        expect(page.locator("#speed")).to_have_value("1")
        page.route("**/api/control", lambda route: route.fulfill(json={}))  # as if undone before any update
        page.select_option("#speed", "4")
        expect(page.locator("#speed")).to_have_value("1")


def test_a_boss_among_thousands_is_listed_and_counted(browser):
    with inspected(browser) as (world, page):
        minion = Wait(99, name="toil")
        for _ in range(20_000):
            world.spawn(minion)
        world.spawn(Sequence(Wait(99, name="gloat"), name="boss"))
        world.step(1)
        expect(page.locator("#trees option")).to_have_text(["Wait toil · 20,000", "Sequence boss · 1"])
        page.select_option("#trees", label="Sequence boss · 1")
        expect(node(page, "Wait gloat").locator(".count")).to_have_text("1")


def test_a_crash_of_several_branches_shows_the_lines_that_raised(browser):
    def trip(_):
        raise ExceptionGroup("both feet", [fall(ValueError), fall(KeyError)])

    def fall(kind):
        try:
            raise kind("ouch")
        except kind as error:
            return error

    with inspected(browser) as (world, page):
        agent = world.spawn(Action(trip))
        world.step(1)
        follow(page, agent)
        expect(page.locator("#waits")).to_contain_text(re.compile("ValueError.*in fall.*KeyError.*in fall"))


def test_a_wait_for_a_slot_has_a_lane(browser):
    tree = Sequence(Reserve(Wait(2, name="sleep"), Slots(1), name="bed"), Wait(9, name="work"))
    with inspected(browser) as (world, page):
        _, second = world.spawn(tree), world.spawn(tree)
        world.step(1)
        follow(page, second)
        expect(page.locator("#lanes")).to_have_attribute("aria-label", "Over time: bed waits")
        world.step(5)
        expect(page.locator("#lanes")).to_have_attribute("aria-label", "Over time: bed waits, sleep, work")


def test_one_event_on_leads_to_newer_events_and_then_to_the_present(browser):
    with inspected(browser) as (world, page):
        agent = world.spawn(Sequence(Wait(1, name="A"), Wait(2, name="B"), Wait(9, name="C")))
        world.step(0.5)
        follow(page, agent)
        world.step(1.5)
        catch_up(page)
        page.locator("#scrub").fill("900")
        world.step(2)
        catch_up(page)
        for text in "3.00 s · B succeeds", "3.00 s · C starts", "4.00 s · C starts":
            page.click("#later")
            expect(page.locator("#moment")).to_contain_text(text)
        expect(page.locator("#live")).to_have_attribute("aria-pressed", "true")


def test_back_returns_to_the_crowd_and_forward_to_the_agent(browser):
    with inspected(browser) as (world, page):
        world.spawn(TREE, Sheep(), name="dolly")
        page.fill("#search", "dolly")
        page.get_by_title("dolly", exact=True).click()
        expect(page.locator("#agent-panel")).to_be_visible()
        page.go_back()
        expect(page.locator("#crowd-panel")).to_be_visible()
        page.go_forward()
        expect(page.locator("#agent-panel")).to_be_visible()


def test_nothing_overprints_in_a_narrow_window(browser):
    with inspected(browser) as (world, page):
        agent = world.spawn(Wait(99_999))
        world.step(12_345)
        follow(page, agent)
        world.step(0.7)
        for width in 683, 400:
            page.set_viewport_size({"width": width, "height": 768})
            catch_up(page)
            spans = page.evaluate(AXIS_LABELS)
            assert spans and all(left[1] < right[0] for left, right in pairwise(spans))
        page.set_viewport_size({"width": 683, "height": 768})
        fits = "(all) => all.map((each) => each.scrollWidth <= each.clientWidth && each.offsetHeight < 20)"
        assert page.locator("#legend span").evaluate_all(fits) == [True] * 7


def test_the_xml_example_opens_legibly_and_its_running_leaf_stays_in_view(browser):
    tree = xml.load(Path(monster.__file__).with_name("monster.xml"), monster.leaves)
    with inspected(browser) as (world, page):
        agent = world.spawn(tree, monster.Monster())
        world.step(0.1)
        follow(page, agent)
        size = "(text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a"
        assert page.locator(".node .name").first.evaluate(size) > 9.5
        world.step(3)
        expect(page.locator(".node.running .box").last).to_be_in_viewport(ratio=0.95)
