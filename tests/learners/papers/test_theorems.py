"""Theorems 1 and 2 as functions: the paper's formulas, and the learners staying within them."""

import math

import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.learners.papers.theorems import budget_for_error, error_bound, pull_bound
from tests.custom_spaces import Family

SPACE = Family(5, [{0, 3}, {1, 3}, {2, 3}])
"""Arm 3 is in every decision and arm 4 in none, so K is 3."""

MEANS = [1.0, 0.5, 0.0, 7.0, 7.0]
"""The H_i are 16, 16 and 4, so H is 36 and H-bar is 32."""

REPORT = cpe.complexity(SPACE, MEANS)


def test_theorem_1_is_the_papers_formula_for_values_from_0_to_1():
    expected = 2 * 3**2 * math.exp(-(20_000 - 3) / (32 * (1 + 1 / 2 + 1 / 3) * 32))
    assert error_bound(REPORT, 0.5, 20_000) == pytest.approx(expected)
    assert error_bound(REPORT, 0.5, 4) == 1


@given(st.floats(0.01, 100), st.floats(1e-17, 0.99))
def test_the_budget_for_an_error_is_the_least_that_reaches_it(sigma, error):
    budget = budget_for_error(REPORT, sigma, error)
    assert error_bound(REPORT, sigma, budget) <= error
    assert budget == 4 or error_bound(REPORT, sigma, budget - 1) > error


@given(st.floats(0.01, 100), st.floats(1e-17, 0.99), st.sampled_from([0, 0.01, 1]))
def test_theorem_2_is_the_last_t_that_its_inequality_allows(sigma, delta, batch):
    def allowed(pulls):
        scale = (1 + batch) * (2 * sigma) ** 2
        return pulls <= 3 + scale * 128 * 36 * math.log(4 * 3 * pulls**2 / delta)

    pulls = pull_bound(REPORT, sigma, delta, batch)
    assert allowed(pulls)
    assert not allowed(pulls + 1)


def test_the_bounds_do_not_depend_on_the_unit():
    scaled = cpe.complexity(SPACE, [1024 * mean for mean in MEANS])
    assert budget_for_error(scaled, 512, 0.05) == budget_for_error(REPORT, 0.5, 0.05)
    assert pull_bound(scaled, 512) == pull_bound(REPORT, 0.5)


def test_the_learners_stay_within_the_bounds():
    source = cpe.Simulator.gaussian(MEANS, 0.5)
    settings = {"algorithm": "gabillon", "seed": 0}
    certified = cpe.explore(SPACE, source, noise=cpe.Gaussian(0.5), **settings)
    assert certified.status == "certified"
    assert certified.pulls <= pull_bound(REPORT, 0.5)
    budget = budget_for_error(REPORT, 0.5, 1e-3)
    assert cpe.explore(SPACE, source, budget=budget, **settings).best == {0, 3}


def test_ties_no_noise_and_a_single_decision():
    tied = cpe.complexity(SPACE, [0.5, 0.5, 0.1, 0, 0])
    assert error_bound(tied, 0.5, 10**9) == 1
    assert budget_for_error(tied, 0.5, 0.05) == pull_bound(tied, 0.5) == math.inf
    for report in (tied, REPORT):
        assert error_bound(report, 0, 4) == 0
        assert (budget_for_error(report, 0, 0.05), pull_bound(report, 0)) == (4, 3)
    single = cpe.complexity(Family(1, [{0}]), [1.0])
    assert (error_bound(single, 1, 1), pull_bound(single, 1)) == (0, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: error_bound(REPORT, 0.5, 3), "above the 3 arms"),
        (lambda: error_bound(36.0, 0.5, 100), "cpe.complexity"),
        (lambda: error_bound(REPORT, -1, 100), "sigma .* at least 0"),
        (lambda: pull_bound(REPORT, {0: 1}), "largest of any arm"),
        (lambda: pull_bound(REPORT, 0.5, 95), "delta must be above 0 and below 1"),
        (lambda: budget_for_error(REPORT, 0.5, 0), "error must be above 0 and below 1"),
    ],
)
def test_bad_arguments_get_the_valid_range(call, message):
    with pytest.raises(cpe.InputError, match=message):
        call()
