import itertools
import math
import subprocess
import sys

import numpy as np
import pytest

import cpe
from cpe.core.stats import Stats
from cpe.learners.betting import totals
from cpe.learners.betting.totals import Draws, Levels, lowest_total

PRIORS = totals._PRIORS / totals._PRIORS.sum(axis=0)


def draws_of(columns, ends, hidden=0.0):
    arms = np.repeat(np.arange(len(columns)), [len(column) for column in columns])
    stats = Stats.of(len(columns), arms, np.concatenate(columns))
    hidden, ends = np.full(len(columns), hidden), np.tile(ends, (len(columns), 1)).astype(float)
    counts = stats.counts
    return Draws(stats, counts, stats.means, 1.0 * counts, hidden / counts, hidden, ends)


def true_capital(values, mean):
    """Return each mixture's capital on values in [0, 1], straight from its definition."""
    each = [
        np.prod(1 + bet * (values - mean))
        if bet < 1
        else np.exp(bet * (values - mean).sum() - len(values) * bet**2 / 8)
        for bet in totals._BETS
    ]
    return each @ PRIORS


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("lost", [0, 3])
def test_the_capital_is_never_overstated_and_is_exact_for_coins(sign, lost):
    rng, noise = np.random.default_rng(0), cpe.Bounded(2, 5).bind(cpe.Arms(["a"]))
    for shape in (None, 0.3, 1, 5):
        true = 1.0 * (rng.random(40) < 0.7) if shape is None else rng.beta(shape, 1, 40)
        told = np.where(np.arange(40) < lost, 0.5, true)
        draws, means = draws_of([2 + 3 * told], [2, 5], 1.5 * lost), np.linspace(0.01, 0.99, 9)
        signs, arms = np.array([1.0 * sign]), np.array([0])
        found = totals._log_capital(draws, noise, signs, arms, sign * (2 + 3 * means[None]))[0]
        signed = (true, means) if sign > 0 else (1 - true, 1 - means)
        exact = np.log([true_capital(signed[0], mean) for mean in signed[1]])
        assert (found <= exact + 1e-9).all()
        assert np.allclose(found, exact) == (shape is None and not lost)


def test_no_means_that_pass_the_products_test_have_a_lower_total():
    rng, noise = np.random.default_rng(1), cpe.Bounded(0, 1).bind(cpe.Arms(range(2)))
    columns, factors = [1.0 * (rng.random(n) < 0.6) for n in (60, 200)], np.array([1.0, 2.0])
    grid = np.linspace(0, 1, 301)
    first, second = (np.array([true_capital(one, mean) for mean in grid]) for one in columns)
    scales = totals._SCALE_PRIOR / totals._SCALE_PRIOR.sum()
    passes = (first[:, None, 1:] * second[None, :, 1:] * scales < np.exp(4)).all(axis=2)
    least = np.add.outer(grid, 2 * grid)[passes].min()
    found = lowest_total(draws_of(columns, [0, 1]), noise, factors, Levels(math.inf, 4, True))
    assert least - 0.04 < found <= least


def test_the_bound_on_many_arms_is_below_the_truth_and_far_above_their_ends():
    rng, size = np.random.default_rng(3), 300
    draws = draws_of(list(rng.normal(size=(size, 100))), [-0.6, 0.6])
    noise = cpe.Gaussian(1).bind(cpe.Arms(range(size)))
    assert -0.15 * size < lowest_total(draws, noise, np.ones(size), Levels(math.inf, 3, True)) < 0


def test_a_sampler_that_stops_each_arm_on_its_luck_does_not_break_the_level():
    """It makes the usual interval, of 1.96 standard errors, miss in most runs."""
    rng, size, level = np.random.default_rng(2), 6, 0.2
    noise, missed, usual = cpe.Gaussian(1).bind(cpe.Arms(range(size))), 0, 0
    for stopped, _ in itertools.product([True, False], range(50)):
        values = rng.normal(size=(size, 2000))
        scores = values.cumsum(axis=1) / np.sqrt(np.arange(1, 2001))
        lucky = (scores > 1.5) & (np.arange(2000) > 10)
        counts = 1 + np.where(lucky.any(axis=1), lucky.argmax(axis=1), 1999)
        draws = draws_of([row[:n] for row, n in zip(values, counts, strict=True)], [-3, 3])
        levels = Levels(math.inf, -math.log(level), stopped)
        missed += lowest_total(draws, noise, np.ones(size), levels) > 0
        usual += draws.centres.sum() > 1.96 * np.sqrt((1 / counts).sum())
    assert missed <= 100 * level < 50 < usual


def test_a_plain_run_and_its_intervals_do_not_load_scipy():
    script = """
import sys, cpe
source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2, "d": 3}, sigma=0.5)
space = cpe.make_space("top_k", arms=list("abcd"), k=2)
str(cpe.explore(space, source, noise=cpe.Gaussian(0.5), seed=0))
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert "scipy" not in loaded.stdout.decode().split()
