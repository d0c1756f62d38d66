"""The built-in nodes that leave their running child alone. `a@1` says that leaf a started at second 1."""

import collections

import pytest

from sapwood.xml import TreeRunError
from sapwood.xml._building.builtins import BUILDERS
from sapwood.xml._model.catalog import BUILTINS

from .support import Run, board, story

A, B, C = (f'<Do id="{name}"/>' for name in "abc")
SLOW = '<Do id="slow" takes="1"/>'
BAD = '<Do id="bad" gives="F"/>'
SKIP = '<Do id="never" _skipIf="true"/>'
MOODY = '<Do id="moody" gives="FFS"/>'


def wrap(tag, *children):
    return f"<{tag}>{''.join(children)}</{tag.split()[0]}>"


def twice(body):
    return wrap('Repeat num_cycles="2"', wrap("ForceSuccess", body))


def unless_skipped(body):
    """Logs `c` only if the body is skipped."""
    return wrap("Fallback", wrap("ForceSuccess", body), C)


STORIES = [
    (wrap("Sequence", SLOW, SKIP, B), "SUCCESS slow@0 b@1"),
    (wrap("Sequence", BAD, B), "FAILURE bad@0"),
    (wrap("Fallback", BAD, SKIP, A, B), "SUCCESS bad@0 a@0"),
    (wrap("Fallback", SKIP, BAD), "FAILURE bad@0"),
    (wrap("AsyncSequence", A, B), "SUCCESS a@0 b@0"),
    (wrap("AsyncFallback", BAD, B), "SUCCESS bad@0 b@0"),
    (unless_skipped(wrap("Sequence", SKIP, SKIP)), "SUCCESS c@0"),
    (unless_skipped(wrap("Sequence", SKIP, A)), "SUCCESS a@0"),
    (unless_skipped(wrap("Inverter", wrap("ForceFailure", wrap("Fallback", SKIP)))), "SUCCESS c@0"),
    (SKIP, "SUCCESS"),
    (twice(wrap("SequenceWithMemory", A, MOODY, B)), "SUCCESS a@0 moody@0 moody@0"),
    (twice(wrap("SequenceWithMemory", A, B)), "SUCCESS a@0 b@0 a@0 b@0"),
    (twice(wrap('Timeout msec="500"', wrap("SequenceWithMemory", A, SLOW))),
     "SUCCESS a@0 slow@0 halt slow@0.5 slow@0.5 halt slow@1"),
    (twice(wrap('Timeout msec="500"', wrap("SequenceStar", A, SLOW))),
     "SUCCESS a@0 slow@0 halt slow@0.5 a@0.5 slow@0.5 halt slow@1"),
    (twice(wrap("SequenceStar", A, MOODY)), "SUCCESS a@0 moody@0 moody@0"),
    (wrap("IfThenElse", SLOW, A, B), "SUCCESS slow@0 a@1"),
    (wrap("IfThenElse", BAD, A, B), "SUCCESS bad@0 b@0"),
    (wrap("IfThenElse", BAD, A), "FAILURE bad@0"),
    (wrap("TryCatch", A, B, C), "SUCCESS a@0 b@0"),
    (wrap("TryCatch", BAD, B, C), "FAILURE bad@0 c@0"),
    (wrap('Timeout msec="500"', wrap("TryCatch", SLOW, C)), "FAILURE slow@0 halt slow@0.5"),
    (wrap('Timeout msec="500"', wrap('TryCatch catch_on_halt="true"', SLOW, wrap("Sequence", A, SLOW, B))),
     "FAILURE slow@0 halt slow@0.5 a@0.5 slow@0.5 halt slow@0.5"),
    (wrap("Inverter", A), "FAILURE a@0"),
    (wrap("ForceSuccess", BAD), "SUCCESS bad@0"),
    (wrap("ForceFailure", A), "FAILURE a@0"),
    (wrap('Repeat num_cycles="2"', SLOW), "SUCCESS slow@0 slow@1"),
    (wrap('Repeat num_cycles="2"', BAD), "FAILURE bad@0"),
    (wrap('Repeat num_cycles="0"', A), "SUCCESS"),
    (wrap('Repeat num_cycles="-1"', '<Do id="a" gives="SSF"/>'), "FAILURE a@0 a@0.1 a@0.2"),
    (unless_skipped(wrap('Repeat num_cycles="-1"', SKIP)), "SUCCESS c@0"),
    (wrap('RetryUntilSuccessful num_attempts="2"', MOODY), "FAILURE moody@0 moody@0"),
    (wrap('RetryUntilSuccessful num_attempts="9"', MOODY), "SUCCESS moody@0 moody@0 moody@0"),
    (wrap('RetryUntilSuccesful num_attempts="0"', A), "FAILURE"),
    (wrap("KeepRunningUntilFailure", '<Do id="a" gives="SSF"/>'), "FAILURE a@0 a@0.1 a@0.2"),
    (wrap("KeepRunningUntilFailure", '<Do id="a" takes="1" gives="SF"/>'), "FAILURE a@0 a@1"),
    (wrap('Timeout msec="999"', SLOW), "FAILURE slow@0 halt slow@0.999"),
    (wrap('Timeout msec="1000"', SLOW), "SUCCESS slow@0"),
    (wrap('Timeout msec="0"', SLOW), "SUCCESS slow@0"),
    (unless_skipped(wrap('Timeout msec="5"', SKIP)), "SUCCESS c@0"),
    (wrap('Delay delay_msec="250"', BAD), "FAILURE bad@0.25"),
    (wrap("Sequence", '<Sleep msec="0"/>', A, '<Sleep msec="1500"/>', B), "SUCCESS a@0 b@1.5"),
    (twice(unless_skipped(wrap("RunOnce", BAD))), "SUCCESS bad@0 c@0"),
    (twice(wrap("Fallback", wrap('RunOnce then_skip="false"', BAD), B)), "SUCCESS bad@0 b@0 b@0"),
    (wrap('Precondition if="1 > 0"', A), "SUCCESS a@0"),
    (wrap('Precondition if="false"', A), "FAILURE"),
    (unless_skipped(wrap('Precondition if="false" else="SKIPPED"', A)), "SUCCESS c@0"),
    (wrap('LoopString queue="x;y" value="{item}"', '<Do id="{item}"/>'), "SUCCESS x@0 y@0"),
    (wrap('LoopInt queue="1;2" if_empty="FAILURE"', A), "FAILURE a@0 a@0"),
    (wrap('LoopBool queue="true;false;true" value="{ok}"', '<Do id="a" _failureIf="!ok"/>'), "FAILURE a@0"),
    (wrap('LoopDouble queue="0.5;1" value="{t}"', '<Do id="a" takes="{t}"/>'), "SUCCESS a@0 a@0.5"),
    ("<AlwaysSuccess/>", "SUCCESS"),
    ("<AlwaysFailure/>", "FAILURE"),
    ('<ScriptCondition code="0"/>', "FAILURE"),
    ('<Control ID="Sequence"><Action ID="Do" id="a"/><Condition ID="AlwaysFailure"/></Control>',
     "FAILURE a@0"),
]  # fmt: skip


@pytest.mark.parametrize(("body", "expected"), STORIES, ids=range(len(STORIES)))
@pytest.mark.parametrize("around", ["Sequence", "ReactiveSequence", "Parallel"])
def test_a_node_means_the_same_with_and_without_ticks(around, body, expected):
    assert story(wrap(around, body)) == expected


def test_every_built_in_type_can_be_built():
    assert BUILDERS.keys() == BUILTINS.keys()


def test_a_skipped_condition_is_an_error():
    with pytest.raises(TreeRunError, match="first child was skipped"):
        story(wrap("IfThenElse", SKIP, A))


def test_counts_and_durations_can_be_entries():
    assert story(wrap('Repeat num_cycles="{n}"', '<Do id="a" _post="n -= 1"/>'), n=4) == "SUCCESS a@0 a@0"
    assert story(wrap('Timeout msec="{t}"', SLOW), t="250") == "FAILURE slow@0 halt slow@0.25"
    assert story(wrap("Sequence", '<Sleep msec="{t}"/>', A), t=300) == "SUCCESS a@0.3"


@pytest.mark.parametrize("msec", [-1, 10**400, None], ids=["negative", "huge", "none"])
def test_a_duration_from_an_entry_is_checked(msec):
    with pytest.raises(TreeRunError, match="port 'msec' of Sleep: blackboard entry 't': expected a number"):
        story('<Sleep msec="{t}"/>', t=msec)


def test_a_loop_consumes_a_deque_and_copies_a_list():
    body = wrap('LoopInt queue="{jobs}" value="{job}"', '<Script code="total += job"/>')
    assert board(body, jobs=[1, 2], total=0) == {"jobs": [1, 2], "job": 2, "total": 3}
    assert board(body, jobs=collections.deque([1, 2]), total=0)["jobs"] == collections.deque()


def test_a_loop_can_wait_for_more_items():
    jobs = collections.deque(["a"])
    run = Run(
        wrap('LoopString queue="{jobs}" value="{job}" if_empty="RUNNING"', '<Do id="{job}"/>'), jobs=jobs
    )
    run.step(1)
    jobs.append("b")
    assert run.step(1).story == "RUNNING a@0 b@1.1"


def test_a_loop_that_refills_its_queue_lets_time_pass():
    class Endless(collections.deque):
        def popleft(self):
            return "a"

    body = wrap('LoopString queue="{jobs}" value="{job}"', '<Do id="{job}"/>')
    assert story(body, jobs=Endless("a"), seconds=0.1) == "RUNNING a@0 a@0 a@0.1 a@0.1"


def test_a_precondition_can_wait_until_it_holds():
    run = Run(wrap('Precondition if="n > 1" else="RUNNING"', A), n=0)
    for _ in range(2):
        run.step(1.25).board["n"] += 1
    assert run.step().story == "SUCCESS a@2.5"


def test_nodes_that_look_for_a_write():
    write = '<Script code="n := 1" _skipIf="pass == 1"/><Script code="pass += 1"/>'
    for node, expected in [
        (wrap("Fallback", wrap('SkipUnlessUpdated entry="n"', A), B), "SUCCESS a@0 b@0 a@0"),
        (wrap("IfThenElse", '<WasEntryUpdated entry="{n}"/>', A, B), "SUCCESS a@0 b@0 a@0"),
        (wrap('WaitValueUpdate entry="n"', A), "RUNNING a@0"),
    ]:
        assert story(wrap('Repeat num_cycles="3"', wrap("Sequence", write, node)), **{"pass": 0}) == expected


def test_a_write_of_the_same_value_ends_a_wait():
    run = Run(twice(wrap('WaitValueUpdate entry="n"', A)), n=1).step(1.25)
    run.board["n"] = 1
    assert run.step().story == "SUCCESS a@0 a@1.25"


def test_set_and_unset():
    body = """<Sequence>
        <SetBlackboard output_key="text" value="42"/>
        <SetBlackboard output_key="number" value="42"/>
        <SetBlackboard output_key="{where}" value="{thing}"/>
        <UnsetBlackboard key="thing"/>
        <UnsetBlackboard key="never set"/>
        <Inverter><SetBlackboard output_key="other" value="{thing}"/></Inverter>
    </Sequence>"""
    expected = {"text": "42", "number": 42, "where": "copy", "copy": [1]}
    assert board(body, number=0, where="copy", thing=[1]) == expected


@pytest.mark.parametrize(
    ("hooks", "gives", "expected", "log"),
    [
        ("", "S", "SUCCESS a@0", "sp"),
        ("", "F", "FAILURE a@0", "fp"),
        ('_failureIf="1" _successIf="1" _skipIf="1"', "S", "FAILURE", "fp"),
        ('_successIf="1" _skipIf="1"', "F", "SUCCESS", "sp"),
        ('_skipIf="1" _while="missing"', "F", "SUCCESS", ""),
        ('_while="0"', "F", "SUCCESS", ""),
        ('takes="9"', "S", "FAILURE a@0 halt a@1", "h"),
        ('takes="9" _while="1"', "S", "FAILURE a@0 halt a@1", "h"),
    ],
)
def test_pre_and_post_conditions(hooks, gives, expected, log):
    after = """_onSuccess="log += 's'" _onFailure="log += 'f'" _post="log += 'p'" _onHalted="log += 'h'" """
    run = Run(wrap('Timeout msec="1000"', f'<Do id="a" gives="{gives}" {hooks} {after}/>'), log="").step()
    assert (run.story, run.board["log"]) == (expected, log)
