"""The monsters' behaviour, in scenes set by hand and in a crowd."""

import ast
import random
from pathlib import Path

import pytest

import sapwood
import sapwood._demo
from sapwood import Scheduler
from sapwood._demo.arena import FULL_HEALTH, Arena, Loot, Monster, Pack
from sapwood._demo.brain import BRAIN
from sapwood._demo.grid import Grid
from sapwood._demo.maps import LOOKS
from sapwood._demo.match import Match
from sapwood.testing import Stage

MIDDLE = 100 + 100j


class Scene(Stage):
    def __init__(self):
        super().__init__(Scheduler(seed=3))
        self.arena = Arena(0, seed=0)
        self.arena.width = self.arena.height = 200
        for loot in self.arena.lying_loot():
            self.arena.loot.remove(loot)

    def monster(self, offset=0, *, clan=0, pack=None, archer=False, brain=True):
        place = MIDDLE + offset
        name = f"m{len(self.arena.monsters)}"
        monster = Monster(name, self.arena, pack or Pack(clan, place), archer, place)
        self.arena.monsters.append(monster)
        self.arena.living[clan].file(monster, place)
        if brain:
            self.spawn(BRAIN, monster, name=name)
        return monster

    def run_until(self, monster, doing):
        while monster.doing != doing:
            assert self.world.now < 60, f"it never got to {doing}"
            self.run(0.1)

    def place_of(self, monster):
        return monster.place(round(self.world.now * 1000))


@pytest.fixture
def scene():
    with Scene() as scene:
        yield scene


def test_the_blow_lands_about_a_second_after_the_swing(scene):
    monster, victim = scene.monster(), scene.monster(1, clan=1, brain=False)
    scene.run(0.89)
    assert (monster.doing, victim.hp) == ("attack", FULL_HEALTH)
    scene.run(0.22)
    assert victim.hp < FULL_HEALTH


def test_a_target_comes_before_loot_and_loot_before_a_patrol(scene):
    scene.arena.drop(Loot(MIDDLE + 3, gold=7))
    monster, victim = scene.monster(), scene.monster(1, clan=1, brain=False)
    scene.run_until(monster, "move to loot")
    assert victim.hp <= 0
    scene.run(2.5)
    assert (monster.gold, scene.arena.lying_loot()) == (7, [])
    assert monster.doing in {"patrol", "stand"}


def test_only_one_of_two_gets_the_loot(scene):
    scene.arena.drop(Loot(MIDDLE, gold=7))
    far, near = scene.monster(4), scene.monster(-2)
    scene.run(5)
    assert (far.gold, near.gold) == (0, 7)


def test_a_patrol_is_broken_off_where_the_monster_has_got_to(scene):
    monster = scene.monster()
    scene.run_until(monster, "patrol")
    scene.run(0.2)
    place, start, time = scene.place_of(monster), monster.origin, scene.world.now
    scene.monster(place - MIDDLE + 1, clan=1)
    scene.run(0)
    assert f"xpatrol@{time:g}" in scene.log
    assert (monster.doing, monster.origin, monster.velocity) == ("attack", place, 0)
    assert place != start


def test_an_archer_backs_away_and_then_shoots(scene):
    archer, victim = scene.monster(archer=True), scene.monster(1, clan=1, brain=False)
    scene.run(0)
    assert archer.doing == "keep distance"
    scene.run_until(archer, "shoot")
    assert abs(archer.origin - victim.origin) == pytest.approx(6)


def test_the_pack_follows_a_call_and_joins_the_fight(scene):
    caller = scene.monster()
    mate, stranger = scene.monster(-12, pack=caller.pack), scene.monster(-40)
    victim = scene.monster(1, clan=1, brain=False)
    victim.hp = 10_000
    scene.run(0.1)
    assert mate.doing == "follow"
    assert stranger.doing in {"patrol", "stand"}
    scene.run_until(mate, "attack")
    assert mate.target is victim


def test_a_hurt_monster_drops_its_swing_flees_and_heals(scene):
    monster, enemy = scene.monster(), scene.monster(1, clan=1, brain=False)
    scene.run(0.5)
    monster.hp = 10
    scene.run_until(monster, "rest")
    assert "xattack@0.5 +flee@0.5" in scene.log
    assert enemy.hp == FULL_HEALTH
    assert abs(monster.origin - enemy.origin) > 15
    scene.run(4)
    assert monster.hp == FULL_HEALTH


def test_a_stun_costs_the_swing_and_wears_off(scene):
    monster, enemy = scene.monster(), scene.monster(1, clan=1, brain=False)
    scene.at(0.5, monster.knocked_down.fire)
    scene.run(1.9)
    assert (monster.body, enemy.hp) == ("stunned", FULL_HEALTH)
    scene.run(0.1)
    assert (monster.body, monster.doing) == ("standing", "attack")


def test_the_dead_drop_their_gold_and_come_back_at_the_den(scene):
    monster = scene.monster()
    scene.run(10)
    monster.gold, monster.hp = 4, 0
    scene.run(4.9)
    assert monster.body == "dead"
    assert monster not in scene.arena.living[0]
    assert [loot.gold for loot in scene.arena.lying_loot()] == [5]
    scene.run(0.1)
    assert (monster.body, monster.hp, monster.origin) == ("standing", FULL_HEALTH, MIDDLE)
    assert monster in scene.arena.living[0]


def test_a_crowd_does_everything_stays_on_the_map_and_never_polls():
    seen = set()
    with Scheduler(seed=1) as world:
        match = Match(world, 400, seconds=100)
        match.start()
        for _ in range(120):
            world.step(0.5)
            seen |= set(match.doings())
            assert "the next frame" not in {agent.where()[0].waiting_for for agent in match.agents}
            for monster in match.arena.monsters:
                place = monster.place(match.clock)
                assert abs(match.arena.clamp(place) - place) < 1e-9
        assert seen == set(LOOKS)
        assert all(match.arena.deeds.values())
        assert world.statistics().wakeups < 400 * 60


def test_the_grid_finds_all_within_its_radius():
    dice, grid, places = random.Random(0), Grid(5), {}
    for _ in range(600):
        item = dice.randrange(300)
        places[item] = complex(dice.uniform(0, 50), dice.uniform(0, 50))
        grid.file(item, places[item])
    for centre in places.values():
        found = grid.around(centre)
        assert len(found) == len(set(found)) < len(places) / 2
        assert {item for item, place in places.items() if abs(place - centre) <= 5} <= set(found)


def test_the_demo_uses_only_public_names():
    for file in Path(sapwood._demo.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == 2:
                assert node.module in {None, "observe", "inspector", "saves", "zones"}
                assert node.module or {alias.name for alias in node.names} <= set(sapwood.__all__)
