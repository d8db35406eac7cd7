"""Each learner makes the same pulls as a naive copy of its figure, and gives the same answer."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from tests.learners import figures
from tests.learners.driving import FAMILIES, families, solve, tidy, twins

CONFIDENCE = {
    "literal": (partial(cpe.GabillonConfidence, literal=True), figures.figure_2),
    "oracle": (cpe.GabillonConfidence, partial(figures.figure_2, pair=figures.local_pair)),
    "clucb": (cpe.CLUCB, figures.clucb),
}
SEEDS = st.integers(0, 10**6)


def same_certificate(learner, figure, family, size, seed, sigma, tolerance):
    ours, theirs = twins(size, seed, sigma)
    answer = solve(learner(batch=0), family, ours, tolerance=tolerance)
    assert answer == figure(family, theirs, 0.05, tolerance)
    assert ours.log == theirs.log
    return len(ours.log)


@pytest.mark.parametrize("name", CONFIDENCE)
@pytest.mark.parametrize("sets", FAMILIES.values(), ids=FAMILIES)
def test_fixed_confidence_without_a_tolerance(name, sets):
    family, size = tidy(sets)
    values = sorted(figures.total(twins(size, 3, 0)[0].truth, decision) for decision in family)
    sigma = (values[-1] - values[-2]) / 2
    assert same_certificate(*CONFIDENCE[name], family, size, 3, sigma, 0) > 2 * size


@pytest.mark.parametrize("name", CONFIDENCE)
@settings(max_examples=20)
@given(families(), SEEDS)
def test_fixed_confidence_with_a_tolerance_and_a_sigma_per_arm(name, drawn, seed):
    family, size = drawn
    sigma = np.random.default_rng(seed + 1).uniform(0.1, 0.4, size)
    same_certificate(*CONFIDENCE[name], family, size, seed, sigma, 1.0)


@settings(max_examples=20)
@given(families(most=2), SEEDS)
def test_the_race(drawn, seed):
    same_certificate(cpe.PairRace, figures.race, *drawn, seed, 0.3, 1.0)


@given(families(most=12), SEEDS, st.integers(1, 400))
def test_figures_1_and_5(drawn, seed, spare):
    family, size = drawn
    for accept_reject in (False, True):
        ours, theirs = twins(size, seed, 2.0)
        learner = cpe.GabillonBudget(accept_reject)
        answer = solve(learner, family, ours, budget=size + spare)
        empirical_best, accepted = figures.figure_1(family, theirs, size + spare)
        assert ours.log == theirs.log
        assert answer == (accepted if accept_reject and accepted in family else empirical_best)
        assert bool(learner.notes()) == (accept_reject and accepted not in family)


@given(families(most=12), SEEDS, st.integers(1, 400))
def test_csar(drawn, seed, spare):
    family, size = drawn
    ours, theirs = twins(size, seed, 2.0)
    answer = solve(cpe.CSAR(), family, ours, budget=size + spare)
    assert answer == figures.csar(family, theirs, size + spare)
    assert ours.log == theirs.log


def test_the_walk_moves_as_the_naive_one_does_when_counts_are_uneven():
    """A run from scratch keeps the radii so even that the walk seldom leaves the leader."""
    moves = 0
    for seed in range(150):
        family, size = tidy(list(FAMILIES.values())[seed % len(FAMILIES)])
        sigma = 10 ** np.random.default_rng(seed + 1).uniform(-3, 0, size)
        starts = []

        def pair(*arguments, starts=starts):
            chosen = figures.local_pair(*arguments)
            starts.append(chosen[0] != arguments[-1])
            return chosen

        figure = partial(figures.figure_2, pair=pair)
        same_certificate(cpe.GabillonConfidence, figure, family, size, seed, sigma, 2.0)
        moves += sum(starts)
    assert moves >= 5
