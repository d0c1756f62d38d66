"""The game's page in headless Chromium. The screenshots are left in pytest's temporary directory."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from .support import PATIENCE, python_process, read_url

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

SHOWS_COLOUR = """([red, green, blue]) => {
    const canvas = document.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    for (let i = 0; i < data.length; i += 4) {
        if (data[i] === red && data[i + 1] === green && data[i + 2] === blue) return true;
    }
    return false;
}"""
CHASING, OTHER_PLAYER = "f4a13d", "b9a3f0"


def wait_for_colour(page, colour):
    page.wait_for_function(SHOWS_COLOUR, arg=list(bytes.fromhex(colour)), polling=100)


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_a_player_shops_walks_out_and_is_hunted(tmp_path):
    expect.set_options(timeout=PATIENCE * 1000)
    with (
        python_process("-m", "examples.game_server", "--port", 0, "--seed", 1) as server,
        sync_playwright() as play,
    ):
        url = read_url(server)
        browser = play.chromium.launch(executable_path=CHROMIUM)
        page, problems = browser.new_page(viewport={"width": 1100, "height": 700}), []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.goto(url)
        expect(page.locator("#server")).to_contain_text("5,001 agents")

        page.keyboard.press("e")
        page.get_by_role("button", name="sword").click()
        expect(page.locator("#speech")).to_contain_text("25 gold")
        page.screenshot(path=tmp_path / "shop.png")
        page.get_by_role("button", name="yes").click()
        expect(page.locator("#gold")).to_have_text("5")

        page.evaluate("window.other = new WebSocket(`ws://${location.host}/play`)")
        page.keyboard.down("ArrowRight")
        wait_for_colour(page, OTHER_PLAYER)
        expect(page.locator("#shop")).to_be_hidden()
        wait_for_colour(page, CHASING)
        page.keyboard.up("ArrowRight")
        page.wait_for_function("document.getElementById('health').value < 100", polling=100)
        page.screenshot(path=tmp_path / "hunt.png")

        assert problems == []
        server.terminate()
        expect(page.locator("#server")).to_have_text(re.compile("Disconnected"))
        browser.close()
