import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.analysis.complexities.ratios import nearest_steepest_rival, steepest_rival
from tests import brute
from tests.analysis.cases import BUILT_IN, assignment, decimal_means, floats, problems
from tests.custom_spaces import ArgmaxOnly, AtMostTwo, Family


@given(problems(), st.data())
def test_steepest_rival_under_forcing(problem, data):
    size, family, means = problem
    include, exclude = (data.draw(st.sets(st.integers(0, size - 1), max_size=1)) for _ in "io")
    space = Family(size, family)
    forcing = [space.arms.mask(arms) if include | exclude else None for arms in (include, exclude)]
    allowed = brute.forced(family, include, exclude)
    for decision in family:
        rival = steepest_rival(
            cpe.Oracle(space), floats(means), space.arms.mask(decision), *forcing
        )
        expected = brute.steepest(allowed, means, decision)
        assert (rival is None) == (expected is None)
        if rival is not None:
            assert rival.simplicity == pytest.approx(float(expected), rel=1e-9, abs=0)
            assert brute.pair_simplicity(means, space.arms.labels(rival.mask), decision) == expected


@given(problems())
def test_pair_quantities(problem):
    size, family, means = problem
    space = Family(size, family)
    for u, v in permutations(family[:4], 2):
        simplicity = pytest.approx(float(brute.pair_simplicity(means, u, v)), rel=1e-9, abs=0)
        assert cpe.pair_simplicity(space, means, u, v) == simplicity
        assert cpe.pair_simplicity(space, means, v, u, minimize=True) == simplicity
        complexity = pytest.approx(float(brute.pair_complexity(means, u, v)))
        assert cpe.pair_complexity(space, means, u, v) == complexity


def check_complements(space, family, exact, means, minimize=False):
    for decision in family:
        if allowed := brute.complements(family, exact, decision):
            found = cpe.complement(space, means, decision, minimize=minimize)
            assert found in allowed
            assert cpe.independent(space, decision, found), "Lemma 2"
        else:
            with pytest.raises(cpe.InputError, match="is a best decision"):
                cpe.complement(space, means, decision, minimize=minimize)


@given(problems(), st.sampled_from([1, -1, 1e-12, -1e12]))
def test_complements_of_random_families_and_lemma_2(problem, scale):
    size, family, means = problem
    check_complements(Family(size, family), family, means, scale * floats(means), scale < 0)


@pytest.mark.parametrize("name", BUILT_IN)
def test_complements_of_built_in_spaces_and_lemma_2(name):
    space = BUILT_IN[name]()
    check_complements(space, list(space), *decimal_means(space, 0))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_nearest_of_many_tied_complements(offset):
    worst = {(row, (row + 1 - 2 * (row % 2))) for row in range(20)}
    means = offset + 0.1 * np.eye(20).ravel()
    assert len(cpe.complement(assignment(20, 20), means, worst) ^ worst) == 4


def test_a_nearer_rival_that_almost_ties_is_no_complement():
    family = [set(), {0}, {1, 2}, {1, 2, 3, 4}]
    assert cpe.complement(Family(5, family), [1 - 1e-10, 1, 1, 1, 1], set()) == {1, 2}


@given(problems())
def test_lemma_3(problem):
    size, family, means = problem
    space, best = Family(size, family), brute.best(family, means)
    per_arm = cpe.complexity(space, means).per_arm
    complements = {u: cpe.complement(space, means, u) for u in family if u not in best}
    hardness = {u: cpe.pair_complexity(space, means, u, v) for u, v in complements.items()}
    for arm in brute.varying(family) - brute.varying(best):
        flipping = [u for u in family if arm in u ^ best[0]]
        restored = [u for u in flipping if arm in u ^ complements[u]]
        assert per_arm[arm] == pytest.approx(max(hardness[u] for u in flipping))
        assert per_arm[arm] == pytest.approx(max(hardness[u] for u in restored))


@given(problems())
def test_propositions_2_and_3(problem):
    size, family, means = problem
    space = Family(size, family)
    for u, v, w in permutations(family[:6], 3):
        if not brute.value(means, u) < brute.value(means, v) < brute.value(means, w):
            continue
        pairs = [(u, v), (v, w), (u, w)]
        first, second, direct = (cpe.ExchangeSet(b - a, a - b).width for a, b in pairs)
        *steps, whole = (cpe.pair_complexity(space, means, a, b) for a, b in pairs)
        assert direct <= first + second
        assert whole <= max(steps) * (1 + 1e-9)
        if not (u ^ v) & (v ^ w):
            assert direct == first + second
            assert whole >= min(steps) * (1 - 1e-9)
            assert math.isclose(*steps) or min(steps) < whole < max(steps)


@given(problems())
def test_proposition_4(problem):
    size, family, means = problem
    space, best = Family(size, family), brute.best(family, means)
    for u in family:
        if u not in best and (v := cpe.complement(space, means, u)) not in best:
            later = cpe.pair_complexity(space, means, v, cpe.complement(space, means, v))
            assert cpe.pair_complexity(space, means, u, v) <= later * (1 + 1e-9)


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ([0, 1, 2], r"\{0, 1, 2\} is not a decision of this space; the nearest one drops"),
        ([7], "7 is not an arm"),
        ("01", "a collection of arms"),
    ],
)
def test_a_set_that_is_no_decision_is_named(decision, message):
    space, means = AtMostTwo(range(4)), [1, 2, 3, 4]
    for call in (
        lambda: cpe.complement(space, means, decision),
        lambda: cpe.pair_simplicity(space, means, [0], decision),
        lambda: cpe.independent(space, decision, [0]),
    ):
        with pytest.raises(cpe.InputError, match=message):
            call()


def test_a_complement_forces_only_its_own_arms_where_no_decision_holds_more():
    oracle = cpe.Oracle(ArgmaxOnly(assignment(20, 20)))
    worst = oracle.arms.mask((row, row ^ 1) for row in range(20))
    rival = nearest_steepest_rival(oracle, np.eye(20).ravel(), worst)
    assert (rival.mask != worst).sum() == 4
    assert oracle.calls < 40
