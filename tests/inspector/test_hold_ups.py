"""What the inspector says of a program that is blocked, busy or no longer stepping."""

import contextlib
import threading

import pytest

from sapwood import Action, Guard, Repeater, Scheduler, Sequence, Wait
from sapwood.inspector import _stalls, open_inspector
from tests.inspector.hosts import LOOPS, Viewer, open_game, until


class Gate:
    """Blocks whoever passes until the test's block ends."""

    def __init__(self):
        self.reached, self._open = threading.Event(), threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._open.set()

    def dawdle(self, _=None):
        self.reached.set()
        return self._open.wait(60)


LINE = "in dawdle: return self._open.wait(60)"


@pytest.mark.parametrize("host", [*LOOPS, "stepping"])
def test_a_leaf_that_blocks_is_named_with_its_line(host):
    with open_game(host) as game, game.inspected() as viewer, Gate() as gate:
        game.call(
            lambda: game.world.spawn(Sequence(Wait(0.01), Action(gate.dawdle, name="think")), name="sage")
        )
        assert gate.reached.wait(60)
        text = viewer.ask("hold-up")
    assert text.startswith("sage blocks it in think, at test_hold_ups.py:") and text.endswith(LINE)


def test_a_guard_that_blocks_is_found():
    with open_game("stepping") as game, game.inspected() as viewer, Gate() as gate:
        answers = iter([lambda: True, gate.dawdle])
        tree = Guard(Wait(99), when=lambda _: next(answers, bool)(), every=0.01)
        game.call(lambda: game.world.spawn(tree, name="sage"))
        assert gate.reached.wait(60)
        text = viewer.ask("hold-up")
    assert text.startswith("sage blocks it in a guard or a callback") and text.endswith(LINE)


@pytest.mark.parametrize("host", LOOPS)
def test_other_code_that_blocks_the_event_loop_is_found(host):
    with open_game(host) as game, game.inspected() as viewer, Gate() as gate:
        game.world.call_from_thread(gate.dawdle)
        assert gate.reached.wait(60)
        text = viewer.ask("hold-up")
    assert text.startswith("Its thread is outside any agent") and text.endswith(LINE)


def test_a_long_step_is_not_blamed_on_a_leaf():
    with Scheduler() as world, open_inspector(world, quiet=True) as url, Viewer(url) as viewer:
        over = threading.Event()
        world.spawn(Repeater(Sequence(Wait(1), Action(lambda _: over.is_set() and world.pause()))))
        (game := threading.Thread(target=world.step, args=[1e9])).start()
        with contextlib.ExitStack() as stack:
            stack.callback(game.join)
            stack.callback(over.set)
            until(lambda: viewer.ask("hold-up").startswith("It is busy with its agents"))


def test_a_game_that_has_stopped_stepping_is_told_of_unless_it_is_paused(monkeypatch):
    monkeypatch.setattr(_stalls, "_LONG_IDLE", 0)
    with Scheduler() as world, open_inspector(world, quiet=True) as url, Viewer(url) as viewer:
        text = viewer.world()["idle"]
        assert text.startswith("The program has not called step()") and "Its thread is at hosts.py:" in text
        world.pause()
        assert viewer.world()["idle"] is None
