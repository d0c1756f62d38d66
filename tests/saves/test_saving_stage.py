import random
import threading

import pytest

import sapwood as sw
from sapwood.testing import SavingStage, scripted
from tests.hosts import Npc, is_a

from .leaves import count, tidy
from .support import catalog_of

BELL = sw.Signal()


@pytest.mark.parametrize("trace", [False, True])
def test_a_sound_game_passes_and_logs_as_on_any_stage(trace):
    ring = sw.Action(lambda _: BELL.fire(), name="Ring")
    listening = sw.Repeater(sw.Sequence(sw.WaitForSignal(BELL), scripted("Heard")))
    work = sw.Guard(sw.Parallel(sw.Action(count), sw.Action(tidy), scripted("Work", 9)), when=is_a, watch="a")
    tree = sw.Race(sw.Selector(work, sw.Sequence(ring, sw.Wait(0.1))), listening)
    with SavingStage(catalog_of(tree), sw.Scheduler(seed=0, frame=0.5), trace=trace) as stage:
        agent = stage.spawn(tree, npc := Npc(a=True))
        stage.at(1.25, lambda: setattr(npc, "a", False))
        stage.run()
    scripted_log = [str(entry) for entry in stage.entries if entry.leaf in ("Work", "Heard")]
    assert scripted_log == ["+Work@0", "xWork@1.25", "+Heard@3.25", "=Heard@3.25"] and agent.status


async def take_a_ticket(npc):
    await sw.sleep(0.2)
    npc.notes.append(random.getrandbits(60))  # state that is in no save


async def hold_a_lock(npc):
    with threading.Lock():
        await sw.sleep(1)


@pytest.mark.parametrize(
    ("leaf", "complaint"),
    [
        (
            take_a_ticket,
            r"after a save at 0.25 s, orc\.subject\.notes\[0\] is \d+, but \d+ in the unbroken run",
        ),
        (hold_a_lock, r"a save at 0.1 s would restart orc at Sequence > hold_a_lock: .*\.py:\d+"),
    ],
)
def test_the_first_difference_or_restart_is_reported(leaf, complaint):
    tree = sw.Sequence(sw.Wait(0.1), sw.Action(leaf))
    with SavingStage(catalog_of(tree)) as stage:
        stage.spawn(tree, Npc(), name="orc")
        with pytest.raises(AssertionError, match=complaint):
            stage.run(2)
