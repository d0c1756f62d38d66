"""Fights, deaths and arrivals in the example game, on game time."""

import itertools

import pytest

from examples.game_server.monsters import MONSTER
from examples.game_server.players import NOTICE_SECONDS, PLAYER, SWING_COOLDOWN
from examples.game_server.realm import Monster, Player, Realm
from examples.game_server.views import view_of
from sapwood.testing import Stage

WILDS = 500j


@pytest.fixture
def stage():
    with Stage(trace=False) as stage:
        yield stage


@pytest.fixture
def realm(stage):
    return Realm(stage.world, monsters=0)


def add_player(realm, place, **attributes):
    player = Player(realm, len(realm.players), place, **attributes)
    realm.players[player.number] = player
    realm.world.spawn(PLAYER, player)
    return player


def add_monster(realm, place, **attributes):
    monster = Monster(realm, 0, place, **attributes)
    monster.set_path(place, place)
    realm.world.spawn(MONSTER, monster)
    return monster


def test_two_blows_at_one_instant_pay_for_one_kill(stage, realm):
    players = [add_player(realm, WILDS, damage=20) for _ in range(2)]
    add_monster(realm, WILDS + 10)
    stage.run(0.1)
    for player in players:
        player.swung.fire()
    stage.run(0.1)
    assert sorted(player.gold for player in players) == [30, 35]


def test_the_view_counts_only_the_swings_that_took_place(stage, realm):
    player, monster = add_player(realm, WILDS), add_monster(realm, WILDS + 10, health=100)
    for time in (0.1, 0.1 + SWING_COOLDOWN / 2, 0.2 + SWING_COOLDOWN):
        stage.at(time, player.swung.fire)
    stage.run(1)
    assert (view_of(player, None)["you"]["swings"], monster.health) == (2, 80)


def test_a_death_is_paid_once_and_told_for_a_while(stage, realm):
    player = add_player(realm, WILDS, health=5)
    for _ in range(3):
        add_monster(realm, WILDS + 10)
    stage.run(2)
    assert (player.health, player.gold, player.at_shop) == (100, 15, True)
    assert view_of(player, None)["notice"] == "You were slain, and lost 15 gold. You wake up in town."
    stage.run(NOTICE_SECONDS)
    assert view_of(player, None)["notice"] == ""


def test_a_second_death_does_not_wait_for_the_notice_of_the_first(stage, realm):
    player = add_player(realm, WILDS, gold=40, health=0)
    stage.run(NOTICE_SECONDS - 1)
    player.health = 0
    stage.run(0.1)
    assert (player.health, player.gold) == (100, 10)
    stage.run(2)
    assert "lost 10 gold" in player.notice


def test_newcomers_stand_apart_and_within_earshot_of_the_shopkeeper(realm):
    players = [add_player(realm, realm.starting_place()) for _ in range(8)]
    assert all(player.at_shop for player in players)
    assert min(abs(a.place - b.place) for a, b in itertools.combinations(players, 2)) > 24  # a figure's width
