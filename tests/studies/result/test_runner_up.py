"""The runner-up is the best other decision, by brute force."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.spaces.oracle import Oracle
from cpe.studies.result import runner_up
from cpe.studies.result.runner_up import nearest_other
from tests.custom_spaces import ArgmaxOnly, Family


def check(space, weights, at):
    rows = np.array(list(Oracle(space).decisions()))
    rows = rows[np.argsort(-(rows @ weights), kind="stable")]
    at %= len(rows)
    rival, exact = nearest_other(Oracle(space), weights, rows[at])
    others = np.delete(rows, at, axis=0)
    if not len(others):
        assert rival is None
        return
    assert exact and (others == rival).all(axis=1).any()
    assert rival @ weights == pytest.approx((others @ weights).max())


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.sets(st.frozensets(st.integers(0, 6)), min_size=1, max_size=20),
    st.lists(st.integers(-9, 9), min_size=7, max_size=7),
    st.sampled_from([0, 0, 0, 1, 5]),
)
def test_any_family_with_ties_and_nested_decisions(sets, weights, at):
    check(Family(7, sorted(sets, key=sorted)), np.array(weights, float), at)


@pytest.mark.parametrize("seed", range(3))
def test_spaces_with_shortcuts(seed):
    problems = cpe.problems
    for problem in (
        problems.random_top_k(7, 3, seed=seed),
        problems.random_assignment(4, seed=seed),
        problems.random_matching(6, 9, seed=seed),
        problems.random_path(7, 12, seed=seed),
        problems.random_subsets(6, seed=seed),
    ):
        weights = problem.space.arms.vector(problem.means, "means")
        check(problem.space, -weights if problem.minimize else weights, 0)


def test_a_large_space_with_only_argmax_takes_few_solves():
    problem = cpe.problems.random_top_k(2000, 500)
    oracle, weights = Oracle(ArgmaxOnly(problem.space)), np.array(list(problem.means.values()))
    best, ranked = oracle.argmax(weights), np.sort(weights)
    rival, exact = nearest_other(oracle, weights, best)
    assert (best @ weights - rival @ weights) == pytest.approx(ranked[-500] - ranked[-501])
    assert exact and oracle.calls < 100


def test_a_search_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(runner_up, "SEARCH_SECONDS", 0)
    space = ArgmaxOnly(cpe.make_space("top_k", arms=["a", "b", "c", "d"], k=2))
    result = cpe.assess(space, {"a": [4], "b": [3], "c": [2], "d": [1]})
    assert not result.runner_up.exact and result.runner_up.decision != result.best
    assert "a short search" in str(result)


def test_it_is_in_the_objectives_units_and_avoids_dropped_arms():
    means = {"a": 1.0, "b": 2.0, "c": 3.0, "d": 5.0}
    space = cpe.make_space("top_k", arms=list(means), k=2)
    objective = {"weights": [1, 1, 2, 1], "offsets": [0, 0, -3.5, 10], "minimize": True}
    study = cpe.Study(space, noise=cpe.Gaussian(0), **objective)
    rival = study.run(means.get).runner_up
    assert (rival.decision, rival.removed, rival.added) == ({"a", "c"}, {"b"}, {"c"})
    assert (rival.gap, rival.value) == (0.5, 3.5)
    study.drop(["c"])
    assert "Runner-up: d in place of b; behind by an estimated 13." in str(study.run(means.get))
