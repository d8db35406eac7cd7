"""Track-and-Stop and the top-two sampler, against their definitions."""

import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.learners import TopTwo, TrackAndStop
from cpe.learners.papers.track_and_stop import _to_the_largest
from tests.custom_spaces import Family
from tests.learners.driving import families, measure, start, twins

BOTH = pytest.mark.parametrize("learner", [TrackAndStop, TopTwo])


def likelihood_ratio(family, stats, sigma, tolerance):
    means, variances = stats.means, sigma**2 / stats.counts
    best = max(family, key=lambda arms: sum(means[arm] for arm in arms))
    return min(
        (sum(means[arm] for arm in best) - sum(means[arm] for arm in rival) + tolerance) ** 2
        / (2 * sum(variances[arm] for arm in best ^ rival))
        for rival in family
        if rival != best
    )


@BOTH
@settings(max_examples=15)
@given(families(), st.integers(0, 999))
def test_it_stops_in_the_first_round_whose_ratio_passes_the_threshold(learner, tidy, seed):
    family, size = tidy
    bandit, _ = twins(size, seed, 0.3)
    run = start(learner(0.3), Family(size, family), noise=cpe.Gaussian(0.3), tolerance=0.1)
    run.tell(measure(bandit, run.ask()))
    while True:
        threshold = math.log((1 + math.log(run.stats.pulls)) / 0.05)
        passed = likelihood_ratio(family, run.stats, 0.3, 0.1) > threshold
        counts = run.ask()
        assert (counts is None) == passed == run.certified
        if passed:
            break
        run.tell(measure(bandit, counts))


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=6), st.integers(1, 60))
def test_a_round_leaves_the_lags_that_single_pulls_would(lags, pulls):
    lags, left = np.array(lags), np.array(lags)
    for _ in range(pulls):
        left[left.argmax()] -= 1
    counts = _to_the_largest(lags, pulls)
    assert counts.sum() == pulls and counts.min() >= 0
    assert np.sort(lags - counts) == pytest.approx(np.sort(left), abs=1e-9)


@BOTH
def test_the_pulls_approach_the_shares_of_the_lower_bound(learner):
    problem, sigma = cpe.problems.random_assignment(3, seed=3), 0.1
    source = cpe.Simulator.gaussian(problem.means, 1e-6)
    result = cpe.explore(
        problem.space,
        source,
        noise=cpe.Gaussian(sigma),
        delta=1e-40,
        algorithm=learner(0.1),
        seed=0,
    )
    ideal = cpe.lower_bound(problem.space, problem.means, sigma, 1e-40)
    assert 1 <= result.pulls / ideal.pulls < 1.2
    assert (
        np.abs(result.counts.array / result.pulls - ideal.allocation.array / ideal.pulls).sum()
        < 0.1
    )


def test_single_pulls_keep_every_arm_above_the_forced_exploration():
    bandit, _ = twins(4, 0, 3.0)
    space = Family(4, [{0}, {1}, {2}, {3}])
    run = start(
        TrackAndStop(0), space, noise=cpe.Gaussian({0: 3, 1: 3, 2: 1e-3, 3: 3}), delta=1e-99
    )
    run.tell(measure(bandit, run.ask()))
    for _ in range(150):
        counts = run.ask()
        assert counts.sum() == 1
        run.tell(measure(bandit, counts))
    assert 0 <= run.stats.counts.min() - (math.sqrt(run.stats.pulls) - 3) < 2


@BOTH
@pytest.mark.parametrize("sigma", [0.0, 0.1, {0: 0.0, 1: 0.0, 2: 0.2}])
def test_ties_and_noiseless_arms_end_within_a_tolerance(learner, sigma):
    source = cpe.Simulator.gaussian([1.0, 1.0, 0.5], sigma)
    space, noise = Family(3, [{0}, {1}, {2}]), cpe.Gaussian(sigma)
    result = cpe.explore(space, source, noise=noise, tolerance=0.1, algorithm=learner, seed=0)
    assert result.reached_tolerance and result.best in ({0}, {1})


@pytest.mark.parametrize("name", ["track_and_stop", "top_two"])
def test_a_space_too_large_to_list_is_solved_and_the_result_says_approximate(name):
    space = cpe.make_space("top_k", arms=range(30), k=15)
    source = cpe.Simulator.gaussian([0.0, 1.0] * 15, 0.2)
    result = cpe.explore(
        space, source, noise=cpe.Gaussian(0.2), algorithm=name, minimize=True, seed=0
    )
    assert result.best == set(range(0, 30, 2))
    assert result.status == "approximate" and "Approximate" in str(result)
