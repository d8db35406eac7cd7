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
    rows = cpe.compare(TEN, CLOSE_PAIR, ["design", "uniform"], runs=60, seed=0, budget=400).rows
    assert rows[0].errors < 0.6 * rows[1].errors


def test_one_lucky_value_does_not_beat_a_well_known_arm():
    rng, space = np.random.default_rng(0), cpe.make_space("top_k", arms=range(20), k=1)
    history = {arm: rng.normal(arm / 20, 1, 400).tolist() for arm in range(1, 20)}
    study = cpe.Study(space, budget=20, seed=0, costs=dict.fromkeys(range(20), 0.1) | {0: 15})
    study.add_history(history)
    result = study.run(lambda arm: arm / 20 or 1.5)
    assert result.counts[0] == 1 and result.means[0] == max(result.means.values())
    assert result.best != {0} and result.runner_up.gap > 0


def test_weights_and_offsets_do_not_leak_into_the_prior():
    """Arm 0 is the worst as measured, and the best by its weight and offset."""
    source = cpe.Simulator.gaussian(dict(enumerate(np.linspace(1, 1.2, 10))), 0.5)
    offsets = dict.fromkeys(range(10), 0.0) | {0: -970.0}
    weights = dict.fromkeys(range(10), 1.0) | {0: 2000.0, 1: 0.0}
    result = cpe.explore(TEN, source, budget=200, weights=weights, offsets=offsets, seed=0)
    assert result.best == {0} and result.counts[1] == 2


@pytest.mark.parametrize("feedback", ["arm", "decision", "total"])
@pytest.mark.parametrize("budget", [12, 60])
def test_values_with_no_noise_give_the_best_decision(feedback, budget):
    means = dict(enumerate([-0.1, 0.1, 50, 60, 70, -0.2]))
    source = cpe.Simulator.gaussian(means, 0.0)
    space = cpe.make_space("subsets", arms=range(6))
    assert cpe.explore(space, source, budget=budget, feedback=feedback).best == {1, 2, 3, 4}


def test_rounds_and_solves_stay_few_on_a_large_space():
    space = cpe.make_space("top_k", arms=range(20_000), k=100)
    source = cpe.Simulator.gaussian(dict(enumerate(np.linspace(0, 1, 20_000))), 0.5)
    result = cpe.explore(space, source, budget=200_000, seed=0)
    assert result.rounds <= 18 and result.oracle_calls < 200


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
