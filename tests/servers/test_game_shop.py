"""The dialogue with the example game's shopkeeper."""

import gc
import weakref

import pytest
import trio

from examples.game_server import shop
from examples.game_server.server import open_game

from .game import ask_for, choose, hears, join, no_errors_are_logged, player_of, send, view_where  # noqa: F401
from .support import until

UNHURRIED = {"monsters": 0, "patience": 600, "price_timeout": 600}


@pytest.fixture(autouse=True)
def parting_words_stay(monkeypatch):
    monkeypatch.setattr(shop, "PARTING_SECONDS", 600)


async def silent_prices(scope, receive, send):
    await trio.sleep_forever()


async def test_a_player_buys_at_the_price_of_the_service():
    async with open_game(**UNHURRIED) as game, join(game) as socket:
        await ask_for(socket, "sword")
        offer = await hears(socket, "25 gold")
        await send(socket, answer="potion", question=offer["question"])  # not a choice, so it is passed over
        await choose(socket, "yes")
        assert (await hears(socket, "pleasure"))["you"]["gold"] == 5
        await ask_for(socket, "boots")
        await choose(socket, "yes")
        assert (await hears(socket, "too light"))["you"]["gold"] == 5


async def test_each_player_has_a_dialogue_and_sees_the_other():
    async with open_game(**UNHURRIED) as game, join(game) as first, join(game) as second:
        await ask_for(first, "sword")
        place_of_first = (await hears(first, "25 gold"))["you"]["at"]
        await ask_for(second, "sword")
        assert (await hears(second, "26 gold"))["players"] == [[1, *place_of_first]]
        await choose(first, "no")
        await hears(first, "Another time")
        await choose(second, "yes")
        assert (await hears(second, "pleasure"))["you"]["gold"] == 4


async def test_a_late_yes_to_one_offer_does_not_accept_the_next():
    async with open_game(**UNHURRIED) as game, join(game) as socket:
        (await player_of(game, socket)).health = 50
        await ask_for(socket, "potion")
        old_offer = await choose(socket, "no")
        await hears(socket, "Another time")
        await ask_for(socket, "sword")
        new_offer = await hears(socket, "25 gold")
        await send(socket, answer="yes", question=old_offer["question"])
        await send(socket, answer="no", question=new_offer["question"])
        assert (await view_where(socket, lambda view: not view["choices"]))["you"]["gold"] == 30


@pytest.mark.parametrize(
    ("ware", "attribute", "level", "price"),
    [("potion", "health", 100, 10), ("sword", "damage", 20, 25), ("boots", "speed", 260, 40)],
)
async def test_a_ware_is_sold_only_while_it_helps(ware, attribute, level, price):
    async with open_game(**UNHURRIED) as game, join(game) as socket:
        player = await player_of(game, socket)
        player.health, player.gold = 99, 100
        await ask_for(socket, ware)
        await choose(socket, "yes")
        await hears(socket, "pleasure")
        assert (getattr(player, attribute), player.gold) == (level, 100 - price)
        await ask_for(socket, ware)
        await hears(socket, "would do nothing")
        assert (player.gold, game.shop.sold, game.shop.promised.total()) == (100 - price, 1, 0)


async def test_a_need_that_passes_during_the_offer_costs_nothing():
    async with open_game(**UNHURRIED) as game, join(game) as socket:
        player = await player_of(game, socket)
        player.health = 50
        await ask_for(socket, "potion")
        await hears(socket, "Deal?")
        player.health = 100
        await choose(socket, "yes")
        assert (await hears(socket, "would do nothing"))["you"]["gold"] == 30


async def test_the_shopkeeper_does_not_wait_for_ever():
    async with open_game(monsters=0, patience=0.05) as game, join(game) as socket:
        await send(socket, talk=True)
        assert (await hears(socket, "made up your mind"))["choices"] == []


@pytest.mark.parametrize("moment", ["Let me see", "Deal?", "Another time"])
async def test_walking_off_ends_the_dialogue_and_its_words(moment):
    prices = {"prices": silent_prices} if moment == "Let me see" else {}
    async with open_game(**UNHURRIED, **prices) as game, join(game) as socket:
        player = await player_of(game, socket)
        await ask_for(socket, "sword")
        if moment == "Another time":
            await choose(socket, "no")
        await hears(socket, moment)
        player.place = 200j
        await until(lambda: len(game.realm.world.agents) == 1)
        player.place = 33j
        back = await view_where(socket, lambda view: view["you"]["at"] == [0, 33])
        assert (back["speech"], back["choices"], game.shop.promised.total()) == ("", [], 0)
        await send(socket, talk=True)
        await hears(socket, "Welcome")


async def test_parting_words_fade(monkeypatch):
    monkeypatch.setattr(shop, "PARTING_SECONDS", 0.05)
    async with open_game(**UNHURRIED) as game, join(game) as socket:
        await ask_for(socket, "sword")
        await choose(socket, "yes")
        view = await view_where(socket, lambda view: view["you"]["gold"] == 5 and not view["speech"])
        assert view["you"]["at_shop"]


async def test_talk_cuts_parting_words_short_but_not_an_offer():
    async with open_game(**UNHURRIED) as game, join(game) as socket:
        await ask_for(socket, "sword")
        offer = await hears(socket, "Deal?")
        await send(socket, talk=True)
        await send(socket, answer="no", question=offer["question"])
        await hears(socket, "Another time")
        await send(socket, talk=True)
        await hears(socket, "Welcome")
        await until(lambda: len(game.realm.world.agents) == 2)


@pytest.mark.parametrize("moment", ["Deal?", "Let me see"])
async def test_a_player_who_drops_in_mid_sentence_leaves_nothing_behind(moment):
    prices = {"prices": silent_prices} if moment == "Let me see" else {}
    async with open_game(**UNHURRIED, **prices) as game:
        async with join(game) as socket:
            await ask_for(socket, "sword")
            await hears(socket, moment)
            player = weakref.ref(game.realm.players[1])
            assert (game.shop.promised.total(), len(game.realm.world.agents)) == (1, 2)
            await socket.stream.aclose()  # no goodbye
        await until(lambda: not game.realm.players)
        statistics = game.realm.world.statistics()
        assert (statistics.agents, statistics.bound_fibers, game.shop.promised.total()) == (0, 0, 0)
        await until(lambda: gc.collect() >= 0 and player() is None)
