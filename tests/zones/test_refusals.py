"""A traveller that cannot go is found cheaply, and keeps nobody else from going."""

import threading

import sapwood as sw
from sapwood.zones import _journeys

from .test_travel import story, try_to_go, zones_with

GO = sw.Action(try_to_go)


def test_one_refused_traveller_costs_a_few_documents_and_not_one_for_each_of_its_party(monkeypatch):
    sizes, departure = [], _journeys.Departure

    def counted(roots, *arguments, **options):
        sizes.append(len(roots))
        return departure(roots, *arguments, **options)

    def prepare(zone, agents):
        agents[77].subject.bag = threading.Lock()

    monkeypatch.setattr(_journeys, "Departure", counted)
    with zones_with(*[GO] * 128, prepare=prepare)[0] as zones:
        zones.step(1.5)
        refusal, *arrivals = zones.outbox.take_all()
    assert "rider-77.subject.bag" in refusal and arrivals == ["east@1 arrived"] * 127
    assert len(sizes) <= 2 + 2 * 7 and sum(sizes) <= 4 * 128


def test_those_who_hold_each_other_go_and_those_who_hold_the_refused_stay():
    def prepare(zone, agents):
        agents[0].subject.bag, agents[3].subject.bag = agents[3], agents[0]
        agents[1].subject.bag = zone.state.market
        agents[2].subject.bag = agents[1]

    *refusals, first, second = story(*[GO] * 4, prepare=prepare)
    assert first == second == "east@1 arrived"
    assert [refusal.split()[5].partition(".")[0] for refusal in refusals] == ["rider-1", "rider-2"]
