"""What the papers' learners promise, besides following their figures."""

import copy
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st

import cpe
from cpe.learners.base import least_favourable
from tests.custom_spaces import Family
from tests.learners import figures
from tests.learners.driving import FAMILIES, families, finish, measure, solve, start, tidy, twins
from tests.learners.figures import Bandit

LITERAL = cpe.GabillonConfidence(literal=True)
CONFIDENCE = {
    "figure 2": cpe.GabillonConfidence(),
    "literal": LITERAL,
    "clucb": cpe.CLUCB(),
    "uniform": cpe.Uniform(),
}
BUDGET = {
    "figure 1": cpe.GabillonBudget(),
    "figure 5": cpe.GabillonBudget(accept_reject=True),
    "csar": cpe.CSAR(),
    "uniform": cpe.Uniform(),
}
THREE = Family(3, FAMILIES["best of 3"])
SEEDS = st.integers(0, 10**6)


def each(learners):
    return pytest.mark.parametrize("learner", learners.values(), ids=learners)


def exact_stats(means, count):
    counts = np.full(len(means), count, np.int64)
    return cpe.Stats(counts, counts * np.array(means, float), np.zeros(len(means)))


@pytest.mark.parametrize("literal", [False, True])
@given(families(most=12), SEEDS)
def test_lemmas_8_and_10_the_pulled_arm_has_a_radius_of_a_sixteenth_of_its_g(literal, drawn, seed):
    family, size = drawn
    learner = start(cpe.GabillonConfidence(literal), Family(size, family))
    argmax, rng = learner.problem.oracle.argmax, np.random.default_rng(seed)
    truth = rng.uniform(-1, 1, size)
    simplicities = figures.simplicities(family, truth)
    for _ in range(30):
        radii = 10 ** rng.uniform(-3, 0.5, size)
        means = truth + radii * rng.choice([-1, 0, 1], size)
        leader = argmax(means)
        rival = argmax(least_favourable(leader, means, radii))
        if (rival != leader).any():
            arm = learner.choose(leader, rival, means, radii).argmax()
            assert 16 * radii[arm] >= simplicities[arm]


def test_lemma_1_bounds_each_arms_pulls_in_the_race():
    bandit = Bandit([0, 0.25, 1, 1], 0.5)
    assert solve(cpe.PairRace(batch=0), [{0, 1}, {2, 3}], bandit) == {2, 3}
    complexity = (4 / 1.75) ** 2
    assert max(bandit.counts) <= 2 * complexity * math.log(16 * len(bandit.log) ** 2 / 0.05) + 1


@each(CONFIDENCE)
@given(families(), SEEDS)
def test_a_certificate_and_the_gap_bound_rest_on_the_same_intervals(learner, drawn, seed):
    family, size = drawn
    bandit, _ = twins(size, seed, 0.2)
    start(learner, Family(size, family), noise=cpe.Gaussian(0.2), tolerance=1.0)
    while (counts := learner.ask()) is not None:
        if learner.stats.pulls:
            assert learner.gap_bound(learner.best(learner.stats), learner.stats) > 1.0
        learner.tell(measure(bandit, counts))
    answer, radii = finish(learner, bandit), learner.radii(learner.stats)
    worst = [mean + radii[arm] * (-1) ** (arm in answer) for arm, mean in enumerate(bandit.means())]
    gap = figures.total(worst, figures.best(family, worst)) - figures.total(worst, answer)
    assert learner.certified
    assert gap <= 1.0
    assert learner.gap_bound(learner.best(learner.stats), learner.stats) == pytest.approx(gap)


@each(CONFIDENCE)
def test_tied_means_are_certified_only_with_a_tolerance(learner):
    start(learner, THREE, noise=cpe.Gaussian(0.1), tolerance=0.2)
    assert finish(learner, Bandit([0.5, 0.5, 0.1], 0.1)) in ({0}, {1})
    start(learner, THREE, noise=cpe.Gaussian(0.1))
    assert finish(learner, Bandit([0.5, 0.5, 0.1], 0.1), rounds=500) is None
    assert not learner.certified


@each(CONFIDENCE)
def test_noiseless_ties_end_only_if_the_noise_is_known_to_be_none(learner):
    start(learner, Family(3, [{0, 1}, {2}]), noise=cpe.Estimated())
    assert finish(learner, Bandit([0.1, 0.2, 0.3], 0), rounds=20) is None
    bandit = Bandit([0.1, 0.2, 0.3], 0)
    start(learner, Family(3, [{0, 1}, {2}]), noise=cpe.Gaussian(0))
    assert finish(learner, bandit, rounds=6) is not None
    assert bandit.counts == [1] * 3


@each(CONFIDENCE)
def test_a_noiseless_tie_does_not_hide_a_noisy_choice(learner):
    family = [{first, second} for first in (0, 1) for second in (2, 3)]
    bandit = Bandit([0.5, 0.5, 0, 1], [0, 0, 1, 1])
    assert 3 in solve(learner, family, bandit)
    assert bandit.counts[2] > 20
    assert bandit.counts[0] == 1 or isinstance(learner, cpe.Uniform)


@each(CONFIDENCE)
def test_radii_stay_finite_at_a_tiny_delta_and_a_huge_count(learner):
    start(learner, THREE, noise=cpe.Gaussian(1), delta=1e-17)
    learner.absorb(exact_stats([0.5, 0.5, 0.1], 10**12))
    odds = 12 * (3 * 10**12) ** learner.time_power * 10**17
    assert learner.radii(learner.stats) == pytest.approx(math.sqrt(2 * math.log(odds) / 10**12))
    assert learner.ask().max() == 10**10


@each(CONFIDENCE)
def test_history_counts_and_later_values_leave_a_certified_answer_alone(learner):
    start(learner, THREE, noise=cpe.Gaussian(1))
    learner.absorb(exact_stats([0, 1, 0], 1000))
    assert finish(learner, None) == {1}
    learner.absorb(exact_stats([9, 0, 0], 1000))
    assert finish(learner, None) == {1}


def test_an_arm_with_no_value_blocks_the_certificate():
    learner = start(cpe.CLUCB(), THREE, noise=cpe.Gaussian(0))
    learner.absorb(cpe.Stats.of(3, np.array([0, 1]), np.array([5.0, 1.0])))
    assert learner.ask().tolist() == [0, 0, 1]
    assert learner.gap_bound(np.array([True, False, False]), learner.stats) == np.inf


def test_only_the_unspent_part_of_delta_is_used():
    seen, noise = exact_stats([0, 1, 0], 10), cpe.Gaussian(1)
    late = start(cpe.CLUCB(), THREE, noise=noise, delta=0.1, delta_spent=0.9)
    fresh = start(cpe.CLUCB(), THREE, noise=noise, delta=0.01)
    assert late.radii(seen) == pytest.approx(fresh.radii(seen))
    with pytest.raises(cpe.InputError, match="used up all of delta"):
        start(cpe.CLUCB(), THREE, noise=noise, delta_spent=1.0)


@each(BUDGET)
@given(families(), SEEDS, st.floats(0.001, 300), st.booleans())
def test_the_budget_is_never_exceeded(learner, drawn, seed, spare, priced):
    family, size = drawn
    costs = 10 ** np.random.default_rng(seed).uniform(-1, 1, size) if priced else np.ones(size)
    bandit, budget = twins(size, seed, 1.0)[0], costs.sum() + spare
    assert solve(learner, family, bandit, budget=budget, costs=costs) in family
    assert min(bandit.counts) >= 1
    assert costs @ bandit.counts <= budget


@each(BUDGET)
def test_the_budget_is_all_but_spent_when_the_dearest_arms_are_the_hardest(learner):
    bandit, costs = Bandit([0, 0.9, 1], 0), np.array([1, 7.5, 7.5])
    assert solve(learner, FAMILIES["best of 3"], bandit, budget=1000, costs=costs) == {2}
    assert 1000 - costs.sum() <= costs @ bandit.counts <= 1000


@each(BUDGET)
def test_a_budget_out_of_range_is_refused_with_the_range(learner):
    least = 3 if isinstance(learner, cpe.Uniform) else 4
    for budget in (least - 1, 1e30):
        with pytest.raises(cpe.InputError, match=rf"at least {least} and at most 1e\+12"):
            start(learner, THREE, budget=budget)
    assert finish(start(learner, THREE, budget=least), Bandit([0, 1, 0], 0)) == {1}


def test_a_budget_of_one_sweep_is_recognised_despite_rounding():
    settings = {"budget": 0.3, "costs": [0.1, 0.2]}
    assert start(cpe.Uniform(), Family(2, [{0}, {1}]), **settings).ask().tolist() == [1, 1]
    with pytest.raises(cpe.InputError, match=r"more than 0\.3 and"):
        start(cpe.CSAR(), Family(2, [{0}, {1}]), **settings)


@each(BUDGET)
def test_exact_ties_and_all_zero_means_give_a_decision(learner):
    family, size = tidy(FAMILIES["assignment 3x3"])
    assert solve(learner, family, Bandit([0] * size, 0), budget=100) in family


@each(BUDGET)
def test_history_sharpens_the_means_and_costs_no_budget(learner):
    bandit = Bandit([0, 0, 0.1], 5)
    start(learner, THREE, budget=30).absorb(exact_stats(bandit.truth, 10**6))
    assert finish(learner, bandit) == {2}
    assert 27 <= len(bandit.log) <= 30


@pytest.mark.parametrize(
    ("learner", "budget"),
    [(each, None) for each in CONFIDENCE.values()] + [(each, 200) for each in BUDGET.values()],
)
def test_a_learner_restored_at_every_round_goes_on_unchanged(learner, budget):
    family, size = tidy(FAMILIES["top 2 of 4"])
    settings = {"budget": budget, "noise": cpe.Gaussian(0.2), "tolerance": 0.5}
    steady, restored = twins(size, 1, 0.2)
    answer = finish(start(copy.copy(learner), Family(size, family), **settings), steady)
    learner, counts = start(learner, Family(size, family), **settings), ()
    while counts is not None:
        counts, earlier = learner.ask(), learner
        learner = start(type(earlier)(**earlier.options()), Family(size, family), **settings)
        learner.stats, learner.certified = earlier.stats, earlier.certified
        learner.restore(earlier.state())
        if counts is not None:
            assert (learner.ask() == counts).all()
            learner.tell(measure(restored, counts))
    assert finish(learner, restored) == answer
    assert restored.log == steady.log


def test_figure_1_says_when_its_time_limit_cut_it_short():
    family, size = tidy(FAMILIES["assignment 3x3"])
    hurried, patient = cpe.GabillonBudget(time_limit=0), cpe.GabillonBudget(time_limit=None)
    for learner in (hurried, patient):
        assert solve(learner, family, twins(size, 0, 0.5)[0], budget=200) in family
    assert "time limit of 0 s" in hurried.notes()[0]
    assert patient.notes() == []


def test_figure_5_says_when_the_accepted_arms_are_no_decision():
    learner = start(cpe.GabillonBudget(accept_reject=True), Family(2, [{0}, {1}]), budget=50)
    for means in ([1, 0], [0, 9]):
        counts = learner.ask()
        learner.tell(cpe.Stats(counts, counts * np.array(means, float), np.zeros(2)))
    assert finish(learner, None) == {1}
    assert "not a decision" in learner.notes()[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cpe.CLUCB(batch=-0.1), "from 0 .* to 1; got -0.1"),
        (lambda: cpe.GabillonConfidence(batch="1%"), "got '1%'"),
        (lambda: cpe.GabillonBudget(time_limit=-1), "time_limit"),
        (lambda: start(cpe.PairRace(), THREE), "two decisions"),
        (lambda: start(cpe.CLUCB(), THREE).ask(), "needs noise="),
    ],
)
def test_bad_options_are_refused(make, message):
    with pytest.raises(cpe.InputError, match=message):
        make()


def test_the_literal_figure_refuses_a_space_that_is_too_large():
    with pytest.raises(cpe.TooLargeError, match="literal=False"):
        start(LITERAL, cpe.make_space("top_k", arms=range(40), k=20))
