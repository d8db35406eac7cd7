"""Weights and offsets."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from tests.custom_spaces import Family
from tests.studies.helpers import reopened, top_two

SETS = [{0, 1, 4}, {0, 2}, {0, 2, 3}, {0}]
TERMS = st.lists(st.sampled_from([-2, -0.5, 0, 0.25, 1, 3]), min_size=5, max_size=5)


@given(TERMS, TERMS, st.booleans(), st.sampled_from([cpe.Bounded(0, 1), cpe.Gaussian(0.5)]))
def test_the_answer_is_within_the_tolerance_of_the_weighted_best(weights, offsets, low, noise):
    means = np.array([0.3, 0.8, 0.5, 0.1, 0.6])
    worth = {frozenset(s): (np.array(weights) * means + offsets)[list(s)].sum() for s in SETS}
    settings = {"weights": weights, "offsets": offsets, "minimize": low, "noise": noise, "seed": 0}
    coins = cpe.Simulator.bernoulli(means)
    result = cpe.explore(Family(5, SETS), coins, tolerance=0.4, delta=1e-4, **settings)
    best = (min if low else max)(worth.values())
    assert result.status == "certified"
    assert abs(worth[result.best] - best) <= result.gap_bound + 1e-9 <= 0.4 + 2e-9
    assert all(0 <= mean <= 1 for mean in result.means.values())
    terms = [weights[arm] * result.means[arm] + offsets[arm] for arm in result.best]
    assert result.value == pytest.approx(sum(terms))


def test_weights_and_offsets_are_stored(new_study):
    settings = {
        "weights": {"a": 1, "b": -1, "c": 2, "d": 1},
        "offsets": {"a": -9, "b": 0, "c": 0, "d": 4},
    }
    study = reopened(new_study(top_two(), noise=cpe.Bounded(0, 1), **settings))
    assert (study.worst_value("a"), study.worst_value("b")) == (0, 1)
    result = study.run(lambda arm: 0.5)
    assert (result.best, result.value) == ({"c", "d"}, 5.5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": {"a": 1}}, "weights has no value for 'b'"),
        ({"offsets": [0, 0, 0, np.nan]}, "offsets has nan"),
        ({"weights": 1e40}, "a weight must be"),
        ({"weights": 2, "feedback": "total"}, "a total does not reveal"),
        ({"feedback": "hops"}, "feedback must be"),
    ],
)
def test_a_bad_objective_is_named(settings, message):
    with pytest.raises(cpe.InputError, match=message):
        cpe.Study(top_two(), noise=cpe.Gaussian(1), **settings)


@pytest.mark.parametrize("tolerance", [0, 0.05])
@pytest.mark.parametrize("noise", [cpe.Bounded(0, 1), cpe.Estimated()])
@pytest.mark.parametrize("offset", [0, 0.1])
@pytest.mark.parametrize("kind", [{}, {"cases": cpe.Cases.seeds()}, {"feedback": "decision"}])
def test_a_tie_among_arms_of_no_weight_ends(kind, offset, noise, tolerance):
    space = cpe.make_space("multi_bandit", groups=[["a", "b"], ["c", "d", "e"]])
    coins = cpe.Simulator.bernoulli({"a": 0.3, "b": 0.9, "c": 0.9, "d": 0.5, "e": 0.1}, seed=0)
    measure = coins.parts if "feedback" in kind else lambda arm, *_: coins(arm)
    objective = {"weights": [1, 1, 0, 0, 0], "offsets": [0, 0, offset - 1e-3, offset, offset]}
    settings = {"noise": noise, "tolerance": tolerance, "budget": 2000, "seed": 0}
    result = cpe.explore(space, measure, **kind, **objective, **settings)
    allowed = "cde" if tolerance else "de"
    assert result.reached_tolerance and result.best in [{"b", arm} for arm in allowed]


def test_an_offset_that_would_round_away_the_totals_is_refused():
    with pytest.raises(cpe.InputError, match="leave it out of the space"):
        cpe.Study(top_two(), noise=cpe.Gaussian(1e-7), feedback="total", offsets=[0, 0, 0, -1e12])
