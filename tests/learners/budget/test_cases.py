import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.learners import Design
from tests.custom_spaces import Family
from tests.learners.driving import families
from tests.learners.tables import gap, scores, solved, started, top


@settings(max_examples=20)
@given(families(), st.integers(0, 999), st.integers(30, 900))
def test_it_keeps_to_the_budget_and_its_bound_holds(sets, seed, budget):
    (family, size), rng = sets, np.random.default_rng(seed)
    lists = np.unique(rng.integers(3, size=size), return_inverse=True)[1]
    table, costs = scores(rng.normal(size=size), 100, seed), rng.uniform(0.5, 3, size)
    options = {"lists": lists, "budget": budget, "costs": costs}
    learner = solved(Design(), Family(size, family), table, seed, **options)
    assert learner.stats.counts @ costs <= budget
    assert (
        gap(learner, table) <= learner.gap_bound(learner.best(learner.stats), learner.stats) + 1e-9
    )


@pytest.mark.parametrize("k", [1, 3])
def test_the_budget_goes_to_the_close_arms(k):
    table = scores([*[3] * (k - 1), 1, 0.9, *np.linspace(-2, 0, 18)], 2000)
    learner = solved(Design(), top(k, len(table)), table, budget=4000, noise=None)
    assert gap(learner, table) < 0.01 and learner.stats.pulls > 3900
    assert learner.stats.counts[k - 1 : k + 1].min() > 1000


def test_a_budget_for_the_whole_table_gives_the_exact_answer():
    table = scores([0, 0.01, 0.02], 60)
    learner = solved(Design(), top(1, 3), table, budget=10**6)
    assert learner.gap_bound(learner.best(learner.stats), learner.stats) == 0


def test_given_cases_and_refunds_cost_nothing():
    table = scores([0, 0], 500)
    learner = solved(Design(), top(1, 2), table, budget=100, given=200)
    assert learner.stats.pulls == 500 and learner.ask() is None
    learner.refund(10)
    assert learner.ask().tolist() == [5, 5]


def test_a_budget_under_one_case_for_each_arm_is_refused():
    with pytest.raises(cpe.InputError, match="at least 3"):
        started(Design(), top(1, 3), np.zeros((3, 9)), budget=2).ask()


def test_noise_that_all_arms_share_does_not_mislead_when_they_are_out_of_step():
    rng = np.random.default_rng(0)
    table = np.arange(12)[:, None] + rng.normal(size=(12, 500)) + 1000 * rng.normal(size=500)
    for seed in range(5):
        learner = solved(Design(), top(3, 12), table, seed, budget=150, noise=None)
        assert len(set(learner.stats.counts)) > 2 and gap(learner, table) < 1e-9
        differences = np.diff(learner.estimates(learner.stats))
        assert np.abs(differences - 1).max() < 5
