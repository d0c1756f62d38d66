"""What an observer of one's own can learn of parallel branches and of steps."""

from sapwood import EventKind, Parallel, Race, Repeater, Sequence, Status, Wait
from sapwood.testing import scripted
from tests.hosts import LIVE_HOSTS, on

traceable = on("stepped", *LIVE_HOSTS)


@traceable
async def test_an_event_names_its_branch(stage):
    events = []
    inner = Race(scripted("B", 1), scripted("C", 2), name="inner")
    stage.spawn(Repeater(Parallel(Sequence(scripted("A", 1)), inner), 2)).observe(events.append)
    await stage.play(2)

    def branches(label):
        return [event.branch for event in events if event.position.node.label == label]

    assert set(branches("Parallel")) == {None}
    first, first_again, second, _ = branches("A")
    assert first is first_again is branches("Sequence")[0] and second is not first
    assert (first.position.id, first.parent, first.status) == ("0.0.0", None, Status.SUCCESS)
    loser = branches("C")[0]
    assert (loser.parent, loser.done, loser.status) == (branches("inner")[0], True, None)


@traceable
async def test_an_observer_may_ask_to_be_told_of_each_step(stage):
    log = []

    class Stepwise:
        def __call__(self, event):
            if event.kind is EventKind.SUCCESS and not event.position.children:
                log.append("end")

        def before_step(self, agent, branch):
            log.append(f"({branch.position.id if branch else agent.name}")

        def after_step(self, agent, branch):
            log.append(")")

    stage.spawn(Sequence(Wait(1), Parallel(Sequence(Wait(1)))), name="orc").observe(Stepwise())
    await stage.play(2)
    assert " ".join(log) == "(orc ) (orc end ) (0.1.0 ) (0.1.0 end ) (orc )"
