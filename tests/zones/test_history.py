"""One seed gives one history: on every engine, through moves and saves, and whatever becomes of workers."""

import contextlib
import functools
import io
import os
import random
import signal
import threading
from collections import Counter

import pytest

from sapwood.zones import ZoneError, Zones
from sapwood.zones._workers import Workers, WorkersLost
from tests.sizes import long

from . import trade
from .processes import is_gone

STEPS = [0.25, 0.05, 0.33, 0.07, 0.6, 0.1, 0.45, 0.15]
ALL_STEPS = range(len(STEPS))


def begin(**options):
    return Zones(trade.TOWNS, trade.populate, trade.catalog, seed=7, **options)


def ids_in(zone):
    return [agent.id for agent in trade.merchants_in(zone)]


def play(zones, steps=ALL_STEPS, between=lambda number: None):
    """With the program's calls and messages among the steps. Gives what comes out."""
    for number in steps:
        zones.step(STEPS[number])
        zones.call(trade.TOWNS[number % 4], trade.give, number)
        someone = min(each for ids in zones.map(ids_in).values() for each in ids)
        zones.post(someone, trade.Payment("the king", number + 1, 100))
        between(number)
    return zones.outbox.take_all(), trade.checksum(zones)


@functools.cache
def unbroken():
    with begin() as zones:
        outbox, checksum = play(zones)
    assert len(outbox) > 100
    return outbox, checksum


@pytest.mark.long
def test_another_seed_gives_another_history():
    with Zones(trade.TOWNS, trade.populate, trade.catalog, seed=8) as zones:
        assert play(zones)[1] != unbroken()[1]


def test_every_engine_tells_one_story(engine):
    with begin(**engine) as zones:
        assert play(zones) == unbroken()
        assert len({each.pid for each in zones.statistics().values()}) == max(1, engine["workers"])


@pytest.mark.long
def test_zones_that_move_between_three_workers():
    with begin(workers=3) as zones:
        assert play(zones, between=lambda n: zones.move(trade.TOWNS[n % 4], n % 3)) == unbroken()
        assert [each.worker for each in zones.statistics().values()] == [1, 2, 0, 1]


@pytest.mark.parametrize("first_half_here", [True, long(False)])
@pytest.mark.long
def test_a_save_goes_on_with_another_number_of_workers(two_workers, first_half_here):
    first, second = ({}, two_workers) if first_half_here else (two_workers, {"workers": 3})
    file = io.BytesIO()
    with begin(**first) as zones:
        early, _ = play(zones, range(3))  # between two exchanges, with messages yet to go out
        assert zones.save(file, strict=True).restarts == ()
    with Zones.restore(io.BytesIO(file.getvalue()), trade.catalog, strict=True, **second) as zones:
        assert (zones.now, zones.seed, zones.names) == (0.63, 7, tuple(trade.TOWNS))
        late, checksum = play(zones, range(3, len(STEPS)))
    assert (early + late, checksum) == unbroken()


def count_journeys_and_messages(engine, merchants, seconds):
    """Checks that nothing is lost or doubled. The merchants check the order of what they get."""
    setup = functools.partial(trade.populate, merchants=merchants)
    with Zones(trade.TOWNS, setup, trade.catalog, seed=1, **engine) as zones:
        zones.step(seconds)
        zones.map(trade.close_town)
        zones.step(1)
        total, statistics = sum(zones.map(trade.ledger).values(), Counter()), zones.statistics().values()
    assert (total["merchants"], total["coins"]) == (4 * merchants, 4 * merchants * trade.PURSE)
    assert total["heard"] == total["sent"]
    assert total["journeys"] == sum(each.arrivals for each in statistics)
    assert sum(each.undelivered + each.restarts for each in statistics) == 0
    return total["journeys"] + total["sent"]


def test_no_agent_message_or_coin_is_lost_or_doubled(engine):
    assert count_journeys_and_messages(engine, merchants=10, seconds=3) > 4000


@pytest.mark.long
def test_none_of_a_hundred_thousand_is_lost_or_doubled(two_workers):
    assert count_journeys_and_messages(two_workers, merchants=50, seconds=15) > 100_000


class Saboteur:
    """Does harm in some of the rounds of a kind: just before the orders go out, or while they are obeyed.

    The process `hold` is stopped first, so that the round cannot end before a slow harm has come.
    """

    def __init__(self, monkeypatch, harm, seed, verbs, times, hold=None):
        self.dice, self.done, self.lost = random.Random(seed), [], []
        self.left = {verb: self.dice.randint(2, 5) for verb in verbs}
        give = Workers.give

        def give_with_harm(workers, orders):
            verb, timer = [*orders.values()][-1].verb, None
            self.left[verb] = self.left.get(verb, 0) - 1
            if self.left[verb] == 0 and len(self.done) < times:
                self.done.append(verb)
                _, pid = workers.processes[workers.places[self.dice.choice(sorted(orders))]]
                if hold is not None:
                    os.kill(hold, signal.SIGSTOP)
                (timer := threading.Timer(self.dice.choice([0, 0.002, 0.005]), harm, [pid])).start()
            try:
                return give(workers, orders)
            except WorkersLost:
                self.lost.append(verb)
                raise
            finally:
                if timer is not None:
                    timer.join()

        monkeypatch.setattr(Workers, "give", give_with_harm)


def kill(pid):
    os.kill(pid, signal.SIGKILL)


@pytest.fixture
def frozen():
    """For the ids of stopped processes, so that a test that fails leaves none behind."""
    yield (pids := [])
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("seed", [1, long(2)])
def test_workers_that_are_killed_in_exchanges_checkpoints_calls_and_recoveries(
    two_workers, monkeypatch, caplog, seed
):
    saboteur = Saboteur(monkeypatch, kill, seed, ["advance", "save", "call"], 4)
    saboteur.left["load"] = 1
    with begin(checkpoint=0.3, **two_workers) as zones:
        assert play(zones) == unbroken()
    assert sorted(saboteur.done) == ["advance", "call", "load", "save"]
    assert caplog.text.count("go back to the checkpoint") >= 3


@pytest.mark.parametrize("verb", ["advance", long("save")])
@pytest.mark.long
def test_a_worker_that_hangs(two_workers, monkeypatch, caplog, frozen, verb):
    def freeze(pid):
        frozen.append(pid)
        os.kill(pid, signal.SIGSTOP)

    Saboteur(monkeypatch, freeze, 3, [verb], 1)
    with begin(checkpoint=0.3, timeout=4, **two_workers) as zones:
        assert play(zones) == unbroken()
    assert "has not answered for 4 s" in caplog.text and is_gone(*frozen)


def test_without_a_checkpoint_the_error_names_the_zones(two_workers):
    with begin(**two_workers) as zones:
        pids = [each.pid for each in zones.statistics().values()]
        kill(pids[1])
        with pytest.raises(ZoneError, match=r"which has 'east', 'west', has died.*checkpoint="):
            zones.step(5)
        with pytest.raises(ZoneError, match="have ended"):
            zones.step(1)
    assert all(map(is_gone, pids))
