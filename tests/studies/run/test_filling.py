"""A run sizes its rounds to fill its workers and batches."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.learners.planning.pacing import Pacing

MEANS = {"a": 0.6, "b": 0.5, "c": 0.45, "d": 0.3, "e": 0.2}
SETTINGS = {"noise": cpe.Bounded(0, 1), "seed": 0}
KINDS = {
    "arms": {},
    "cases": {"cases": cpe.Cases(range(2000), repeatable=True)},
    "decisions": {"feedback": "decision"},
    "budget": {"budget": 700},
    "ranking": {"question": cpe.questions.Ranking(2), "tolerance": 0.1},
}


def value(request):
    rng = np.random.default_rng(request.id)
    if request.decision:
        return {arm: float(rng.random() < MEANS[arm]) for arm in sorted(request.decision)}
    return float(rng.random() < MEANS[request.arm])


def recorded(batches):
    def measure(requests):
        batches.append([each.arm for each in requests])
        return [value(each) for each in requests]

    return cpe.batched(measure, size=50)


@pytest.mark.parametrize("kind", KINDS)
def test_batches_are_full_and_grouped_by_arm(kind):
    batches = []
    result = cpe.explore(list(MEANS), recorded(batches), **SETTINGS, **KINDS[kind])
    assert result.best == {"a"}
    assert len(batches) >= 8 and result.pulls >= 0.8 * 50 * len(batches)
    assert all(len(list(groupby(arms))) == len(set(arms)) for arms in batches)


def test_a_huge_batch_size_does_not_make_an_easy_search_expensive():
    measure = cpe.batched(lambda requests: [each.arm == "a" for each in requests], size=10**6)
    assert cpe.explore(list(MEANS), measure, **SETTINGS).pulls < 200


def test_a_stored_study_goes_on_as_if_it_had_never_closed(path):
    whole = cpe.Study(list(MEANS), **SETTINGS).run(recorded([]))
    with cpe.Study(list(MEANS), path=path, **SETTINGS) as study:
        study.run(recorded([]), pulls=130)
    with cpe.Study.open(path) as study:
        assert study.run(recorded([])).counts == whole.counts


@given(st.lists(st.sampled_from([0, 0.3, 2, 7.5]), min_size=1).filter(any), st.integers(2, 300))
def test_filling_keeps_the_arms_the_ties_and_the_room(wanted, slots):
    wanted = np.array(wanted)
    pulls = Pacing(0.15, 0, slots).filled(wanted, 500, room=40)
    assert ((pulls > 0) == (wanted > 0)).all() and pulls.max() <= 40
    assert all(len(set(pulls[wanted == each])) == 1 for each in wanted)
