"""The game's page in headless Chromium. The screenshots are left in pytest's temporary directory."""

import itertools
import json
import signal
import threading

import pytest
import trio
from anyio.from_thread import start_blocking_portal

from examples.game_server.server import open_game
from tests.inspector.browsing import browser, expect

from .support import PATIENCE, python_process, read_url, until

__all__ = ["browser"]

SHOWS_COLOUR = """([red, green, blue]) => {
    const canvas = document.querySelector("canvas");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    for (let i = 0; i < data.length; i += 4) {
        if (data[i] === red && data[i + 1] === green && data[i + 2] === blue) return true;
    }
    return false;
}"""
CHASING, OTHER_PLAYER = "f4a13d", "b9a3f0"
COUNT_FRAMES_WITH_A_SWING = """
    window.framesWithASwing = 0;
    const { arc } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.arc = function (x, y, radius, ...angles) {
        framesWithASwing += radius === 60;
        arc.call(this, x, y, radius, ...angles);
    };
"""
SOME_FRAMES = "async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); }"


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1100, "height": 700}) as page:
        problems = []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        yield page
        assert problems == []


@pytest.fixture
def portal():
    with start_blocking_portal("trio") as portal:
        yield portal


@pytest.fixture
def game(portal):
    """It runs in another thread."""
    with portal.wrap_async_context_manager(open_game(monsters=0, patience=600, price_timeout=600)) as game:
        yield game


class Link:
    """Stands between the page and its server, and can lose all messages without closing."""

    def __init__(self, page):
        self.orders, self.views, self.dead = [], [], False
        page.route_web_socket("**/play", lambda socket: self._connect(socket))

    def _connect(self, socket):
        self.to_page, server = socket, socket.connect_to_server()
        socket.on_message(lambda message: self._carry(message, self.orders, server))
        server.on_message(lambda message: self._carry(message, self.views, socket))

    def _carry(self, message, record, destination):
        record.append(json.loads(message))
        if not self.dead:
            destination.send(message)

    def orders_with(self, key):
        return [order[key] for order in self.orders if key in order]


def button(page, name):
    return page.get_by_role("button", name=name)


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def overlap(a, b):
    return all(
        a[start] < b[start] + b[size] and b[start] < a[start] + a[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def wait_for_colour(page, colour):
    page.wait_for_function(SHOWS_COLOUR, arg=list(bytes.fromhex(colour)), polling=100)


def test_a_player_shops_walks_out_and_is_hunted(page, tmp_path):
    with python_process("-m", "examples.game_server", "--port", 0, "--seed", 1) as server:
        page.goto(read_url(server))
        expect(page.locator("#server")).to_contain_text("5,001 agents")

        page.keyboard.press("e")
        button(page, "sword").click()
        expect(page.locator("#speech")).to_contain_text("25 gold")
        page.screenshot(path=tmp_path / "shop.png")
        button(page, "yes").click()
        expect(page.locator("#gold")).to_have_text("5")

        page.evaluate("window.other = new WebSocket(`ws://${location.host}/play`)")
        wait_for_colour(page, OTHER_PLAYER)
        page.keyboard.down("ArrowRight")
        expect(page.locator("#shop")).to_be_hidden()
        wait_for_colour(page, CHASING)
        page.keyboard.up("ArrowRight")
        page.wait_for_function("document.getElementById('health').value < 100", polling=100)
        page.screenshot(path=tmp_path / "hunt.png")

        server.terminate()
        expect(page.locator("#server")).to_contain_text("Disconnected")


def test_the_second_half_of_a_double_click_buys_nothing_however_late(page, game):
    link = Link(page)
    page.goto(game.url)
    button(page, "Talk").click()
    button(page, "sword").click()
    expect(button(page, "yes")).to_be_enabled()
    page.mouse.move(*centre(button(page, "yes")))
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(page, "no").click()
    expect(button(page, "Talk")).to_be_visible()
    assert link.orders_with("answer") == ["sword", "no"]
    expect(page.locator("#gold")).to_have_text("30")


def test_a_click_on_a_button_that_has_only_just_appeared_buys_nothing(page, game):
    link = Link(page)
    page.clock.install(time=0)
    page.goto(game.url)
    button(page, "Talk").click()
    expect(button(page, "sword")).to_be_enabled()
    page.clock.pause_at(10_000)  # from now on no time passes in the page, however slow the machine
    button(page, "sword").click()
    expect(button(page, "yes")).to_be_visible()
    page.mouse.click(*centre(button(page, "yes")))
    page.clock.resume()
    assert link.orders_with("answer") == ["sword"]
    button(page, "no").click()
    expect(button(page, "Talk")).to_be_visible()
    assert link.orders_with("answer") == ["sword", "no"]


def test_no_button_is_offered_while_the_shopkeeper_looks_up_a_price(page, portal):
    async def silent_prices(scope, receive, send):
        await trio.sleep_forever()

    opening = open_game(monsters=0, patience=600, price_timeout=600, prices=silent_prices)
    with portal.wrap_async_context_manager(opening) as game:
        page.goto(game.url)
        button(page, "Talk").click()
        button(page, "sword").click()
        expect(page.locator("#speech")).to_contain_text("Let me see")
        expect(page.get_by_role("button")).to_have_count(0)


def test_a_frozen_server_is_shown_as_such_until_it_thaws(page, tmp_path):
    with python_process("-m", "examples.game_server", "--port", 0, "--monsters", 50) as server:
        page.goto(read_url(server))
        expect(button(page, "Talk")).to_be_enabled()
        server.send_signal(signal.SIGSTOP)
        expect(page.locator("#server")).to_have_text("The server is not answering. Waiting...")
        expect(page.get_by_role("button")).to_have_count(0)
        page.screenshot(path=tmp_path / "frozen.png")
        server.send_signal(signal.SIGCONT)
        expect(page.locator("#server")).to_contain_text("51 agents")
        button(page, "Talk").click()
        expect(button(page, "sword")).to_be_visible()


def test_a_key_that_is_released_while_the_server_is_frozen_stops_the_player(page, portal, game):
    page.goto(game.url)
    expect(button(page, "Talk")).to_be_enabled()
    (player,) = game.realm.players.values()
    page.keyboard.down("d")
    portal.call(until, lambda: player.heading == 1)
    places, thaw = [], threading.Event()
    frozen = portal.start_task_soon(lambda: (places.append(player.place), thaw.wait(PATIENCE)))
    expect(page.locator("#server")).to_contain_text("not answering")  # after three seconds
    page.keyboard.up("d")
    page.evaluate(SOME_FRAMES)
    thaw.set()
    frozen.result()
    portal.call(until, lambda: player.heading == 0)
    assert abs(player.place - places[0]) < player.speed


def test_a_dead_link_is_shown_and_takes_no_orders_but_to_stop(page, game):
    link = Link(page)
    page.goto(game.url)
    button(page, "Talk").click()
    expect(button(page, "sword")).to_be_visible()
    link.dead = True
    page.keyboard.down("d")
    expect(page.locator("#server")).to_contain_text("not answering")
    expect(page.get_by_role("button")).to_have_count(0)
    page.keyboard.press("e")
    page.keyboard.press("Space")
    page.keyboard.up("d")
    link.dead = False
    button(page, "sword").click()
    expect(button(page, "yes")).to_be_visible()
    assert (link.orders_with("talk"), link.orders_with("swing")) == ([True], [])
    assert link.orders_with("move")[-1] == [0, 0]


def test_a_closed_socket_is_not_taken_for_a_silent_one(page, game):
    link = Link(page)
    page.clock.install()
    page.goto(game.url)
    expect(button(page, "Talk")).to_be_visible()
    link.dead = True
    link.to_page.close(code=1000, reason="<b>bye</b>")
    expect(page.locator("#server")).to_contain_text("Disconnected")
    page.clock.fast_forward(10_000)
    assert page.locator("#server").inner_text() == "Disconnected: <b>bye</b>. Reload to play again."
    expect(page.get_by_role("button")).to_have_count(0)


def test_a_swing_is_drawn_when_the_server_counts_it_and_not_before(page, game):
    link = Link(page)
    page.add_init_script(COUNT_FRAMES_WITH_A_SWING)
    page.goto(game.url)
    expect(button(page, "Talk")).to_be_visible()
    link.dead = True
    page.keyboard.press("Space")
    page.evaluate(SOME_FRAMES)
    assert page.evaluate("framesWithASwing") == 0
    view = link.views[-1]
    view["you"]["swings"] += 1
    link.to_page.send(json.dumps(view))
    page.wait_for_function("framesWithASwing > 0")


@pytest.mark.parametrize("width", [320, 440, 1100])
def test_a_death_is_told_and_no_panel_covers_another(page, game, portal, width, tmp_path):
    page.set_viewport_size({"width": width, "height": 640})
    link = Link(page)
    page.clock.install(time=0)
    page.goto(game.url)
    button(page, "Talk").click()
    expect(button(page, "sword")).to_be_enabled()
    page.clock.pause_at(10_000)
    portal.call(setattr, game.realm.players[1], "health", 0)
    expect(page.get_by_role("alert")).to_contain_text("You were slain, and lost 15 gold.")
    link.dead = True  # with the page's clock stopped too, the picture stays
    page.clock.run_for(200)
    page.screenshot(path=tmp_path / "panels.png")
    boxes = [panel.bounding_box() for panel in page.locator(".panel").all()]
    assert [pair for pair in itertools.combinations(boxes, 2) if overlap(*pair)] == []
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= width for box in boxes)
