"""The default learner for a fixed budget."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from tests.custom_spaces import AtMostTwo, Family
from tests.learners.driving import families

TEN = cpe.make_space("top_k", arms=range(10), k=1)
CLOSE_PAIR = cpe.Simulator.gaussian(dict(enumerate([1.0, 0.9, *[0.0] * 8])), 0.5)


@given(families(), st.integers(0, 10**6), st.floats(1, 200), st.booleans())
def test_it_spends_the_budget_to_the_last_pull_and_no_more(listed, seed, times, priced):
    family, size = listed
    rng = np.random.default_rng(seed)
    costs = rng.uniform(0.1, 7, size) if priced else np.ones(size)
    budget = int(times * costs.sum()) + 1
    source = cpe.Simulator.bernoulli(dict(enumerate(rng.integers(0, 3, size) / 2)))
    settings = {"budget": budget, "costs": dict(enumerate(costs)) if priced else None}
    result = cpe.explore(Family(size, family), source, seed=seed, **settings)
    assert result.algorithm == "design" and result.best in family
    assert budget - costs.max() < result.spent <= budget


@pytest.mark.parametrize("noise", [None, cpe.Gaussian(0.5), cpe.Estimated()], ids=repr)
def test_the_pulls_go_to_the_close_arms(noise):
    result = cpe.explore(TEN, CLOSE_PAIR, budget=3000, noise=noise, seed=0)
    assert result.best == {0} and result.counts[0] + result.counts[1] > 2400
    assert (result.gap_bound is None) == (noise is None)


def test_it_errs_less_than_uniform_sampling():
    rows = cpe.compare(TEN, CLOSE_PAIR, ["design", "uniform"], runs=200, seed=0, budget=400).rows
    assert rows[0].errors < 0.6 * rows[1].errors


def test_it_learns_which_arm_is_noisier_without_a_noise_model():
    space = cpe.make_space("top_k", arms=range(2), k=1)
    source = cpe.Simulator.gaussian({0: 0.1, 1: 0.0}, {0: 2.0, 1: 0.5})
    counts = cpe.explore(space, source, budget=20_000, seed=0).counts
    assert counts[0] / counts[1] == pytest.approx(4, rel=0.2)


def test_it_needs_only_argmax():
    source = cpe.Simulator.gaussian(dict(enumerate([1, -1, 2, -0.5])), 0.5)
    assert cpe.explore(AtMostTwo(range(4)), source, budget=200, minimize=True, seed=0).best == {
        1,
        3,
    }


def test_too_small_a_budget_gets_the_least_that_would_do():
    with pytest.raises(cpe.InputError, match="at least 10"):
        cpe.explore(TEN, CLOSE_PAIR, budget=9)
