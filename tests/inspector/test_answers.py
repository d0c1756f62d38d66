"""What the page is told, without HTTP in between."""

import json

import pytest

from sapwood import Repeater, Sequence, Wait, xml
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


@pytest.fixture
def no_time_to_count(monkeypatch):
    monkeypatch.setattr(_census, "BUDGET", 0)
    monkeypatch.setattr(_census, "PAUSED_BUDGET", 0)


async def ask(answer, **question):
    return json.loads(json.dumps(await answer(Question(json.dumps(question).encode()))))


@hosted
async def test_a_small_crowd_is_counted_exactly_and_nobody_is_traced(stage):
    flock, inspection = await gather_flock(stage.world), Inspection(stage.world)
    await ask(inspection.control, action="step", seconds=1.5)
    crowd = (await ask(inspection.update))["crowd"]
    assert crowd["exact"]
    assert crowd["counts"] == {"0": 20, "1": 20, "2": 2, "3": 2, "4": 18, "6": 18, "7": 18, "8": 18}
    assert not any(sheep._state.observers for sheep in flock)


@hosted
async def test_a_big_crowd_is_sampled_and_counted_in_full_once_it_stands_still(stage, no_time_to_count):
    await gather_flock(stage.world, 1000)
    inspection = Inspection(stage.world)
    crowds = [(await ask(inspection.update))["crowd"] for _ in range(33)]
    assert (crowds[0]["sampled"], crowds[0]["exact"], crowds[0]["counts"]["0"]) == (32, False, 1000)
    assert crowds[7]["counts"]["3"] == pytest.approx(100, abs=40)
    assert (crowds[-1]["exact"], crowds[-1]["counts"]["3"]) == (True, 100)


@hosted
async def test_an_empty_world_and_several_trees(stage):
    inspection = Inspection(stage.world)
    assert (await ask(inspection.update))["tree"] is None
    stage.world.spawn(Wait(9, name="shepherd"))
    await gather_flock(stage.world)
    answer = await ask(inspection.update)
    flock, shepherd = answer["crowd"]["trees"]
    assert (flock["count"], shepherd["title"], answer["tree"]) == (20, "Wait shepherd", flock["id"])
    assert (await ask(inspection.update, tree=shepherd["id"]))["crowd"]["counts"] == {"0": 1}


@hosted
async def test_a_huge_tree_is_drawn_in_part(stage):
    inspection = Inspection(stage.world)
    stage.world.spawn(Sequence(*[scripted("Skip")] * 4999, Wait(9)))
    await stage.play(1)
    answer = await ask(inspection.update, agent=0)
    drawing = await ask(inspection.tree, tree=answer["tree"])
    assert (len(drawing["nodes"]), drawing["hidden"]) == (1000, 4001)
    assert answer["agent"]["active"] == [0] and answer["agent"]["waits"][0][0] == "Wait(9)"


@hosted
async def test_search_by_name_and_by_node_in_pages(stage):
    await gather_flock(stage.world, 120)
    inspection = Inspection(stage.world)
    tree = (await ask(inspection.update))["tree"]
    assert (await ask(inspection.search, text="EP-11", tree=tree, node=2)) == {
        "rows": [{"number": 119, "name": "sheep-119", "doing": "Flee"}],
        "next": None,
    }
    page = await ask(inspection.search, start=50)
    assert ([row["number"] for row in page["rows"]], page["next"]) == (list(range(50, 100)), 100)


@hosted
async def test_a_long_search_stops_and_says_where_to_go_on(stage, monkeypatch):
    await gather_flock(stage.world, 120)
    monkeypatch.setattr(_roster, "_SLICE", -1)
    assert await ask(Inspection(stage.world).search, text="wolf") == {"rows": [], "next": 100}


@hosted
async def test_only_the_followed_agent_is_traced_and_only_while_it_is_followed(stage, monkeypatch):
    flock, inspection = await gather_flock(stage.world), Inspection(stage.world)

    def traced():
        return [sheep.number for sheep in flock if sheep._state.observers]

    await ask(inspection.update, viewer="a", agent=1)
    await ask(inspection.update, viewer="b", agent=1)
    await ask(inspection.update, viewer="a", agent=2)
    assert traced() == [1, 2]
    await ask(inspection.leave, viewer="b")
    assert traced() == [2]
    monkeypatch.setattr(_watch, "LEASE", -1)
    await ask(inspection.update, viewer="vanishes", agent=3)
    await ask(inspection.control, action="step", seconds=3)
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
        return await ask(inspection.update, agent=0, **place)

    early = await catch_up(await ask(inspection.update, agent=0), 0.5)
    prompt = await catch_up(early, 1)
    assert prompt["agent"]["events"] == [[1, 1, "success"], [1, 1, "start"]] and not prompt["agent"]["gap"]
    late = (await catch_up(prompt, 2000))["agent"]
    assert (late["gap"], len(late["events"]), late["events"][-1]) == (True, 1000, [2001, 1, "start"])


@on("hand-off", on_error=lambda agent, error: None)
async def test_a_followed_agent_stays_on_view_through_a_swap_and_a_crash(stage):
    inspection, agent = Inspection(stage.world), stage.world.spawn(Wait(9), 7)
    xml.blackboard(agent)["goal"] = "home"
    first = await ask(inspection.update, agent=0)
    assert first["agent"]["fields"] == [["subject", "7"], ["{goal}", "'home'"]]
    await stage.play(1)
    agent.swap(scripted("Trip", 1, KeyError("root")))
    await stage.play(5)
    last = await ask(inspection.update, agent=0, tree=first["tree"])
    assert last["tree"] != first["tree"]
    assert (last["agent"]["state"], last["agent"]["error"]) == ("error", "KeyError('root')")
    assert last["agent"]["events"] == [[1, 0, "start"], [2, 0, "error"]]
    assert (await ask(inspection.update, viewer="other", agent=0))["agent"] is None


@hosted
async def test_a_world_that_the_page_paused_goes_on_when_the_inspector_closes(stage):
    inspection = Inspection(stage.world)
    await ask(inspection.control, action="step", seconds=2)
    assert (stage.world.paused, stage.world.now) == (True, 2)
    inspection.close()
    assert not stage.world.paused


@pytest.mark.parametrize(
    ("call", "question", "complaint"),
    [
        ("control", {"action": "explode"}, "action must be"),
        ("control", {"action": "speed", "speed": float("nan")}, "speed must be a number from"),
        ("control", {"action": "step", "seconds": "1"}, "seconds must be"),
        ("update", {"agent": True}, "agent must be"),
        ("update", {"rows": [None]}, "rows must be"),
        ("search", {"text": 3}, "text must be"),
        ("tree", {"tree": 5}, "no tree 5"),
    ],
)
@hosted
async def test_a_bad_question_changes_nothing(stage, call, question, complaint):
    with pytest.raises(BadQuestion, match=complaint):
        await ask(getattr(Inspection(stage.world), call), **question)
    assert (stage.world.paused, stage.world.speed) == (False, 1)
