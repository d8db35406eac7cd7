"""The default learner for fixed confidence: its guarantee first, then what it saves."""

import copy
from itertools import product

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import binom

import cpe
from cpe.learners.betting.ledger import Ledger
from tests import brute
from tests.custom_spaces import ArgmaxOnly, Family
from tests.learners.driving import families, measure, start
from tests.learners.figures import Bandit

SQUARE = cpe.make_space("assignment", pairs=list(product(range(3), repeat=2)))
MEANS = dict(zip(SQUARE.arms, [0.8, 0.5, 0.2, 0.6, 0.7, 0.1, 0.3, 0.2, 0.9], strict=True))
DIAGONAL = {(0, 0), (1, 1), (2, 2)}
NOISE = cpe.Gaussian(0.5)


def best_of(size):
    return cpe.make_space("top_k", arms=range(size), k=1)


def runs(space, source, seeds, **settings):
    return [cpe.explore(space, source, seed=seed, **settings) for seed in range(seeds)]


def mean_of(results, name="pulls"):
    return np.mean([getattr(result, name) for result in results])


class Stubborn(cpe.Verify):
    """Holds arm 0 from the start and for ever, under a threshold that is `discount` too low."""

    discount = 0.0

    def _choose_leader(self):
        self.rivals.follow(np.array([True, False]))
        self.proof.held_at, self.proof.usable, self.proof.regret = 1, self.problem.tolerance, 0.0

    def start(self, problem):
        super().start(problem)
        threshold = self.proof.threshold
        self.proof.threshold = lambda part: threshold(part) - self.discount


def certifies_wrongly(noise, draw, discount, rng):
    learner = start(Stubborn(growth=1), best_of(2), noise=noise, delta=0.2, tolerance=0.1)
    learner.discount = discount
    while (counts := learner.ask()) is not None and learner.stats.pulls < 4000:
        arms = np.repeat([0, 1], counts)
        learner.tell(cpe.Stats.of(2, arms, draw(rng, np.array([0.05, 0.1501])[arms])))
    return learner.certified, learner.delta_spent * 0.2


@pytest.mark.parametrize(
    ("noise", "draw"),
    [
        (NOISE, lambda rng, means: rng.normal(means, 0.5)),
        (cpe.Bounded(0, 1), lambda rng, means: 1.0 * (rng.random(len(means)) < means)),
    ],
    ids=["gaussian", "rare clicks"],
)
@pytest.mark.parametrize(("discount", "valid"), [(0.0, True), (1.5, False)], ids=["as is", "weak"])
def test_a_held_decision_just_outside_the_tolerance_is_rarely_certified(
    noise, draw, discount, valid
):
    rng = np.random.default_rng(0)
    wrong, levels = zip(
        *(certifies_wrongly(noise, draw, discount, rng) for _ in range(200)), strict=True
    )
    assert (sum(wrong) <= 200 * levels[0]) == valid
    assert sum(wrong) > 0


def test_the_levels_of_all_attempts_and_the_radii_sum_to_at_most_delta():
    learner = start(cpe.Verify(), best_of(2), noise=NOISE, tolerance=0.1)
    levels = [np.exp(-learner.proof.open_ledger(np.ones(2)).threshold) for _ in range(80)]
    assert levels[0] > 0.7 * 0.05
    assert sum(levels) + 0.03 * 0.05 <= 0.05 * (1 + 1e-12)
    assert np.exp(Ledger.open(np.ones(2), 0.1, 3.0).priors).sum() == pytest.approx(1)


def test_a_held_leader_that_falls_behind_is_let_go_at_a_new_level():
    learner = start(cpe.Verify(), best_of(2), noise=NOISE, tolerance=0.2)
    while not learner.proof.held_at:
        counts = learner.ask()
        learner.tell(cpe.Stats(counts, counts * np.array([0.0, -0.01]), np.zeros(2)))
    first, bandit = learner.delta_spent, Bandit([0.0, 3.0], 0.5)
    assert learner.rivals.leader[0]
    while (counts := learner.ask()) is not None:
        learner.tell(measure(bandit, counts))
    assert learner.best(learner.stats)[1] and first < learner.delta_spent < 1


@given(families(), st.integers(0, 10**6), st.sampled_from([0.02, 0.5]))
def test_every_gap_bound_on_the_way_holds_and_the_last_is_within_the_tolerance(
    listed, seed, tolerance
):
    family, size = listed
    means = np.random.default_rng(seed).integers(-4, 5, size) / 4
    learner = start(
        cpe.Verify(0.5), Family(size, family), noise=NOISE, delta=1e-4, tolerance=tolerance
    )
    rng, top = np.random.default_rng(seed), brute.best_value(family, means)
    while (counts := learner.ask()) is not None:
        sums = rng.normal(counts * means, 0.5 * np.sqrt(counts))
        learner.tell(cpe.Stats(counts, sums, np.zeros(size)))
        answer = learner.best(learner.stats)
        bound = learner.gap_bound(answer, learner.stats)
        assert top - brute.value(means, np.flatnonzero(answer)) <= bound
    assert bound <= tolerance


def test_the_gap_bound_of_a_run_cut_short_fails_at_most_at_the_rate_delta():
    means = dict(enumerate([0.15, 0, 0, 0, 0.05]))
    source = cpe.Simulator.gaussian(means, 0.5)
    results = runs(best_of(5), source, 100, noise=NOISE, delta=0.3, budget=200)
    gaps = [0.15 - means[min(result.best)] for result in results]
    failures = sum(gap > result.gap_bound for gap, result in zip(gaps, results, strict=True))
    assert np.count_nonzero(gaps) > 10 and mean_of(results, "gap_bound") < 0.5
    assert failures <= binom.ppf(0.5, 100, 0.3)


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("noise", [NOISE, cpe.Bounded(0, 1), cpe.Estimated()], ids=repr)
@pytest.mark.parametrize("space", [SQUARE, ArgmaxOnly(SQUARE)], ids=["shortcuts", "argmax only"])
def test_it_certifies_the_best_decision_in_a_few_dozen_rounds(space, noise, minimize):
    source = cpe.Simulator.bernoulli({arm: abs(minimize - mean) for arm, mean in MEANS.items()})
    result = cpe.explore(space, source, noise=noise, minimize=minimize, seed=0)
    assert (result.reached_tolerance, result.algorithm, result.best) == (True, "verify", DIAGONAL)
    assert result.gap_bound == 0 and not result.in_doubt and result.rounds < 48
    assert result.approximate == isinstance(noise, cpe.Estimated)


def test_it_stays_near_the_lower_bound():
    floor = cpe.lower_bound(SQUARE, MEANS, 0.5, 0.05).pulls
    results = runs(SQUARE, cpe.Simulator.gaussian(MEANS, 0.5), 20, noise=NOISE)
    assert floor < mean_of(results) < 4 * floor


@pytest.mark.parametrize("minimize", [False, True])
def test_a_range_far_wider_than_the_spread_costs_little(minimize):
    rates = np.array([4.0, 3.6, 0.5, 3.6, 4.0, 0.6, 0.5, 0.7, 4.0]) / 100
    source = cpe.Simulator.bernoulli(dict(zip(SQUARE.arms, abs(minimize - rates), strict=True)))
    floor = cpe.lower_bound(SQUARE, rates, np.sqrt(rates * (1 - rates)), 0.05).pulls
    assert mean_of(runs(SQUARE, source, 12, noise=cpe.Bounded(), minimize=minimize)) < 4.5 * floor


def test_a_shifted_range_does_not_favour_larger_decisions():
    space = cpe.make_space("enumerated", decisions=[["a"], ["b", "c"]])
    source = cpe.Replay({"a": [20, 22], "b": [10, 10.8], "c": [10, 10.8]})
    assert cpe.explore(space, source, noise=cpe.Bounded(10, 22), seed=0).best == {"a"}


def test_a_noisier_arm_gets_more_pulls():
    sigmas = {0: 2.0, 1: 0.2}
    source = cpe.Simulator.gaussian({0: 0.2, 1: 0.0}, sigmas)
    result = cpe.explore(best_of(2), source, noise=cpe.Gaussian(sigmas), seed=0)
    assert result.counts[0] / result.counts[1] == pytest.approx(10, rel=0.3)


def test_costs_move_the_pulls_to_the_cheap_arms_and_save_money():
    costs, source = {0: 100.0, 1: 1.0}, cpe.Simulator.gaussian({0: 0.05, 1: 0.0}, 0.5)
    priced, blind = (runs(best_of(2), source, 20, noise=NOISE, costs=c) for c in (costs, None))
    assert priced[0].counts[1] / priced[0].counts[0] == pytest.approx(10, rel=0.3)
    assert mean_of(priced, "spent") < 0.8 * np.mean([r.counts.array @ [100, 1] for r in blind])


def test_a_larger_growth_takes_fewer_rounds():
    source = cpe.Simulator.gaussian(MEANS, 0.5)
    slow, fast = (runs(SQUARE, source, 5, noise=NOISE, algorithm=cpe.Verify(g)) for g in (0.15, 1))
    assert mean_of(fast, "rounds") < mean_of(slow, "rounds") / 2


@pytest.mark.parametrize("growth", [0, -1, 11, "fast", float("nan")])
def test_a_bad_growth_gets_the_valid_range(growth):
    with pytest.raises(cpe.InputError, match="above 0 and at most 10"):
        cpe.Verify(growth)


def test_a_run_cut_short_names_the_arms_in_doubt_and_forecasts_the_rest():
    source = cpe.Simulator.gaussian(dict(enumerate([0.52, 0.5, -1, -2])), 0.5)
    ratios = []
    for result in runs(best_of(4), source, 15, noise=NOISE, delta=1e-6, budget=20_000):
        assert result.status == "budget_spent" and result.in_doubt == {0, 1}
        result.study.raise_budget(10**7)
        ratios.append(result.forecast / (result.study.run(source).pulls - result.pulls))
    assert 0.4 < np.median(ratios) < 2.5


def test_an_earlier_result_keeps_its_own_doubts():
    source = cpe.Simulator.gaussian(MEANS, 0.5)
    study = cpe.Study(SQUARE, noise=NOISE, seed=0)
    early = study.run(source, pulls=20)
    assert study.run(source).status == "certified"
    assert early.in_doubt == set(SQUARE.arms)


def test_a_tie_needs_a_tolerance():
    source = cpe.Simulator.gaussian(dict(enumerate([0.5, 0.5, 0.1])), 0.5)
    loose = cpe.explore(best_of(3), source, noise=NOISE, tolerance=0.05, seed=0)
    assert loose.status == "certified" and loose.best != {2}
    strict = cpe.explore(best_of(3), source, noise=NOISE, budget=10**6, delta=0.05, seed=0)
    assert strict.status == "budget_spent" and "tolerance" in str(strict)
    assert strict.counts[2] < 1000 and 0 < strict.gap_bound < 0.01


@pytest.mark.parametrize("noise", [cpe.Gaussian(0), cpe.Bounded(), cpe.Estimated()], ids=repr)
@pytest.mark.parametrize("values", [[0.2, 0.7, 0.4], [0.5, 0.5, 0.5], [0.0, 0.0, 0.0]])
def test_measurements_without_noise_end(noise, values):
    result = cpe.explore(best_of(3), values.__getitem__, noise=noise, tolerance=0.01)
    # With no scale to go by, values that never vary could hide any rare difference.
    assert result.status == ("in_question" if noise.approximate else "certified")
    assert values[min(result.best)] == max(values)


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_the_scale_of_the_values_does_not_matter(scale, shift):
    def solve(scale, shift):
        means = {arm: shift + scale * mean for arm, mean in MEANS.items()}
        source, noise = cpe.Simulator.gaussian(means, scale / 2), cpe.Gaussian(scale / 2)
        return runs(SQUARE, source, 4, noise=noise, delta=1e-17)

    results = solve(scale, shift)
    assert all(result.best == DIAGONAL and result.status == "certified" for result in results)
    assert mean_of(results) == pytest.approx(mean_of(solve(1, 0)), rel=0.3)


def test_misleading_history_steers_but_is_no_evidence():
    study = cpe.Study(best_of(2), noise=NOISE, seed=0)
    study.add_history({0: [0.4] * 20, 1: [0.0] * 20})
    result = study.run(cpe.Simulator.gaussian({0: 0.0, 1: 0.3}, 0.5))
    assert (result.status, result.best) == ("certified", {1})


@pytest.mark.parametrize("tolerance", [0.0, 0.3])
def test_a_restored_learner_asks_for_the_same_pulls(tolerance):
    settings = {"noise": NOISE, "tolerance": tolerance}
    learner, bandit = start(cpe.Verify(), SQUARE, **settings), Bandit(MEANS.values(), 0.5)
    counts = learner.ask()
    while counts is not None:
        twin = start(cpe.Verify(), SQUARE, **settings)
        twin.stats, twin.delta_spent = learner.stats, learner.delta_spent
        twin.restore(copy.deepcopy(learner.state()))
        batch = measure(bandit, counts)
        learner.tell(batch)
        twin.tell(batch)
        counts = learner.ask()
        assert np.array_equal(twin.ask(), counts)
    assert twin.certified


@pytest.mark.parametrize("sigmas", [[0.01, 0.01, 0.01, 5], [0.1, 0.1, 0.1, 5], [5, 0, 0, 0]])
def test_quiet_arms_do_not_ruin_the_bets_against_a_noisy_one(sigmas):
    means, sigmas = dict(enumerate([1, 0.7, 0.4, 0])), dict(enumerate(sigmas))
    results = runs(
        best_of(4), cpe.Simulator.gaussian(means, sigmas), 20, noise=cpe.Gaussian(sigmas)
    )
    assert mean_of(results) < 4 * cpe.lower_bound(best_of(4), means, sigmas, 0.05).pulls


def test_history_that_is_enough_ends_the_search():
    study = cpe.Study(best_of(2), noise=NOISE)
    study.add_history(dict(enumerate(np.random.default_rng(0).normal([[0.3], [0]], 0.5, (2, 999)))))
    result = study.run(lambda arm: 0.0)
    assert (result.status, result.best, result.pulls, result.gap_bound) == ("certified", {0}, 0, 0)


def test_a_tie_with_no_noise_needs_no_tolerance():
    result = cpe.explore(best_of(3), [1, 1, 0].__getitem__, noise=cpe.Gaussian(0))
    assert (result.status, result.pulls) == ("certified", 3) and result.best != {2}


@pytest.mark.parametrize("algorithm", ["verify", cpe.CLUCB(batch=0.5)])
def test_estimated_noise_does_not_take_a_silent_start_for_no_noise(algorithm):
    source = cpe.Simulator.bernoulli({0: 0.0, 1: 0.0, 2: 0.02})
    settings = {"noise": cpe.Estimated(), "tolerance": 0.005, "algorithm": algorithm}
    assert all(result.best == {2} for result in runs(best_of(3), source, 10, **settings))


@pytest.mark.parametrize("scale", [1e-200, 1e-95, 1e95])
def test_extreme_scales_end(scale):
    noise = cpe.Estimated() if scale < 1e-100 else cpe.Gaussian(scale)
    source = cpe.Simulator.gaussian({0: 0.0, 1: 3 * scale}, scale)
    assert cpe.explore(best_of(2), source, noise=noise, seed=0).best == {1}
