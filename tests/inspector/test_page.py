"""Clicks through the page in Chromium. The world is paused, so only the page's Step moves it."""

import re
from decimal import ROUND_HALF_UP, Decimal

import pytest
from anyio.from_thread import start_blocking_portal

from sapwood import Wait, open_scheduler
from sapwood.inspector import open_inspector
from sapwood.testing import scripted
from tests.inspector.browsing import browser, expect, node, open_page
from tests.inspector.support import Sheep, gather_flock
from tests.observe.support import haul, job_after_job

__all__ = ["browser"]


class Visit:
    """A page, and the world that it shows, which runs in another thread."""

    def __init__(self, page, call, world, flock):
        self.page, self.call, self.world, self.flock = page, call, world, flock

    def node(self, title):
        return node(self.page, title)

    def follow(self, name):
        self.page.get_by_title(name, exact=True).click()
        expect(self.page.locator("#name")).to_have_text(name)

    def step(self):
        after = round(self.call(lambda: self.world.now) + 1, 3)
        self.page.select_option("#step-size", "1")
        self.page.click("#step")
        shown = Decimal(after).quantize(Decimal("0.01"), ROUND_HALF_UP)  # as JavaScript rounds
        expect(self.page.locator("#now")).to_have_text(f"{shown} s")

    def sees_running(self, *names):
        expect(self.page.locator(".node.running .name")).to_have_text(["Repeater", "Priority", *names])


@pytest.fixture
def visit(browser):
    with (
        start_blocking_portal("trio") as portal,
        portal.wrap_async_context_manager(open_scheduler(slow_leaf=None, on_error=lambda *_: None)) as world,
        portal.wrap_async_context_manager(open_inspector(world)) as url,
    ):
        flock = portal.call(gather_flock, world)
        with open_page(browser, url) as page:
            yield Visit(page, portal.call, world, flock)


def test_the_crowd_its_list_and_the_controls_of_time(visit):
    page, names = visit.page, visit.page.locator(".row .who")
    expect(page.locator("#agents")).to_have_text("20")
    expect(visit.node("Action Graze").locator(".count")).to_have_text("18")
    visit.node("Action Flee").click()
    expect(names).to_have_text(["sheep-9", "sheep-19"])
    page.fill("#search", "P-1")
    expect(names).to_have_text(["sheep-19"])
    page.click("#filter")
    expect(names).to_have_count(11)

    visit.step()
    expect(visit.node("Wait Doze").locator(".count")).to_have_text("18")
    expect(page.locator(".row .doing").first).to_have_text("Chew + Doze")
    expect(page.locator(".plot .line")).to_have_count(2)

    width = page.locator("#tree").bounding_box()["width"]
    page.click("#zoom-in")
    assert page.locator("#tree").bounding_box()["width"] > width

    page.select_option("#speed", "4")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#pause")).to_have_text("Pause")
    assert (visit.world.paused, visit.world.speed) == (False, 4)
    page.click("#pause")
    expect(page.locator("#pause")).to_have_text("Resume")
    assert visit.world.paused


def test_following_an_agent_through_an_interrupt_and_back_in_time(visit):
    page, sheep = visit.page, visit.flock[3]
    visit.follow("sheep-3")
    visit.sees_running("Sequence", "Graze")
    expect(page.locator("#waits")).to_contain_text("waiting for a timer until")
    for _ in range(3):
        visit.step()
    visit.sees_running("Sequence", "Parallel", "Chew", "Doze")
    visit.call(setattr, sheep.subject, "danger", True)
    visit.step()
    visit.sees_running("danger", "Flee")
    expect(visit.node("Wait Doze")).to_have_class(re.compile("interrupt"))
    expect(page.locator("#fields dd")).to_have_text(["True", "'baa'"])
    expect(page.locator(".why")).to_contain_text(
        re.compile("Sheep.danger = True.*at danger.*Doze.*beganFlee")
    )

    page.locator("#scrub").fill("625")
    visit.sees_running("Sequence", "Graze")
    expect(page.locator("#fields dd").first).to_have_text("False")
    page.click("#later")
    expect(page.locator("#moment")).to_contain_text("Graze succeeds")
    page.click(".why")
    visit.sees_running("danger", "Flee")
    page.click("#earlier")
    visit.sees_running("danger")
    page.locator("#lanes").click(position={"x": 160, "y": 30})
    visit.sees_running("Sequence", "Graze")
    page.click("#live")
    visit.sees_running("danger", "Flee")

    page.click("#crowd")
    expect(page.locator("#timeline")).to_be_hidden()
    assert not sheep._state.observers


def test_following_an_agent_from_job_to_job_and_back_in_time(visit):
    page, running = visit.page, visit.page.locator(".node.running .name")
    tree = job_after_job(lambda n: Wait(2, name="<b>Nap") if n == 2 else haul(n))
    visit.call(lambda: visit.world.spawn(tree, name="porter"))
    page.fill("#search", "porter")
    visit.follow("porter")
    visit.step()
    expect(running).to_have_text(["Repeater", "work", "haul 0", "Carry"])
    page.click("#zoom-in")
    size = visit.node("Dynamic work").locator(".box").bounding_box()["width"]
    for job in ["haul 1", "Lift"], ["haul 1", "Carry"], ["<b>Nap"]:
        visit.step()
        expect(running).to_have_text(["Repeater", "work", *job])
    expect(page.locator(".node")).to_have_count(3)
    assert visit.node("Dynamic work").locator(".box").bounding_box()["width"] == pytest.approx(size, abs=1)

    page.locator("#scrub").fill("625")
    expect(running).to_have_text(["Repeater", "work", "haul 1", "Lift"])
    page.click("#later")
    expect(page.locator("#moment")).to_contain_text("Lift succeeds")
    page.click("#live")
    expect(running).to_have_text(["Repeater", "work", "<b>Nap"])

    page.fill("#search", "")
    page.click("#crowd")
    expect(page.locator("#shares")).to_contain_text("<b>Nap in work")
    visit.node("Wait <b>Nap").click()
    expect(page.locator(".row .who")).to_have_text(["porter"])


def test_names_values_and_errors_stay_text(visit):
    page, markup = visit.page, '<img src=x id="planted">'
    visit.call(lambda: visit.world.spawn(Wait(99, name=markup), Sheep(motto=markup), name=markup))
    page.fill("#search", "<img")
    visit.follow(markup)
    expect(page.locator(".node .name")).to_have_text(markup)
    expect(page.locator("#fields dd").last).to_have_text(repr(markup))
    visit.call(lambda: visit.world.agents[-1].swap(scripted("Trip", 0, ValueError(markup))))
    visit.step()
    expect(page.locator("#waits")).to_contain_text(f"ValueError({markup!r})")
    expect(page.locator(".node.error .name")).to_have_text("Trip")
    expect(page.locator("#errors")).to_have_text("1")
    assert page.locator("#planted").count() == 0


def test_the_page_says_when_the_program_is_silent_and_recovers(visit):
    page = visit.page
    visit.follow("sheep-0")
    page.route("**/api/update", lambda route: route.abort())
    expect(page.locator("#trouble")).to_contain_text("No answer")
    page.unroute("**/api/update")
    visit.step()
    visit.sees_running("Sequence", "Parallel", "Chew", "Doze")
