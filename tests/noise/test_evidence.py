"""Under the null, the exponential of a round's evidence has a mean of at most 1."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe

ARM = cpe.Arms(["arm"])


def stats_of(values):
    return cpe.Stats.of(1, np.zeros(len(values), int), np.array(values, float))


def mean_wealth(noise, points, chances, pulls, stakes, sign, before):
    """The exact mean, over every outcome of a round of a finite distribution."""
    total = np.zeros(len(stakes))
    for outcome in itertools.product(range(len(points)), repeat=pulls):
        batch = stats_of(points[list(outcome)])
        evidence = noise.evidence(stakes, np.array([sign]), before, batch)[:, 0]
        total += chances[list(outcome)].prod() * np.exp(
            evidence - stakes * sign * (points @ chances)
        )
    return total


distributions = st.lists(
    st.tuples(st.sampled_from([0, 0.01, 0.3, 0.5, 0.97, 1]), st.sampled_from([1, 5, 200])),
    min_size=1,
    max_size=3,
)


@settings(max_examples=150)
@given(
    distribution=distributions,
    ends=st.sampled_from([(0, 1), (-3, 250), (10, 10.5)]),
    earlier=st.lists(st.sampled_from([0, 0.5, 1]), min_size=1, max_size=30),
    pulls=st.integers(1, 3),
    sign=st.sampled_from([1.0, -1.0]),
    model=st.sampled_from(["bounded", "negated", "gaussian"]),
)
def test_exact_mean_is_at_most_one(distribution, ends, earlier, pulls, sign, model):
    low, high = ends
    points, odds = np.array(distribution, float).T
    noise = {
        "bounded": cpe.Bounded(low, high).bind(ARM),
        "negated": -cpe.Bounded(-high, -low).bind(ARM),
        "gaussian": cpe.Gaussian((high - low) / 2).bind(ARM),
    }[model]
    before = stats_of(low + (high - low) * np.array(earlier))
    stakes = np.array([0, 0.01, 0.3, 1, 4, 50]) / (high - low)
    points = low + (high - low) * points
    wealth = mean_wealth(noise, points, odds / odds.sum(), pulls, stakes, sign, before)
    assert (wealth <= 1 + 1e-9).all()


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_bounded_evidence_wastes_nothing_on_rare_clicks(sign):
    noise, before = cpe.Bounded(0, 1).bind(ARM), stats_of([0] * 98 + [1] * 2)
    points, chances = np.array([0.0, 1.0]), np.array([0.98, 0.02])
    wealth = mean_wealth(noise, points, chances, 4, np.array([0.5]), sign, before)
    assert 0.9999 < wealth[0] <= 1


def test_too_small_a_sigma_breaks_the_bound():
    noise, points = cpe.Gaussian(0.3).bind(ARM), np.array([0.0, 1.0])
    wealth = mean_wealth(noise, points, np.full(2, 0.5), 2, np.array([2.0]), 1.0, stats_of([0]))
    assert wealth[0] > 1.1


@pytest.mark.parametrize(
    ("noise", "draw", "mean"),
    [
        (cpe.Gaussian(2.0), lambda rng, shape: rng.normal(5, 2, shape), 5),
        (cpe.Estimated(), lambda rng, shape: rng.normal(5, 2, shape), 5),
        (cpe.Estimated(), lambda rng, shape: rng.exponential(2, shape), 2),
    ],
)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_simulated_mean_is_at_most_one(noise, draw, mean, sign):
    runs, rng = 20_000, np.random.default_rng(0)
    before, batch = (
        cpe.Stats.of(runs, np.repeat(np.arange(runs), pulls), draw(rng, runs * pulls))
        for pulls in (40, 8)
    )
    bound = noise.bind(cpe.Arms(range(runs)))
    evidence = bound.evidence(np.array([1.0]), np.full(runs, sign), before, batch)[0]
    wealth = np.exp(evidence - sign * mean)
    assert 0.8 < wealth.mean() <= 1 + 3 * wealth.std() / np.sqrt(runs)
