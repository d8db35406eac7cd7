"""A result describes one moment, also when a round is due or the time has run out."""

import math

import pytest

import cpe
from cpe.deadlines import Deadline
from tests.studies.helpers import MEANS, NOISE, simulator, top_two, value_of

KINDS = {
    "arm": ({}, simulator()),
    "cases": ({"cases": range(999), "noise": cpe.Bounded(0, 1)}, lambda arm, _: MEANS[arm]),
    "total": ({"feedback": "total"}, lambda decision: sum(map(MEANS.get, decision))),
}


@pytest.mark.parametrize("dropped", [[], ["d"]])
@pytest.mark.parametrize("kind", KINDS)
def test_with_no_time_it_gives_what_is_known(kind, dropped):
    settings, measure = KINDS[kind]
    study = cpe.Study(top_two(), delta=1e-9, seed=0, **{"noise": NOISE} | settings)
    full = study.run(measure, pulls=25)
    if dropped:
        study.drop(dropped)
    cut = study._session.result(study, Deadline(0))
    assert (cut.status, cut.counts) == ("running", full.counts)
    assert cut.gap_bound == (None if cut.concerns else math.inf)
    assert dropped or (cut.best == full.best and "The time ran out" in str(cut))
    assert "Certified" not in str(cut) and cut.to_json()


def test_a_certificate_outlasts_the_time():
    result = cpe.explore(top_two(), simulator(), noise=NOISE, tolerance=0.1, seed=0)
    cut = result.study._session.result(result.study, Deadline(0))
    assert (cut.status, cut.best, cut.interval) == ("certified", result.best, result.interval)
    assert cut.gap_bound <= 0.1


def test_a_round_that_is_due_is_still_running():
    study = cpe.Study(top_two(), noise=NOISE, seed=0)
    requests = study.ask(100)
    study.tell_many([request.id for request in requests], map(value_of, requests))
    assert study._session.state.engine.due
    result = study._session.result(study, Deadline(60))
    assert (result.status, result.pulls, result.advised_budget) == ("running", len(requests), None)


def test_the_lazy_parts_are_those_of_their_moment():
    studies = [cpe.Study(top_two(), noise=NOISE, delta=1e-6, seed=0) for _ in range(2)]
    read_later, read_at_once = (study.run(simulator(), pulls=20) for study in studies)
    studies[0].run(simulator())
    assert read_later.to_json() == read_at_once.to_json()
