import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.analysis import AlternativeSearch, nearest_alternative
from tests import brute
from tests.analysis.cases import BUILT_IN, assignment, floats, problems
from tests.custom_spaces import ArgmaxOnly, Family


def least_divergence(family, means, variances, best, tolerance):
    top = brute.value(means, best)
    spreads = {rival: sum(variances[arm] for arm in rival ^ best) for rival in family}
    return min(
        (
            float(top - brute.value(means, rival) + tolerance) ** 2 / (2 * spread)
            for rival, spread in spreads.items()
            if spread
        ),
        default=math.inf,
    )


@given(problems(), st.sampled_from([0, 0.25]), st.data())
def test_random_families(problem, tolerance, data):
    size, family, means = problem
    by_arm = st.lists(st.sampled_from([0, 1, 2, 9, 50]), min_size=size, max_size=size)
    sigmas, counts = data.draw(by_arm), data.draw(by_arm)
    variances = [s and (s * s / n if n else math.inf) for s, n in zip(sigmas, counts, strict=True)]
    space = Family(size, family)
    found = nearest_alternative(space, floats(means), sigmas, counts, tolerance=tolerance)
    expected = pytest.approx(least_divergence(family, means, variances, found.best, tolerance))
    assert (found.divergence, found.exact) == (expected, True)
    search = AlternativeSearch(cpe.Oracle(space))
    assert search.nearest(floats(means), floats(variances), tolerance).divergence == expected
    if found.rival is not None:
        lead = brute.value(found.means, found.rival) - brute.value(found.means, found.best)
        assert float(lead) == pytest.approx(tolerance)
        moves = zip(found.means.array - floats(means), variances, strict=True)
        assert sum(move**2 / (2 * variance) for move, variance in moves if move) == expected


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_spaces(name):
    space, generator = BUILT_IN[name](), np.random.default_rng(0)
    family = list(space)
    for shown in (space, ArgmaxOnly(space)) * 2:
        means = dict(zip(space.arms, generator.normal(size=len(space.arms)), strict=True))
        counts = {arm: 100 ** generator.uniform() for arm in space.arms}
        found = nearest_alternative(shown, means, 1, counts)
        variances = {arm: 1 / count for arm, count in counts.items()}
        expected = least_divergence(family, means, variances, found.best, 0)
        assert (found.divergence, found.exact) == (pytest.approx(expected), True)


def test_the_means_are_given_as_measured():
    space = Family(3, [{0}, {1}, {2}])
    objective = {"weights": [2, -1, 0], "offsets": [0, 5, 90], "minimize": True}
    found = nearest_alternative(space, [1, 0.5, 7], 1, **objective)
    assert (found.best, found.rival) == ({0}, {1})
    assert found.means.array == pytest.approx([2, 1, 7])
    assert found.divergence == pytest.approx(0.625)


def test_a_large_space_takes_few_calls():
    oracle, generator = cpe.Oracle(assignment(20, 20)), np.random.default_rng(0)
    search = AlternativeSearch(oracle)
    means, variances = generator.uniform(size=(2, 400))
    search.nearest(means, variances)
    before = oracle.calls
    assert search.nearest(means, variances).exact
    assert oracle.calls - before < 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"counts": [1, -1]}, "-1 for arm 1"), ({"tolerance": -1}, "tolerance must be")],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(cpe.InputError, match=message):
        nearest_alternative(Family(2, [{0}, {1}]), [1, 0], 1, **arguments)
