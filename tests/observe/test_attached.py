"""Every picture and observer goes on into the trees that nodes attach as they run."""

import json
import weakref
from xml.etree import ElementTree

import pytest

from sapwood import Dynamic, Guard, Parallel, Priority, Scheduler, Sequence, Timeout, Wait
from sapwood.observe import ChromeTrace, History, Profile, to_dot, to_mermaid, to_svg, to_text
from tests.hosts import Npc, is_a
from tests.observe.support import AWKWARD, Foreman, count_alive, haul, job_after_job
from tests.observe.test_chrome_trace import read
from tests.observe.test_profile import Processor


@pytest.fixture
def world():
    with Scheduler(slow_leaf=None) as world:
        yield world


def attach(tree, name="work"):
    return Dynamic(lambda _: tree, name=name)


def test_each_agent_is_drawn_with_the_tree_that_it_has_attached_now(world):
    tree = job_after_job(lambda n: haul(n) if n else attach(Wait(3), "errand"))
    first, second = world.spawn(tree), world.spawn(tree)
    world.step(1.5)
    assert to_text(first).splitlines()[2:] == [
        "    └── Dynamic errand  ▶ running",
        "        └── Wait(3)  ▶ waiting for a timer until 3 s",
    ]
    assert to_text(second).splitlines() == [
        "Repeater  ▶ running",
        "└── Dynamic work  ▶ running",
        "    └── Sequence haul 1  ▶ running",
        "        ├── Wait Lift",
        "        └── Wait Carry  ▶ waiting for a timer until 2 s",
    ]
    world.step(2)
    assert "haul 3" in to_text(first) and "errand" not in to_text(first)
    assert to_text(tree) == "Repeater\n└── Dynamic work"


def test_diagrams_link_the_attached_tree_and_do_not_draw_its_node_as_a_leaf(world):
    agent = world.spawn(attach(Wait(1, name=AWKWARD)))
    world.step(0)
    mermaid, dot, svg = to_mermaid(agent), to_dot(agent), ElementTree.fromstring(to_svg(agent))
    assert 'n0["Dynamic work<br>▶ running"]:::running' in mermaid
    assert "n0 --> n1" in mermaid and "<b " not in mermaid
    assert "n0 -> n1" in dot and dot.count("rounded") == 1
    assert [rect.get("rx") for rect in svg.findall(".//{*}g/{*}rect")] == ["4", "13"]
    assert len(svg.findall(".//{*}path")) == 1


def test_with_a_history_the_last_tree_of_the_present_pass_stays_in_the_picture(world):
    history, early, late = History(), Wait(1, name="Early"), Wait(1, name="Late")
    agent = world.spawn(Sequence(Foreman(Wait(1), lambda: [late, early, late]), Wait(9)))
    agent.observe(history)
    world.step(2.5)
    assert to_text(agent, history=history).splitlines()[2:4] == [
        "│   ├── Wait(1)  ✓ success",
        "│   └── Wait Early  ▶ waiting for a timer until 3 s",
    ]
    world.step(2)
    assert to_text(agent, history=history).splitlines()[3] == "│   └── Wait Late  ✓ success"
    assert "Late" not in to_text(agent)


def test_an_interrupt_is_explained_from_one_attached_tree_into_another(world):
    history, job = History(), haul(7)
    alarm = Guard(attach(Wait(5, name="Hide"), "escape"), when=is_a, watch="a", name="alarm")
    agent = world.spawn(Priority(alarm, attach(job)), Npc())
    agent.observe(history)
    world.step(0.5)
    agent.subject.a = True
    world.step(0)
    assert str(history.why(job)).splitlines()[-2:] == [
        "  ended   Priority > work > haul 7 > Lift at 0.5 s",
        "  began   Priority > alarm > escape > Hide at 0.5 s",
    ]
    assert "Sequence haul 7  ↯ interrupt" in to_text(agent, history=history)


def test_a_profile_sums_alike_trees_and_the_node_above_includes_their_cpu(world):
    cpu = Processor()
    profile = Profile(clock=cpu)

    def make(number):
        if number % 2:
            return Timeout(cpu.worker("Rest", 0.1), 5)
        return Sequence(attach(cpu.worker("Dig", 0.001), "tool"), name=f"mine {number}")

    world.spawn(job_after_job(make)).observe(profile)
    world.step(5.5)
    assert str(profile).splitlines()[2:] == [
        "     6     100%           0    5.00  303.00    0.00  └── Dynamic work",
        "     3     100%           0    3.00    3.00    0.00      ├── Sequence mine #",
        "     3     100%           0    3.00    3.00    0.00      │   └── Dynamic tool",
        "     3     100%           0    3.00    3.00    3.00      │       └── Action Dig",
        "     3     100%           0    2.00  300.00    0.00      └── Timeout(5)",
        "     3     100%           0    2.00  300.00  300.00          └── Action Rest",
    ]
    assert profile.nodes()[4].position.path == "Repeater > work > mine 0 > tool > Dig"


def test_a_profile_lists_only_so_many_trees_and_loses_no_cpu(world):
    cpu = Processor()
    profile = Profile(clock=cpu)
    tree = job_after_job(lambda n: Parallel(attach(cpu.worker("Dig", 1)), name=f"job_{n}"))
    world.spawn(tree).observe(profile)
    world.step(199.5)
    work, *attached = profile.nodes(tree)[1:]
    assert (work.cpu, work.own_cpu, len(attached)) == (200, 0, 150)
    assert "Dynamic work  (with attached trees that are not listed)" in str(profile)


def test_a_trace_has_slices_for_attached_trees_and_no_track_for_each(world, tmp_path):
    with ChromeTrace(tmp_path / "t.json") as trace:
        world.spawn(job_after_job(lambda n: Parallel(Wait(1, name=f"Dig {n}"))), name="ann").observe(trace)
        world.step(1.5)
    tracks = read(tmp_path / "t.json")
    assert tracks.pop(("ann", "tree"))[:2] == [("Parallel", 0, 1, "success"), ("work", 0, 1, "success")]
    assert tracks == {
        ("ann", "attached branch (0.0.0.0)"): [("Dig 0", 0, 1, "success"), ("Dig 1", 1, 1.5, "unfinished")]
    }


def test_a_trace_marks_an_interrupt_once(world, tmp_path):
    with ChromeTrace(tmp_path / "t.json") as trace:
        world.spawn(Timeout(attach(attach(haul(0))), 0.5)).observe(trace)
        world.step(1)
    records = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert [record["name"] for record in records if record["ph"] == "i"] == ["interrupt"]


def test_observers_let_go_of_old_jobs(world, tmp_path):
    leaves = []

    def make(number):
        leaf = Wait(1, name=f"Dig {number}")
        leaves.append(weakref.ref(leaf))
        return Parallel(leaf)

    agent = world.spawn(job_after_job(make))
    with ChromeTrace(tmp_path / "t.json") as trace:
        for observer in trace, Profile(), History(12):
            agent.observe(observer)
        world.step(300)
        assert len(leaves) == 301 and count_alive(leaves) <= 4


def test_the_deepest_nesting_can_be_profiled_and_drawn(world):
    tree, profile = Wait(1), Profile()
    for _ in range(254):
        tree = attach(tree)
    agent = world.spawn(tree)
    agent.observe(profile)
    world.step(0)
    assert len(to_text(agent).splitlines()) == 255
    world.step(2)
    assert [record.successes for record in profile.nodes()] == [1] * 101
