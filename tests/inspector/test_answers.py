"""What the page is told, without HTTP in between."""

import json
import logging
from pathlib import Path

import pytest

from examples.xml_monster import monster
from sapwood import Guard, Parallel, Repeater, Scheduler, Sequence, Timeout, Wait, xml
from sapwood.inspector import _census, _inspection, _roster, _watch
from sapwood.inspector._inspection import Inspection
from sapwood.inspector._question import BadQuestion, Question
from sapwood.testing import scripted
from tests.hosts import on
from tests.inspector.support import gather_flock

hosted = on("hand-off")


@pytest.fixture(autouse=True)
def count_at_every_update(monkeypatch):
    monkeypatch.setattr(_inspection, "CENSUS_INTERVAL", 0)
    monkeypatch.setattr(_roster, "_LONGEST_SEARCH", 60)  # or a busy machine would cut a search short
    monkeypatch.setattr(logging.getLogger("sapwood"), "handlers", [])  # few tests close their Inspection


@pytest.fixture
def no_time_to_count(monkeypatch):
    monkeypatch.setattr(_census, "BUDGET", 0)
    monkeypatch.setattr(_census, "PAUSED_BUDGET", 0)


def ask(answer, **question):
    return json.loads(json.dumps(answer(Question(json.dumps(question).encode()))))


async def step(world, seconds):
    world.advance(seconds)
    await world.settle()


def told(agent):
    return [[event["time"], event["key"], event["kind"]] for event in agent["events"]]


@hosted
async def test_a_small_crowd_is_counted_exactly_and_nobody_is_traced(stage):
    flock, inspection = await gather_flock(stage.world), Inspection(stage.world)
    await step(stage.world, 1.5)
    crowd = ask(inspection.update)["crowd"]
    assert crowd["exact"]
    assert crowd["counts"] == {"0": 20, "1": 20, "2": 2, "3": 2, "4": 18, "6": 18, "7": 18, "8": 18}
    assert not any(sheep._state.observers for sheep in flock)


@hosted
async def test_a_big_crowd_is_sampled_and_counted_in_full_once_it_stands_still(stage, no_time_to_count):
    await gather_flock(stage.world, 1000)
    inspection = Inspection(stage.world)
    crowds = [ask(inspection.update)["crowd"] for _ in range(33)]
    assert (crowds[0]["sampled"], crowds[0]["exact"], crowds[0]["counts"]["0"]) == (32, False, 1000)
    assert crowds[7]["counts"]["3"] == pytest.approx(100, abs=40)
    assert (crowds[-1]["exact"], crowds[-1]["counts"]["3"]) == (True, 100)


@hosted
async def test_an_empty_world_and_several_trees(stage):
    inspection = Inspection(stage.world)
    assert ask(inspection.update)["tree"] is None
    stage.world.spawn(Wait(9, name="shepherd"))
    await gather_flock(stage.world)
    answer = ask(inspection.update)
    flock, shepherd = answer["crowd"]["trees"]
    assert (flock["count"], shepherd["title"], answer["tree"]) == (20, "Wait shepherd", flock["id"])
    assert ask(inspection.update, tree=shepherd["id"])["crowd"]["counts"] == {"0": 1}


@hosted
async def test_a_huge_tree_is_drawn_in_part(stage):
    inspection = Inspection(stage.world)
    stage.world.spawn(Sequence(*[scripted("Skip")] * 4999, Wait(9)))
    await stage.play(1)
    answer = ask(inspection.update, agent=0)
    drawing = ask(inspection.tree, tree=answer["tree"])
    assert (len(drawing["nodes"]), drawing["hidden"]) == (1000, 4001)
    reading = answer["agent"]["reading"]
    assert reading["active"] == [0] and "Wait(9)" in reading["waits"][0]["heading"]


@hosted
async def test_search_by_name_and_by_node_in_pages(stage, monkeypatch):
    await gather_flock(stage.world, 120)
    inspection = Inspection(stage.world)
    tree = ask(inspection.update)["tree"]
    assert (ask(inspection.search, text="EP-11", tree=tree, node=2)) == {
        "rows": [{"number": 119, "name": "sheep-119", "doing": "Flee"}],
        "next": None,
    }
    page = ask(inspection.search, start=50)
    assert ([row["number"] for row in page["rows"]], page["next"]) == (list(range(50, 100)), 100)


@hosted
async def test_a_long_search_stops_and_says_where_to_go_on(stage, monkeypatch):
    await gather_flock(stage.world, 120)
    monkeypatch.setattr(_roster, "_LONGEST_SEARCH", -1)
    assert ask(Inspection(stage.world).search, text="wolf") == {"rows": [], "next": 1}


@hosted
async def test_only_the_followed_agent_is_traced_and_only_while_it_is_followed(stage, monkeypatch):
    flock, inspection = await gather_flock(stage.world), Inspection(stage.world)

    def traced():
        return [sheep.number for sheep in flock if sheep._state.observers]

    ask(inspection.update, viewer="a", agent=1)
    ask(inspection.update, viewer="b", agent=1)
    ask(inspection.update, viewer="a", agent=2)
    assert traced() == [1, 2]
    ask(inspection.leave, viewer="b")
    assert traced() == [2]
    monkeypatch.setattr(_watch, "LEASE", -1)
    ask(inspection.update, viewer="vanishes", agent=3)
    await step(stage.world, 3)
    assert traced() == [2]
    inspection.close()
    assert traced() == [] and stage.world.paused


@hosted
async def test_a_viewer_that_falls_behind_gets_the_newest_events_and_word_of_the_gap(stage):
    inspection = Inspection(stage.world)
    stage.world.spawn(Repeater(Wait(1)))

    async def catch_up(last, seconds):
        await stage.play(seconds)
        place = {"tree": last["tree"], "watch": last["agent"]["watch"], "since": last["agent"]["seen"]}
        return ask(inspection.update, agent=0, **place)

    early = await catch_up(ask(inspection.update, agent=0), 0.5)
    prompt = await catch_up(early, 1)
    assert told(prompt["agent"]) == [[1, 1, "success"], [1, 1, "start"]] and prompt["agent"]["gap"] is None
    late = (await catch_up(prompt, 2000))["agent"]
    assert (late["gap"], len(late["events"]), told(late)[-1]) == (1501, 1000, [2001, 1, "start"])
    assert late["found"] == [{"key": 0}, {"key": 1}]


@on("hand-off", on_error=lambda agent, error: None)
async def test_a_followed_agent_stays_on_view_through_a_swap_and_a_crash(stage):
    inspection, agent = Inspection(stage.world), stage.world.spawn(Wait(9), 7)
    xml.blackboard(agent)["goal"] = "home"
    first = ask(inspection.update, agent=0)
    assert first["agent"]["reading"]["fields"] == [["subject", "7"], ["{goal}", "'home'"]]
    await stage.play(1)
    agent.swap(scripted("Trip", 1, KeyError("root")))
    await stage.play(5)
    last = ask(inspection.update, agent=0, tree=first["tree"])
    assert last["tree"] != first["tree"]
    assert (last["agent"]["state"], last["agent"]["error"]["heading"]) == ("error", "KeyError('root')")
    assert told(last["agent"]) == [[1, 0, "start"], [2, 0, "error"]]
    assert ask(inspection.update, viewer="other", agent=0)["agent"]["error"] == last["agent"]["error"]


@hosted
async def test_the_crowd_view_goes_where_the_crowd_has_gone(stage):
    flock, inspection = await gather_flock(stage.world), Inspection(stage.world)
    old, rest = ask(inspection.update)["tree"], Wait(9, name="rest")
    for sheep in flock[1:]:
        sheep.swap(rest)
    await step(stage.world, 0)
    assert ask(inspection.update, shown=old)["title"] == "Wait rest"
    assert ask(inspection.update, tree=old)["tree"] == old
    flock[0].swap(rest)
    await step(stage.world, 0)
    assert ask(inspection.update, tree=old)["title"] == "Wait rest"


@hosted
async def test_a_swap_that_wakes_nobody_is_counted(stage):
    stage.world.pause()
    agent, inspection = stage.world.spawn(Wait(9, name="old")), Inspection(stage.world)
    ask(inspection.update)
    agent.swap(Wait(9, name="new"))
    assert [tree["title"] for tree in ask(inspection.update)["crowd"]["trees"]] == ["Wait new"]


def test_an_agent_that_replaces_another_in_a_paused_world_is_counted():
    with Scheduler() as world:
        world.pause()
        old, inspection = world.spawn(Wait(9, name="old")), Inspection(world)
        ask(inspection.update)
        old.cancel()
        world.advance(0)
        world.spawn(Wait(9, name="new"))
        assert [tree["title"] for tree in ask(inspection.update)["crowd"]["trees"]] == ["Wait new"]


def test_what_is_above_two_branches_is_told_once():
    both = Parallel(Wait(9, name="left"), Wait(9, name="right"))
    with Scheduler() as world:
        world.spawn(Timeout(Guard(both, when=bool, name="awake"), 5), True)
        world.step(1)
        left, right = ask(Inspection(world).update, agent=0)["agent"]["reading"]["waits"]
    assert left["heading"] == "left: waiting for a timer until 9 s"
    assert [[word for word, _ in wait["lines"]] for wait in (left, right)] == [
        ["since", "guard", "timer"],
        ["since", "above"],
    ]


def test_an_agent_under_a_reactive_node_is_listed_and_counted_at_its_leaf():
    with Scheduler() as world:
        world.spawn(
            xml.load(Path(monster.__file__).with_name("monster.xml"), monster.leaves), monster.Monster()
        )
        world.step(0.1)
        answer = ask(Inspection(world).update, rows=[0])
    assert (answer["rows"][0]["doing"], len(answer["crowd"]["ends"])) == ("Chase(target={prey})", 1)


def test_the_blackboard_of_a_subtree_is_shown():
    tree = xml.loads(
        """<root BTCPP_format="4" main_tree_to_execute="Main">
        <BehaviorTree ID="Main"><Sequence><Script code="n := 1"/><SubTree ID="Nap"/></Sequence></BehaviorTree>
        <BehaviorTree ID="Nap"><Sequence><Script code="n := 2"/><Sleep msec="9000"/></Sequence></BehaviorTree>
        </root>"""
    )
    with Scheduler() as world:
        world.spawn(tree)
        world.step(1)
        fields = ask(Inspection(world).update, agent=0)["agent"]["reading"]["fields"]
    assert fields == [["{n}", "1"], ["{n} in subtree 1", "2"]]


@pytest.mark.parametrize("has_handler", [False, True])
def test_a_warning_reaches_the_page_and_the_terminal_once(monkeypatch, capsys, has_handler):
    logger = logging.getLogger("sapwood")
    monkeypatch.setattr(logger, "propagate", False)  # past the handlers of pytest
    monkeypatch.setattr(logger, "handlers", [logging.StreamHandler()] * has_handler)
    inspections = [Inspection(Scheduler()) for _ in range(2)]
    logging.getLogger("sapwood.xml").warning("a bad edit")
    assert capsys.readouterr().err == "a bad edit\n"
    for inspection in inspections:
        assert [warning["text"] for warning in ask(inspection.update)["warnings"]] == ["a bad edit"]
        assert ask(inspection.update, warnings=1)["warnings"] == []
        inspection.close()
    assert len(logger.handlers) == has_handler


@pytest.mark.parametrize(
    ("call", "question", "complaint"),
    [
        ("update", {"agent": True}, "agent must be"),
        ("update", {"rows": [None]}, "rows must be"),
        ("search", {"text": 3}, "text must be"),
        ("tree", {"tree": 5}, "no tree 5"),
    ],
)
def test_a_bad_question_is_refused(call, question, complaint):
    with pytest.raises(BadQuestion, match=complaint):
        ask(getattr(Inspection(Scheduler()), call), **question)
