"""Scripts, other worlds, subscribers of the program's, and globals that cannot be saved."""

import contextvars
import io
import string
import subprocess
import sys
import textwrap

import pytest

import sapwood as sw
from sapwood import Scheduler
from sapwood._objects import seal, unseal
from sapwood.saves import SaveError, pack, unpack
from sapwood.testing import SavingStage

from .games import imported, load, play, play_on, save_of

COUNTING = """
    STOCK = {"ore": 0}
    def dig(hero): STOCK["ore"] += 1
    def view(hero): return STOCK
    TREE = each_second(dig)"""


def test_in_a_script_the_game_comes_back_as_copies(tmp_path):
    script = """
        import io, random
        from dataclasses import dataclass, field
        from sapwood import *
        from sapwood.saves import *
        class Tile: pass
        WALL = Tile()
        @dataclass(eq=False)
        class Orc:
            camp: dict
            ahead: Tile = WALL
            bag: list = field(default_factory=list)
        def work(orc):
            orc.bag.append(orc.ahead is WALL)
            orc.camp["ore"] += 1
        tree = Repeater(Sequence(Wait(1), Action(work)))
        camp = {"ore": 0}
        orcs = [Orc(camp)]
        state = {"orcs": orcs, "camp": camp}
        catalog = Catalog({"orc": tree}, modules=["__main__"])
        world = Scheduler()
        world.spawn(tree, orcs[0])
        save(world, "game.sav", catalog, state=state, strict=True)
        worlds = [Scheduler(), Scheduler()]
        states = [restore(each, "game.sav", catalog, strict=True).state for each in worlds]
        worlds[0].step(1)
        worlds[1].step(2)
        print([(each["orcs"][0].bag, each["camp"]["ore"]) for each in (state, *states)])
    """
    (tmp_path / "game.py").write_text(textwrap.dedent(script))
    printed = subprocess.check_output([sys.executable, "game.py"], cwd=tmp_path, text=True)
    assert printed == "[([], 0), ([True], 1), ([True, True], 2)]\n"


def test_a_script_keeps_the_globals_that_its_leaves_use(tmp_path):
    script = """
        import os, random
        from sapwood import *
        from sapwood.saves import *
        class Player:
            def __init__(self): self.hp, self.bag = 9, [os.getpid()]
        def bite(_): player.hp -= day
        tree = Repeater(Sequence(Wait(1), Action(bite)))
        player = Player()
        catalog = Catalog({"rat": tree}, modules=["__main__"])
        world = Scheduler()
        if os.path.exists("game.sav"):
            state = restore(world, "game.sav", catalog, strict=True).state
        else:
            day, state = 2, player
            world.spawn(tree)
            save(world, "game.sav", catalog, state=player, strict=True)
        world.step(2)
        print(state is player, player.hp, player.bag)
    """
    (tmp_path / "game.py").write_text(textwrap.dedent(script))
    runs = [subprocess.check_output([sys.executable, "game.py"], cwd=tmp_path, text=True) for _ in range(2)]
    assert runs[0] == runs[1] and runs[0].startswith("True 5 ")


def test_a_global_is_not_put_back_under_another_open_world(tmp_path):
    with imported(tmp_path, COUNTING) as game, Scheduler() as running, Scheduler() as other:
        running.spawn(game.TREE, {})
        other.spawn(sw.Wait(60))  # this one does not use it
        running.step(1.5)
        data, _ = save_of(game, running, None)
        running.step(1)
        with Scheduler() as world:
            with pytest.raises(SaveError, match=r"would change game\.STOCK, .*close that world first"):
                load(game, world, data)
            assert (game.STOCK, world.agents) == ({"ore": 2}, ())
            running.close()
            load(game, world, data)
        assert game.STOCK == {"ore": 1}


def test_a_mailbox_is_not_emptied_under_another_open_world(tmp_path):
    source = "JOBS = Mailbox()\nTREE = Sequence(Wait(5), Receive(JOBS, receive=note))"
    with imported(tmp_path, source) as game, Scheduler() as running, Scheduler() as world:
        running.spawn(game.TREE)
        data, _ = save_of(game, running, None)
        game.JOBS.put("dig")
        with pytest.raises(SaveError, match=r"would change game\.JOBS"):
            load(game, world, data)
        assert len(game.JOBS) == 1


def test_the_globals_of_a_module_that_a_leaf_imports_are_saved(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "store.py").write_text("STOCK = []")
    script = """
        import os
        from sapwood import *
        from sapwood.saves import *
        def sell(_):
            from shop.store import STOCK
            STOCK.append(now())
        tree = Repeater(Sequence(Wait(1), Action(sell)))
        catalog = Catalog({"shop": tree}, modules=["__main__", "shop"])
        world = Scheduler()
        if os.path.exists("game.sav"):
            restore(world, "game.sav", catalog, strict=True)
        else:
            world.spawn(tree)
            world.step(2)
            save(world, "game.sav", catalog, strict=True)
        world.step(1)
        from shop.store import STOCK
        print(STOCK)
    """
    (tmp_path / "game.py").write_text(textwrap.dedent(script))
    runs = [subprocess.check_output([sys.executable, "game.py"], cwd=tmp_path, text=True) for _ in range(2)]
    assert runs == ["[1.0, 2.0, 3.0]\n"] * 2


def test_a_restore_that_fails_leaves_the_globals_alone(tmp_path):
    source = COUNTING + "\n    @dataclass\n    class Hero: mana: int = 0\n    make_hero = Hero"
    with imported(tmp_path, source) as game:
        data, _ = play(game)
    with imported(tmp_path, source, ("mana: int = 0", "rage: int")) as game:
        with pytest.raises(SaveError, match="rage"):
            play_on(game, data)
        assert game.STOCK == {"ore": 0}


def test_a_packed_agent_leaves_the_globals_alone(tmp_path):
    source = COUNTING + '\n    def make_hero(): return {"stock": STOCK}'
    with imported(tmp_path, source) as game, Scheduler() as world:
        agent = world.spawn(game.TREE, game.make_hero())
        world.step(1.5)
        data = pack(agent, game.CATALOG, strict=True)
        game.STOCK["ore"] = 50
        assert unpack(world, data, game.CATALOG, strict=True).subject["stock"] is game.STOCK
        assert game.STOCK == {"ore": 50}


def test_a_changed_global_that_a_patch_has_removed_is_reported(tmp_path):
    with imported(tmp_path, COUNTING) as game:
        data, _ = play(game)
    with (
        imported(tmp_path, COUNTING, ('{"ore": 0}', "[0]"), ('["ore"]', "[0]")) as game,
        Scheduler() as world,
    ):
        assert load(game, world, data).lost_fields == ("game.STOCK",)


def test_the_globals_of_a_helper_module_count_though_it_is_not_listed(tmp_path):
    helper = """
        serial, SECRET = 0, []
        def take():
            global serial
            serial += 1
            return serial"""
    source = "import numbering\nTREE = each_second(lambda hero: note(hero, numbering.take()))"
    with imported(tmp_path, helper, name="numbering", is_late=True), imported(tmp_path, source) as game:
        data, unbroken = play(game, strict=True)
    with (
        imported(tmp_path, helper, name="numbering", is_late=True) as numbering,
        imported(tmp_path, source) as game,
    ):
        assert play_on(game, data, strict=True) == unbroken
        document = unseal(data)
        for row in document["program"]["paths"]:
            row[1] = [[route[0], ".SECRET"] if route[1:] == [".serial"] else route for route in row[1]]
        with Scheduler() as world:
            load(game, world, seal(document))
        assert numbering.SECRET == []


def test_a_file_cannot_get_hold_of_an_imported_function(tmp_path):
    source = """
        from shutil import rmtree
        class Tile: pass
        WALL = Tile()
        def make_hero(): return [WALL]
        view = repr
        TREE = Wait(5)"""
    with imported(tmp_path, source) as game:
        document = unseal(play(game)[0])
        for row in document["program"]["paths"]:
            row[0] = "function" if row[0] == "Tile" else row[0]
            row[1] = [[route[0], ".rmtree"] if route[1:] == [".WALL"] else route for route in row[1]]
        with pytest.raises(SaveError, match=r"game\.rmtree is gone"):
            play_on(game, seal(document))


UNSAVABLE = """
    LOCKS, JOBS, client = {}, queue.Queue(), None
    def work(hero):
        global client
        client = client or threading.Lock()
        note(hero, (len(LOCKS), JOBS.qsize()))
    TREE = each_second(work)"""


def test_what_the_program_sets_up_before_its_first_agent_is_left_alone(tmp_path):
    with imported(tmp_path, UNSAVABLE) as game:
        game.LOCKS["gate"] = game.threading.Lock()
        data, unbroken = play(game, strict=True)
        assert play_on(game, data, strict=True) == unbroken


@pytest.mark.parametrize(
    ("change", "path"), [("LOCKS[1] = threading.Lock()", "LOCKS"), ("JOBS.put(1)", "JOBS")]
)
def test_a_global_that_has_changed_and_cannot_be_saved_is_reported(tmp_path, change, path):
    with imported(tmp_path, UNSAVABLE, ("global client", f"global client; {change}")) as game:
        data, _ = play(game)
        with Scheduler() as world:
            [restart] = load(game, world, data).restarts
    assert (restart.agent, restart.path) == ("the program", f"game.{path}")


def test_a_subject_may_hold_what_the_program_loads_before_its_first_agent(tmp_path):
    source = """
        SPRITES = {}
        def load(): SPRITES["orc"] = [threading.Lock()]
        def make_hero(): return [SPRITES["orc"][0]]
        def view(hero): return hero[0] is SPRITES["orc"][0]
        TREE = Wait(5)"""
    with imported(tmp_path, source) as game:
        game.load()
        data, _ = play(game, strict=True)
    with imported(tmp_path, source) as game:
        game.load()
        assert play_on(game, data, strict=True) == "True"


CONFIGURED = """
    @dataclass
    class Settings:
        password: str = ""
        retries: int = 3
    BASE, SETTINGS, settings, PLAYER = None, Settings(), None, None
    def configure(port, password, player):
        global BASE, settings, PLAYER
        BASE, SETTINGS.password, settings = f"http://127.0.0.1:{port}", password, Settings(password)
        PLAYER = player
    def make_hero(): return {"log": [], "settings": SETTINGS}
    def call(hero): note(hero, (BASE[-2:], hero["settings"] is SETTINGS, settings.password, PLAYER))
    TREE = Sequence(Wait(2), Action(call))"""


def test_configuration_is_the_new_programs_and_stays_out_of_the_file(tmp_path):
    with imported(tmp_path, CONFIGURED) as game:
        game.configure(81, "swordfish", "Ann")
        data, _ = play(game, strict=True)
    assert "swordfish" not in str(unseal(data))
    with imported(tmp_path, CONFIGURED) as game:
        game.configure(82, "rotated", "a new player")
        assert play_on(game, data, strict=True) == repr([("82", True, "rotated", "Ann")])
    with (
        imported(tmp_path, CONFIGURED) as game,
        pytest.raises(SaveError, match=r"BASE \(it is configuration"),
    ):
        play_on(game, data, strict=True)


def test_messages_that_a_restore_replaces_are_told_of(tmp_path, caplog):
    source = "JOBS = Mailbox()\nJOBS.put('of start-up')\nTREE = Wait(5)"
    with imported(tmp_path, source) as game:
        data, _ = play(game)
    for count in (0, 1):
        with imported(tmp_path, source) as game:
            for _ in range(count):
                game.JOBS.put("too early")
            play_on(game, data)
        assert caplog.text.count("has replaced the 2 messages") == count


def test_looking_at_the_program_runs_none_of_its_code(tmp_path):
    source = """
        CALLS = []
        def spy(name):
            def method(*_): CALLS.append(name); return 0
            return method
        NAMES = "eq len iter getattr bool repr getstate reduce_ex getitem contains"
        SPIES = {f"__{name}__": spy(name) for name in NAMES.split()} | {"__module__": __name__}
        Nosy, NosyDict = type("Nosy", (), SPIES), type("NosyDict", (dict,), SPIES | {"items": spy("items")})
        @attrs.define
        class Lazy:
            @functools.cached_property
            def value(self): CALLS.append("value")
        TABLE = [Nosy(), NosyDict(a=Nosy()), Lazy(), {"deep": (Nosy(),)}]
        SHARED = {"calls": CALLS, "nosy": [Nosy(), Lazy()]}
        def view(hero): return CALLS
        TREE = each_second(lambda hero: do(TABLE))"""
    with imported(tmp_path, source) as game:
        data, unbroken = play(game, strict=True)
        assert (unbroken, play_on(game, data, strict=True)) == ("[]", "[]")


def test_looking_wakes_no_proxy_and_no_lazy_module(tmp_path):
    source = """
        import types
        CALLS = []
        class Nosy:
            def __getattribute__(self, name):
                CALLS.append(name)
                return super().__getattribute__(name)
        class LazyModule(Nosy, types.ModuleType): pass
        class Meta(type):
            def __getattr__(cls, name): raise AttributeError(CALLS.append(name))
        class Proxy(Nosy, metaclass=Meta): pass
        PROXY, LAZY = Proxy(), LazyModule("lazy")
        SHARED = {"calls": CALLS, "parts": [Proxy(), LAZY]}
        def view(hero): return CALLS
        TREE = each_second(lambda hero: do(PROXY, LAZY))"""
    with imported(tmp_path, source) as game:
        data, unbroken = play(game, strict=True)
        assert (unbroken, play_on(game, data, strict=True)) == ("[]", "[]")


def test_a_context_variable_of_a_library_is_reported(tmp_path):
    foreign = contextvars.ContextVar("structlog_request_id")
    source = """
        import decimal
        TREE = Sequence(Action(lambda hero: do(hero["bind"].pop()(7), decimal.Decimal(1) / 3)), Wait(5))"""
    with imported(tmp_path, source) as game, Scheduler() as world:
        world.spawn(game.TREE, {"bind": [foreign.set]})
        world.step(1)
        [restart] = save_of(game, world, None)[1].restarts
    assert "the context variable structlog_request_id is lost" in restart.reason


SUBSCRIBED = """
    ALARM, SLAMS = Signal(), []
    SHARED = {"slams": SLAMS}
    class Hud:
        def __init__(self): self.shown = []
        def show(self, value): self.shown.append(value)
    HUD = Hud()
    ALARM.subscribe(HUD.show)
    @dataclass(eq=False)
    class Door:
        hp: int = watched(9)
        def __post_init__(self): ALARM.subscribe(self.slam)
        def slam(self, _): SLAMS.append(self)
    TREE = Wait(60)"""


@pytest.mark.parametrize("closes_first", [True, False])
def test_a_quick_load_leaves_no_subscriber_of_the_world_before(tmp_path, closes_first):
    with imported(tmp_path, SUBSCRIBED) as game, Scheduler() as unrelated:
        unrelated.spawn(sw.Wait(1))
        world = Scheduler()
        world.spawn(game.TREE, door := game.Door())
        for _ in range(3):
            data, _ = save_of(game, world, door, strict=True)
            if closes_first:
                world.spawn(game.TREE, game.Door())  # no save has met this one
                world.close()
            with world:
                door = load(game, world := Scheduler(), data, strict=True).state
        world.close()
        game.ALARM.fire("!")
        assert (game.SLAMS, game.HUD.shown) == ([door], ["!"])


@pytest.mark.parametrize("subscribes_again", [False, True])
def test_a_hud_of_the_program_goes_on_showing_the_restored_subject(tmp_path, subscribes_again):
    with imported(tmp_path, SUBSCRIBED) as game, Scheduler() as before, Scheduler() as world:
        sw.changed(door := game.Door(), "hp").subscribe(game.HUD.show)
        door.hp = 8
        door = load(game, world, save_of(game, before, door, strict=True)[0], strict=True).state
        if subscribes_again:
            sw.changed(door, "hp").subscribe(game.HUD.show)
        door.hp = 7
        assert game.HUD.shown == [8, 7]


LISTENING = """
    BELLS = [Signal("dawn"), Signal("dusk")]
    def bell(): return next(each for each in BELLS if each.name == "dusk")
    def listen(hero): bell().subscribe(hero["log"].append)
    TREE = Sequence(Action(listen), Wait(2), Action(lambda _: bell().fire("dong")))"""


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("edit", [("", ""), ("= [Signal", '= [Signal("noon"), Signal')])
def test_a_signal_in_a_list_is_found_whoever_has_subscribed(tmp_path, is_late, edit):
    with imported(tmp_path, LISTENING, is_late=is_late) as game:
        data, unbroken = play(game)
    with imported(tmp_path, LISTENING, edit, is_late=is_late) as game:
        assert play_on(game, data, strict=True) == unbroken == "['dong']"


def test_a_late_catalog_finds_a_default_argument_that_play_has_changed(tmp_path):
    source = """
        def remember(_, seen=[]): seen.append("tick")
        def view(hero): return remember.__defaults__
        TREE = each_second(remember)"""
    with imported(tmp_path, source, is_late=True) as game:
        data, unbroken = play(game)
    with imported(tmp_path, source, is_late=True) as game:
        assert play_on(game, data, strict=True) == unbroken


def test_a_subscriber_whose_signal_is_gone_is_listed(tmp_path):
    with imported(tmp_path, LISTENING) as game:
        data, _ = play(game)
    with imported(tmp_path, LISTENING, (', Signal("dusk")', "")) as game, Scheduler() as world:
        (restart,) = load(game, world, data).restarts
    assert "1 subscribers are lost" in restart.reason and "BELLS[1]" in restart.reason


def test_a_hud_in_a_local_variable_is_not_cloned(tmp_path, caplog):
    with imported(tmp_path, SUBSCRIBED) as game, Scheduler() as before, Scheduler() as world:
        hud, door = game.Hud(), game.Door()
        hud.door = door
        sw.changed(door, "hp").subscribe(hud.show)
        game.ALARM.subscribe(hud.show)
        data, _ = save_of(game, before, door, strict=True)
        load(game, world, data, strict=True)
        game.ALARM.fire("!")
    assert "game:Hud" not in {group.get("class") for group in unseal(data)["objects"]}
    assert hud.shown == ["!"] and "show belongs to the program" in caplog.text


def test_a_packed_agent_takes_its_subscriptions_along(tmp_path):
    with imported(tmp_path, SUBSCRIBED) as game, Scheduler() as world:
        stays, agent = game.Door(), world.spawn(game.TREE, game.Door())
        moved = unpack(world, pack(agent, game.CATALOG, strict=True), game.CATALOG, strict=True)
        game.ALARM.fire()
        assert [stays, moved.subject] == game.SLAMS


@pytest.mark.parametrize(
    ("leaf", "complaint"),
    [
        ('note(hero, next(iter(hero["names"])))', r"subject\['log'\]\[\d\] is '.', but '.'"),
        ("note(hero, random.random())", r"subject\['log'\]\[0\] is 0\."),
        ('note(hero, id(hero["names"]))', r"subject\['log'\]\[0\] is \d+"),
        ('note(hero, hero["word"] is WORD)', r"subject\['log'\]\[0\] is False, but True"),
        ("ROLLS.append(random.random())", r"game\.ROLLS\[0\] is 0\."),
    ],
    ids=["the order of a set", "the random module", "an id", "the identity of a string", "in a global"],
)
def test_a_saving_stage_catches_each_limit(tmp_path, leaf, complaint):
    source = f'WORD, ROLLS = "no way", []\nTREE = each_second(lambda hero: {leaf})'
    with imported(tmp_path, source) as game, SavingStage(game.CATALOG, Scheduler(frame=0.5)) as stage:
        stage.spawn(game.TREE, {"log": [], "names": set(string.ascii_letters), "word": game.WORD})
        with pytest.raises(AssertionError, match=complaint):
            stage.run(4)


def test_a_saving_stage_changes_the_globals_once(tmp_path):
    source = (
        COUNTING
        + "\n    IDS = itertools.count()\n    TREE = Parallel(TREE, each_second(lambda _: do(next(IDS))))"
    )
    with imported(tmp_path, source) as game, SavingStage(game.CATALOG, Scheduler(frame=0.5)) as stage:
        stage.spawn(game.TREE, {"stock": game.STOCK})
        stage.run()
        assert (game.STOCK, next(game.IDS)) == ({"ore": 4}, 4)


def test_a_saving_stage_plays_a_save_of_an_earlier_version(tmp_path):
    source = """
        @dataclass
        class Hero: mana: int = 0
        make_hero, view = Hero, repr
        TREE = Sequence(Wait(2), Wait(1, name="rest"))"""
    with imported(tmp_path, source) as game:
        data, _ = play(game)
    with imported(tmp_path, source, ("Wait(1, n", "Wait(3, n")) as game, SavingStage(game.CATALOG) as stage:
        stage.restore(io.BytesIO(data))
        stage.run()
        assert (stage.state, stage.log.split()[-2:]) == (game.Hero(), ["+rest@2", "=rest@5"])
    with (
        imported(tmp_path, source, ("mana", "rage")) as game,
        SavingStage(game.CATALOG) as stage,
        pytest.raises(AssertionError, match=r"would lose game\.Hero\.mana"),
    ):
        stage.restore(io.BytesIO(data))
