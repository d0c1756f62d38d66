"""Chromium, for the tests of the page. A module that imports this is skipped where there is none."""

import contextlib
import shutil

import pytest

from sapwood import Scheduler
from sapwood.inspector import open_inspector

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@contextlib.contextmanager
def open_page(browser, url):
    """It must raise nothing, and load nothing from elsewhere."""
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        problems = []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "net::ERR_FAILED" in message.text or problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
        page.goto(url)
        yield page
        expect(page.locator("#trouble")).to_be_hidden()
        assert not problems


@contextlib.contextmanager
def inspected(browser, **options):
    """A world that only the test steps, and its page."""
    with (
        Scheduler(on_error=lambda *_: None, **options) as world,
        open_inspector(world, quiet=True) as url,
        open_page(browser, url) as page,
    ):
        yield world, page


def follow(page, agent):
    page.evaluate("number => { location.hash = `agent=${number}`; }", agent.number)
    expect(page.locator("#name")).to_have_text(agent.name)


def node(page, title):
    return page.locator("#tree").get_by_role("button", name=title, exact=True)


def catch_up(page):
    """Wait until it has drawn an update that it asked for after this call."""
    page.evaluate("0")  # Playwright reports earlier requests only during a call, and they must not count
    for _ in range(2):  # it asks for one when it has drawn the last
        with page.expect_request("**/api/update"):
            pass
