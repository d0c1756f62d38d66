"""Finding one's way about the page, and what it shows of scores, slots, crashes and warnings."""

import logging
import re

import attrs
import pytest

import sapwood as sw
from sapwood._demo.brain import BRAIN
from sapwood.testing import scripted
from tests.hosts import Npc, is_a
from tests.inspector.browsing import browser, catch_up, expect, follow, inspected, node
from tests.inspector.support import TREE, Sheep

__all__ = ["browser"]


@pytest.fixture
def visit(browser):
    with inspected(browser) as world_and_page:
        yield world_and_page


def test_the_list_finds_a_whole_name_first_and_keeps_its_length_when_one_ends(visit):
    world, page = visit
    names, tree = page.locator(".row .who"), sw.Wait(99)
    guards = [world.spawn(tree, name=f"guard-{n}") for n in range(200)]
    world.spawn(tree, name="Guard")
    page.fill("#search", "guard")
    expect(names.first).to_have_text("Guard")
    page.click("#more")
    expect(names).to_have_count(100)
    page.mouse.move(600, 400)  # the list holds still under the pointer
    guards[0].cancel()
    world.step(0)
    expect(names).to_have_text(["Guard", *(f"guard-{n}" for n in range(1, 100))])


def test_a_crash_leads_to_its_agent_and_a_reload_stays_with_it(visit):
    def stumble(_):
        raise KeyError("<b>map")

    world, page = visit
    world.spawn(sw.Wait(99), name="bystander")
    world.spawn(sw.Sequence(sw.Wait(1), sw.Action(stumble)), name="scout")
    page.get_by_title("bystander").click()
    world.step(2)
    expect(page.get_by_title("scout").locator(".doing")).to_have_text("crashed")
    page.click("#crashed")
    page.locator(".crash", has_text="scoutKeyError('<b>map')").click()
    story = re.compile(r"KeyError\('<b>map'\).*at Sequence > stumble.*test_finding.py:\d+ in stumble")
    expect(page.locator("#waits")).to_contain_text(story)
    expect(page.locator(".node.error .name")).to_have_text(["Sequence", "stumble"])
    page.reload()
    expect(page.locator("#waits")).to_contain_text(story)


def test_the_menu_and_the_shares_keep_up_with_the_crowd(visit):
    world, page = visit
    flock = [world.spawn(TREE, Sheep()) for _ in range(3)]
    world.step(0)
    expect(page.locator("#trees option")).to_have_text(["Repeater: danger, Flee, Graze, Chew, Doze · 3"])
    page.focus("#trees")
    world.spawn(TREE, Sheep())
    expect(page.locator("#trees option")).to_contain_text(["· 4"])
    chores = sw.Parallel(*(sw.Wait(9, name=f"chore {n}") for n in range(20)))
    for sheep in world.agents:
        sheep.swap(chores)
    world.step(0)
    expect(page.locator(".share")).to_have_count(20)
    flock[0].cancel()
    world.step(0)
    page.evaluate("location.hash = 'agent=0'")
    expect(page.locator("#gone")).to_be_visible()


def test_fit_a_drag_and_space(visit):
    world, page = visit
    world.spawn(sw.Parallel(*[BRAIN] * 3, name="all"), delay=99)
    box = node(page, "Parallel all").bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + 12, box["y"] + 5, steps=5)
    page.mouse.up()
    assert page.locator("#filter").is_hidden()

    page.click("#zoom-fit")
    tree, viewport = (page.locator(part).bounding_box() for part in ("#tree", "#viewport"))
    assert tree["width"] <= viewport["width"] and tree["height"] <= viewport["height"]

    page.click("#zoom-in")
    width = page.locator("#tree").bounding_box()["width"]
    page.keyboard.press("Space")
    expect(page.locator("#pause")).to_have_text("Resume")
    assert world.paused and page.locator("#tree").bounding_box()["width"] == width


def test_why_an_agent_is_stuck_with_scores_tests_slots_and_mail(visit):
    @attrs.define
    class Inn:
        bed: sw.Slots = attrs.Factory(lambda: sw.Slots(1))

    world, page = visit
    inn = Inn()
    lodge = sw.Reserve(sw.Wait(99), lambda npc: npc.notes.bed, name="lodge")
    tree = sw.Sequence(
        sw.ForceSuccess(sw.Action(lambda _: {}["key"], fail_on=KeyError, name="unlock")),
        sw.Guard(sw.Utility((0.75, lodge), (0.25, scripted("roam", 9))), when=is_a, watch="a", name="tired"),
    )
    ada, bo = (world.spawn(tree, Npc(a=True, notes=inn), name=name) for name in ("Ada", "Bo"))
    follow(page, bo)
    bo.inbox.put("<b>hello")
    world.step(3)
    expect(page.locator("#waits")).to_contain_text(re.compile("waiting for a slot.*held by Ada.*KeyError"))
    values = {
        "Reserve lodge": "0.75",
        "Action roam": "0.25",
        "Guard tired": "true",
        "Action unlock": "KeyError",
    }
    for title, value in values.items():
        expect(node(page, title).locator(".value")).to_contain_text(value)
    shared = page.locator("#shared .entry")
    expect(shared.first).to_contain_text(re.compile("inbox: 1 message.*'<b>hello'"))
    bed = shared.filter(has_text="notes.bed")
    expect(bed).to_contain_text("1 of 1 held, 1 waitingheld byAdaqueueBo")
    bed.get_by_role("button", name="Ada").click()
    expect(page.locator("#name")).to_have_text(ada.name)


def test_the_timer_of_a_state_and_a_write_of_none(visit):
    world, page = visit
    tree = sw.StateMachine(
        sw.State("hunt", sw.Transition("rest", when=lambda npc: npc.a is None, watch="a")),
        sw.State("rest", sw.Transition("hunt", after=5)),
    )
    agent = world.spawn(tree, Npc())
    world.step(1)
    follow(page, agent)
    agent.subject.a = None
    world.step(2)
    expect(page.locator(".why")).to_contain_text("Npc.a = None")
    expect(page.locator("#waits")).to_contain_text(re.compile("hunt.* in 3 s"))


def test_a_warning_is_shown_until_it_is_dismissed(visit):
    _, page = visit
    logging.getLogger("sapwood.xml").warning("kept the old tree: %s", "<Chase> is unknown")
    expect(page.locator("#last-warning")).to_contain_text("kept the old tree: <Chase> is unknown")
    page.click("#dismiss")
    catch_up(page)
    expect(page.locator("#warnings")).to_be_hidden()
