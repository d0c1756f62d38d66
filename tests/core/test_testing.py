import pytest

from sapwood import Action, Condition, Repeater, Selector, Sequence, Status, Wait
from sapwood.testing import Stage, scripted


def hungry(_):
    return False


def test_the_log_holds_real_leaves_and_scripted_ones():
    with Stage() as stage:
        agent = stage.spawn(Selector(Condition(hungry), Sequence(Wait(1.5), scripted("Nap", 2))))
        stage.run()
        assert stage.log == "+hungry@0 -hungry@0 +Wait(1.5)@0 =Wait(1.5)@1.5 +Nap@1.5 =Nap@3.5"
        assert (agent.status, stage.world.now, stage.world.paused) == (Status.SUCCESS, 3.5, False)


def test_a_stage_can_play_in_parts():
    with Stage() as stage:
        stage.spawn(scripted("A", 2))
        stage.run(1)
        assert stage.log == "+A@0"
        with pytest.raises(ValueError, match="already 1 s"):
            stage.at(0.5, print)
        stage.run()
        stage.spawn(scripted("B", 1))
        stage.run()
        assert stage.log == "+A@0 =A@2 +B@2 =B@3"


def test_a_tree_that_never_ends_is_reported_with_its_place():
    with Stage() as stage, pytest.raises(AssertionError, match=r"Repeater > Nap.*stage.run\(10\)"):
        stage.spawn(Repeater(scripted("Nap", 7)))
        stage.run()


def test_an_error_in_a_leaf_fails_the_test_and_is_logged():
    with Stage() as stage:
        stage.spawn(Action(lambda _: 1 / 0, name="Divide"))
        with pytest.raises(ZeroDivisionError):
            stage.run()
        assert stage.log == "+Divide@0 !Divide@0"
        stage.run(5)
        assert stage.world.now == 5
