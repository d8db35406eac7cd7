import math
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.optimize import linprog

import cpe
from tests import brute
from tests.analysis.cases import floats, problems
from tests.custom_spaces import Family

PAIR = Family(2, [{0}, {1}])


def kl(chance, delta):
    return chance * math.log(chance / delta) + (1 - chance) * math.log((1 - chance) / (1 - delta))


def test_a_clear_winner_needs_the_gap_plus_the_tolerance():
    bound = cpe.lower_bound(PAIR, [1, 0], 1, 0.05, tolerance=0.5)
    assert bound.characteristic_time == pytest.approx(8 / 1.5**2)
    assert (bound.converged, bound.tight) == (True, False)


@pytest.mark.parametrize("feedback", ["arm", "decision", "total"])
def test_a_tie_needs_finitely_many_pulls(feedback):
    bound = cpe.lower_bound(PAIR, [1, 1], 1, 0.05, tolerance=0.1, feedback=feedback)
    assert bound.pulls == pytest.approx(2 * 2 * kl(0.5, 0.05) / 0.1**2, rel=0.01)


@pytest.mark.parametrize("delta", [1e-9, 0.01, 0.2, 0.49, 0.7])
@pytest.mark.parametrize("gap", [0, 0.3, 0.9, 1, 1.1, 3])
def test_the_floor_is_below_the_pulls_of_a_learner_that_is_always_right(gap, delta):
    """Pulling both arms n times and taking the higher errs with a chance of Φ(−ε·√(n/2))."""
    enough = 4 * NormalDist().inv_cdf(min(delta, 0.5)) ** 2
    assert 0 <= cpe.lower_bound(PAIR, [gap, 0], 1, delta, tolerance=1).pulls <= enough


@settings(max_examples=40)
@given(problems(), st.sampled_from([0.05, 0.25, 0.45]))
def test_some_answer_needs_at_least_the_floor(problem, tolerance):
    """As δ falls, T* tends to the least, over good answers, of the pulls that verify one."""
    size, family, means = problem
    bound = cpe.lower_bound(Family(size, family), floats(means), 1, 1e-200, tolerance=tolerance)
    rows = np.array([[arm in decision for arm in range(size)] for decision in family], float)
    top = brute.best_value(family, means)
    for answer, decision in zip(rows, family, strict=True):
        if top - brute.value(means, decision) <= tolerance:
            gaps = (answer - rows) @ floats(means) + tolerance
            loads = 2 * np.abs(answer - rows) / gaps[:, None] ** 2
            assert bound.characteristic_time <= 1.01 * enough_pulls(loads[loads.any(axis=1)])


def enough_pulls(loads):
    """Return a sum of counts n with loads @ (1/n) <= 1, which is nearly the least."""
    if not loads.size:
        return 0
    levels = loads.max() * 1.1 ** np.arange(-90, 50)
    size = loads.shape[1]
    one_level = np.kron(np.eye(size), np.ones(len(levels)))
    costs, needs = np.tile(levels, size), np.kron(loads, 1 / levels)
    return linprog(costs, needs, np.ones(len(loads)), one_level, np.ones(size)).fun
