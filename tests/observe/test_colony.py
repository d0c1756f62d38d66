"""Scores, slots, mailboxes and caught errors, as pictures and observers show them."""

from sapwood import Action, Receive, Reserve, Scheduler, Selector, Slots, Utility, Wait
from sapwood.observe import ChromeTrace, History, Profile, to_mermaid, to_text
from tests.hosts import Npc, is_a
from tests.observe.test_chrome_trace import read


def obey(npc, order):
    pass


def test_a_change_of_scores_is_explained_and_waits_are_named():
    tree = Utility((is_a, Reserve(Wait(9, name="Sleep"), Slots(1))), (0.5, Receive(receive=obey)), watch="a")
    history = History()
    with Scheduler() as world:
        world.spawn(tree, Npc(a=True))
        agent = world.spawn(tree, Npc())
        agent.observe(history)
        world.step(1)
        assert "└── Receive(obey)  ▶ waiting for a message" in to_text(agent)
        agent.subject.a = True
        world.step(1)
        assert to_text(agent, history=history).splitlines() == [
            "Utility(is_a, 0.5)  ▶ running",
            "├── Reserve  ▶ waiting for a slot",
            "│   └── Wait Sleep",
            "└── Receive(obey)  ↯ interrupt",
        ]
        assert str(history.why()).splitlines()[-1] == "  began   Utility(is_a, 0.5) > Reserve at 1 s"


def test_a_caught_error_is_shown_with_its_failure_and_is_no_crash(tmp_path):
    def fetch(_):
        raise OSError("<b>down")

    history, profile = History(), Profile()
    with Scheduler() as world, ChromeTrace(tmp_path / "t.json") as trace:
        agent = world.spawn(Selector(Action(fetch, fail_on=OSError), Wait(9)), name="ann")
        for observer in history, profile, trace:
            agent.observe(observer)
        world.step(1)
        assert "Action fetch  ✗ failure: OSError('<b>down')" in to_text(agent, history=history)
        assert "<b>" not in to_mermaid(agent, history=history)
        assert history.why() is None
    assert read(tmp_path / "t.json")["ann", "tree"][0] == ("fetch", 0, 0, "failure", "OSError('<b>down')")
    assert (profile.nodes()[1].failures, profile.nodes()[1].errors) == (1, 0)
