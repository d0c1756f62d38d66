"""What the page is told of trees that nodes attach as they run."""

import weakref

from sapwood import Dynamic, Reserve, Sequence, Slots, Wait
from sapwood.inspector import _census, _watch
from sapwood.inspector._inspection import Inspection
from tests.inspector.test_answers import ask, count_at_every_update, hosted
from tests.observe.support import count_alive, haul, job_after_job

__all__ = ["count_at_every_update"]


def labels(answer):
    return [node["label"] for node in answer["drawing"]["nodes"]]


def by_label(answer, counts):
    return {labels(answer)[int(index)]: count for index, count in answer["crowd"][counts].items()}


async def hire(stage, tree, size):
    for _ in range(size):
        stage.world.spawn(tree)
    await stage.play(0.5)
    return Inspection(stage.world)


@hosted
async def test_the_crowd_is_counted_and_found_in_alike_trees_together(stage):
    nap = Reserve(Wait(9, name="Nap"), Slots(1))
    inspection = await hire(stage, job_after_job(lambda n: haul(n) if n < 4 else nap), 7)
    answer = ask(inspection.update)
    assert [tree["count"] for tree in answer["crowd"]["trees"]] == [7]
    assert by_label(answer, "counts") == {
        "Repeater": 7,
        "work": 7,
        "haul #": 4,
        "Lift": 4,
        "Reserve": 3,
        "Nap": 1,
    }
    assert by_label(answer, "ends") == {"Lift": 4, "Reserve": 2, "Nap": 1}
    lift = answer["drawing"]["nodes"][labels(answer).index("Lift")]
    found = ask(inspection.search, tree=answer["tree"], node=lift["place"])
    assert [row["number"] for row in found["rows"]] == [0, 1, 2, 3]
    assert ask(inspection.update, edition=answer["edition"])["drawing"] is None


@hosted
async def test_those_in_trees_beyond_the_limit_count_for_the_node_above(stage):
    inspection = await hire(stage, job_after_job(lambda n: Wait(9, name=f"job_{n}")), 30)
    answer = ask(inspection.update)
    assert (len(labels(answer)), by_label(answer, "ends")["work"]) == (2 + 24, 6)


@hosted
async def test_a_huge_attached_tree_is_drawn_in_part(stage):
    inspection = await hire(stage, Dynamic(lambda _: Sequence(*[Wait(9)] * 1500)), 1)
    drawing = ask(inspection.update, agent=0)["drawing"]
    assert (len(drawing["nodes"]), drawing["hidden"]) == (1000, 502)


@hosted
async def test_a_followed_agent_is_drawn_with_its_present_job_and_no_event_is_lost(stage):
    inspection = await hire(stage, job_after_job(haul), 1)
    first = ask(inspection.update, agent=0)
    assert labels(first) == ["Repeater", "work", "haul 0", "Lift", "Carry"]
    await stage.play(7)
    last = ask(inspection.update, agent=0, tree=first["tree"], edition=first["edition"])
    assert (last["tree"], labels(last)[2:]) == (first["tree"], ["haul 3", "Lift", "Carry"])
    active = last["agent"]["reading"]["active"]
    running = [node["label"] for node in last["drawing"]["nodes"] if node["key"] in active]
    assert running == ["Repeater", "work", "haul 3", "Carry"]
    assert by_label(last, "ends") == {"Carry": 1}
    started = [
        e["attached"]["label"] for e in last["agent"]["events"] if e["kind"] == "start" and "attached" in e
    ]
    assert started[-9:] == [label for n in (1, 2, 3) for label in (f"haul {n}", "Lift", "Carry")]


@hosted
async def test_old_jobs_are_let_go(stage, monkeypatch):
    monkeypatch.setattr(_census, "_LINGER", 0)
    monkeypatch.setattr(_watch, "_MOST_EVENTS", 6)
    leaves = []

    def make(number):
        leaf = Wait(1, name=f"job_{number}")
        leaves.append(weakref.ref(leaf))
        return Sequence(leaf)

    inspection = await hire(stage, job_after_job(make), 1)
    for _ in range(40):
        await stage.play(1)
        ask(inspection.update, viewer="follows", agent=0)
    assert labels(ask(inspection.update))[2:] == ["Sequence", "job_40"]
    assert count_alive(leaves) <= 8  # those of the last samples
