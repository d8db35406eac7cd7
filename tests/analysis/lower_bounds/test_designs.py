import json

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st

import cpe
from tests import brute
from tests.analysis.cases import INSTANCES, assignment, floats, problems
from tests.custom_spaces import ArgmaxOnly, Family

REFERENCE = {
    "decision": [596, 337, 3327, 271, 1906, 189, 212, 1367],
    "total": [1278, 719, 1811, 161, 391, 97, 21.2, 1367],
}


def greatest_need(bound, space, means, sigma, feedback):
    """Return by what factor the reported pulls fall short of separating every rival."""
    rows = np.array(list(space.decisions()), float)
    differences = rows[(rows @ means).argmax()] - rows
    differences = differences[differences.any(axis=1)]
    used = np.array([space.arms.mask(decision) for decision in bound.decisions], float)
    counts = np.array(list(bound.decisions.values())) * bound.characteristic_time / bound.pulls
    centred = used - counts @ used / counts.sum()
    information = (centred.T * counts) @ centred if feedback == "total" else np.diag(counts @ used)
    solved = np.linalg.solve(information + 1e-9 * np.eye(len(means)), differences.T).T
    return (2 * sigma**2 * (solved * differences).sum(axis=1) / (differences @ means) ** 2).max()


@pytest.mark.parametrize("feedback", REFERENCE)
@pytest.mark.parametrize("at", [0, 1, 2, 4, 6, 7])
def test_reference_values(at, feedback, request):
    instance = INSTANCES[at]
    space = cpe.make_space(instance["space"], **instance["args"])
    bound = cpe.lower_bound(space, instance["means"], 0.5, 0.05, time_limit=None, feedback=feedback)
    assert bound.pulls == pytest.approx(REFERENCE[feedback][at], rel=0.01)
    assert bound.tight
    assert sum(bound.decisions.values()) == pytest.approx(bound.pulls)
    request.getfixturevalue("unlisted")
    blind = cpe.lower_bound(space, instance["means"], 0.5, 0.05, time_limit=None, feedback=feedback)
    assert 0.94 <= blind.pulls / bound.pulls <= 1.005


@settings(max_examples=25)
@given(problems(), st.sampled_from(list(REFERENCE)))
def test_the_floor_is_just_below_what_its_own_design_needs(problem, feedback):
    size, family, means = problem
    assume(len(family) > 1 and len(brute.best(family, means)) == 1)
    space, means = Family(size, family), floats(means)
    listed = cpe.lower_bound(space, means, 2, 0.1, time_limit=None, feedback=feedback)
    need = greatest_need(listed, space, means, 2, feedback)
    assert 1 - 1e-5 <= need <= 1.01
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cpe.analysis.complexities.facts.CELLS", 0)
        unlisted = cpe.lower_bound(space, means, 2, 0.1, time_limit=None, feedback=feedback)
    assert (0.99 if unlisted.tight else 0.5) <= unlisted.pulls / listed.pulls <= need + 1e-5
    assert unlisted.tight or feedback == "total"


def test_totals_of_flags_that_cannot_be_listed(unlisted):
    """With half of the flags on at random, each flag's effect has a variance of 4σ²/n."""
    space = ArgmaxOnly(cpe.make_space("subsets", arms=range(30)))
    bound = cpe.lower_bound(space, np.ones(30), 1, 0.05, time_limit=None, feedback="total")
    assert 0.99 * 8 < bound.characteristic_time <= 8 + 1e-9


@pytest.mark.parametrize("feedback", REFERENCE)
def test_a_floor_cut_short_is_still_a_floor(feedback, ticking, unlisted):
    space, means = assignment(4, 4), np.random.default_rng(0).uniform(size=16)
    limits = (0, 100, 300, 1000, None)
    *cut, full = (
        cpe.lower_bound(space, means, 1, 0.05, False, t, feedback=feedback) for t in limits
    )
    assert not cut[0].converged
    assert cut[-1].pulls > 0
    assert all(bound.pulls <= 1.01 * full.pulls for bound in cut)


@pytest.mark.parametrize("feedback", REFERENCE)
def test_degenerate_problems(feedback):
    def floor(sets, means, sigma=1):
        return cpe.lower_bound(Family(2, sets), means, sigma, 0.05, feedback=feedback)

    assert floor([{0}, {1}], [1, 1]).pulls == np.inf
    assert floor([{0}], [1, 1]).pulls == floor([{0}, {1}], [1, 0], sigma=0).pulls == 0
    against_nothing = floor([(), {0}], [-1, 5])
    expected = 8 if feedback == "total" else 2
    assert against_nothing.characteristic_time == pytest.approx(expected, rel=0.01)
    assert [0] in [decision for decision, _ in json.loads(against_nothing.to_json())["decisions"]]


def test_totals_of_too_many_arms_are_refused():
    space = cpe.make_space("top_k", arms=range(2001), k=1)
    with pytest.raises(cpe.TooLargeError, match="2,000 arms"):
        cpe.lower_bound(space, range(2001), 1, 0.05, feedback="total")


@pytest.mark.parametrize("feedback", REFERENCE)
def test_a_heuristic_solver_never_raises_the_floor(feedback):
    class Hasty(ArgmaxOnly):
        def good_decision(self, weights, include, exclude):
            return self.inner.argmax_forced(weights + 0.1 * weights[::-1], include, exclude)

    space, means = assignment(3, 3), np.random.default_rng(0).uniform(size=9)
    exact = cpe.lower_bound(space, means, 1, 0.05, feedback=feedback)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cpe.analysis.complexities.facts.CELLS", 0)
        hasty = cpe.lower_bound(Hasty(space), means, 1, 0.05, feedback=feedback)
    assert 0.5 * exact.pulls < hasty.pulls <= 1.005 * exact.pulls
    assert not hasty.tight
