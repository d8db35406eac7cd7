import numpy as np
import pytest
from hypothesis import given, strategies as st

from cpe.learners.budget.arms import topped_up
from cpe.learners.budget.priors import noise_variances, normal_prior


def test_the_prior_finds_the_law_of_the_means_behind_unequal_errors():
    rng = np.random.default_rng(0)
    errors = rng.choice([0.1, 9.0], 4000)
    means = rng.normal(3, 2, 4000) + rng.normal(0, errors**0.5)
    assert normal_prior(means, errors) == pytest.approx((3, 4), rel=0.07)


def test_variances_are_pooled_more_when_they_are_alike():
    draws, freedom, ones = np.random.default_rng(0).chisquare(5, 500), np.full(500, 5), np.ones(500)
    assert noise_variances(draws, freedom, ones).std() < 0.3 * (draws / 5).std()
    unlike = draws * np.geomspace(1e-3, 1, 500)
    assert noise_variances(unlike, freedom, ones).std() > 0.5 * (unlike / 5).std()
    assert noise_variances(0 * draws, 0 * freedom, ones) is None


@given(st.integers(0, 10**6), st.floats(0.1, 300))
def test_a_round_keeps_to_its_price_and_its_room(seed, price):
    rng = np.random.default_rng(seed)
    (wanted, have, costs), room = rng.uniform(0.2, 9, (3, 6)), rng.choice([0, 1, 5, np.inf], 6)
    pulls = topped_up(wanted, have, room, costs, price)
    if pulls is None:
        assert (costs[room > 0] > price).all()
    else:
        assert (pulls <= room).all() and 0 < pulls @ costs <= price * (1 + 1e-12)
