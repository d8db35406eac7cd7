"""What `Verify` does with history, costs, odd spaces and odd noise."""

import copy

import numpy as np
import pytest

import cpe
from cpe.learners import Verify
from cpe.learners.feedback import Probes, Readings
from tests.learners.probing import CONSTANT, FEEDBACKS, World, finish, listed, rounds, start

NOISE = cpe.Gaussian(0.5)
FLAGS = cpe.make_space("subsets", arms=range(4))
MEANS = np.array([0.6, -0.5, 0.4, -0.8])
PAIRS = cpe.make_space("assignment", pairs=list(np.ndindex(3, 3)))


def fresh(feedback, noise=NOISE, space=FLAGS, **settings):
    return start(Verify(1), space, feedback, noise, **settings)


@pytest.mark.parametrize("feedback", FEEDBACKS)
@pytest.mark.parametrize("noise", [NOISE, cpe.Estimated(), cpe.Bounded(-4, 4)], ids=repr)
def test_the_empty_decision_is_certified_if_it_is_best(feedback, noise):
    learner = fresh(feedback, noise)
    assert not finish(learner, World(-2 - MEANS, feedback, 0.2)).any()
    assert learner.certified and learner.forecast() == 0


def test_totals_report_a_decision_but_no_arm_of_an_assignment():
    means, learner = np.eye(3).ravel(), fresh("total", space=PAIRS)
    best, seen = finish(learner, World(means, "total")), learner.stats
    assert (best == means).all() and not learner.identified(seen).any()
    assert np.isinf(learner.intervals(seen)).all()
    low, high = learner.value_interval(best, seen)
    assert low < CONSTANT + 3 < high < low + 3
    assert learner.value(best, seen) == pytest.approx((low + high) / 2)


def test_totals_identify_flags_despite_a_huge_constant():
    learner, world = fresh("total"), World(MEANS, "total")
    while (probes := learner.ask()) is not None:
        read = world.read(probes)
        learner.tell(Readings.of_totals(read.decisions, read.rows, read.totals + 1e10))
    assert learner.identified(learner.stats).all() and not learner.concerns()
    assert learner.estimates(learner.stats) == pytest.approx(MEANS, abs=0.4)


@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_with_no_noise_a_few_pulls_are_enough_even_with_ties(feedback):
    means = np.array([0.1, 0.2, 0.3] * 3)
    learner, world = fresh(feedback, cpe.Gaussian(0), PAIRS), World(means, feedback, 0.0)
    finish(learner, world, 100)
    assert learner.certified and not learner.concerns()
    assert world.pulls == (10 if feedback == "total" else 3)


@pytest.mark.parametrize("noise", [cpe.Gaussian(0), cpe.Estimated()], ids=repr)
def test_a_run_on_exact_totals_sees_that_they_do_not_add_up(noise):
    learner = fresh("total", noise, cpe.make_space("subsets", arms=range(8)), tolerance=1.0)
    while (probes := learner.ask()) is not None:
        rows = np.repeat(np.arange(len(probes.counts)), probes.counts)
        totals = (probes.decisions[rows] @ np.arange(1, 9)) ** 1.2
        learner.tell(Readings.of_totals(probes.decisions, rows, totals))
    expected = {"not_additive", "constant"} if noise.approximate else {"not_additive"}
    assert set(learner.concerns()) == expected


def test_one_rare_event_is_no_concern():
    rows, learner = np.append(np.arange(16), np.zeros(40, int)), fresh("total", cpe.Bounded(0, 1))
    learner.absorb(Readings.of_totals(listed(FLAGS), rows, 1.0 * (rows == 5)))
    assert not learner.concerns()


@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_a_sorted_log_certifies_with_no_pull_where_a_search_s_log_is_too_little(feedback):
    sigma = 0.7 if feedback == "total" else 1.35
    noise = cpe.Gaussian(sigma, independent=True)

    def pulls(**settings):
        learner, world = fresh(feedback, noise, **settings), World(MEANS, feedback, sigma)
        learner.absorb(world.log(listed(FLAGS), 25))
        assert (finish(learner, world) == (MEANS > 0)).all()
        return world.pulls

    assert pulls() == 0 < pulls(delta_spent=0.5)


@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_a_log_that_never_sets_one_flag_still_saves_pulls(feedback):
    def pulls(repeats):
        learner, world = fresh(feedback), World([0.1, -0.1, 0.1, 3.0], feedback)
        learner.absorb(world.log(listed(FLAGS)[~listed(FLAGS)[:, 3]], repeats))
        assert finish(learner, world).tolist() == [True, False, True, True]
        return world.pulls

    assert 0 < 4 * pulls(1000) < pulls(0)


def test_unseen_history_shows_in_the_answer_but_does_not_steer():
    asked = []
    for sign in 1, -1:
        learner, world = fresh("total"), World(MEANS, "total")
        learner.tell(world.read(learner.ask()))
        learner.absorb(World(sign * 9 * MEANS, "total").log(listed(FLAGS)[:8], 1))
        asked.append((learner.ask().counts.tolist(), learner.proof.stakes.tolist()))
        asked.append(learner.best(learner.stats).tolist())
    assert asked[0] == asked[2] and asked[1] != asked[3]


@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_a_restored_learner_goes_on_alike_and_a_copy_stays_as_it_was(feedback):
    learner, world = fresh(feedback, tolerance=0.05), World(MEANS / 4, feedback)
    finish(learner, world, 60)
    learner.absorb(world.log(listed(FLAGS)[:3], 40))
    probes, twin, view = learner.ask(), fresh(feedback, tolerance=0.05), copy.copy(learner)
    twin.stats, twin.delta_spent = learner.stats, learner.delta_spent
    twin.restore(copy.deepcopy(learner.state()))

    def report(one):
        best = one.best(one.stats)
        return best.tolist(), one.gap_bound(best, one.stats), one.value(best, one.stats)

    before, batch = report(view), world.read(probes)
    for one in learner, twin:
        one.tell(batch)
        finish(one, World(MEANS / 4, feedback, seed=1))
    assert report(learner) == report(twin) != before == report(view)


def test_a_tighter_tolerance_goes_on_from_a_certificate():
    learner, world = fresh("total", tolerance=1.0), World(MEANS / 4, "total")
    finish(learner, world)
    loose = world.pulls
    assert learner.retarget(0.01)
    best = finish(learner, world)
    assert (best == (MEANS > 0)).all() and world.pulls > loose
    assert learner.gap_bound(best, learner.stats) <= 0.01


@pytest.mark.parametrize("feedback", FEEDBACKS)
def test_a_dear_arm_is_pulled_less(feedback):
    def share(costs):
        learner = fresh(feedback, costs=costs)
        asked = list(rounds(learner, World([0.1, -0.1, 0.1, -0.3], feedback)))
        return sum(each.counts @ each.decisions[:, 3] for each in asked[:5]) / sum(
            each.counts.sum() for each in asked[:5]
        )

    assert share([1, 1, 1, 200]) < 0.7 * share([1, 1, 1, 0.01])


def test_a_wide_range_costs_little_if_the_values_are_quiet():
    def pulls(noise):
        world = World([0.51, 0.5, 0.49], "decision", 0.01)
        finish(fresh("decision", noise, cpe.make_space("top_k", arms=range(3), k=2)), world)
        return world.pulls

    assert 5 * pulls(cpe.Bounded(0, 1)) < pulls(cpe.Gaussian(0.5))


def test_one_huge_mean_neither_hides_nor_slows_the_others():
    means = np.array([1.0, 0.3, 0.0, -1e15])
    space = cpe.make_space("top_k", arms=range(4), k=2)
    learner, world = fresh("decision", space=space), World(means, "decision")
    for _ in rounds(learner, world, 3000):
        assert learner.certified or learner.gap_bound(means > 0, learner.stats) > 0
    assert learner.certified and (learner.best(learner.stats) == (means > 0)).all()


def test_an_offset_that_rounds_the_noise_away_is_refused():
    with pytest.raises(cpe.InputError, match=r"got 1e\+15 for 3\. To forbid an arm"):
        fresh("decision", offsets=np.array([0, 0, 0, -1e15]))


def test_min_round_is_kept():
    learner = start(Verify(min_round=300), FLAGS, "total", NOISE)
    asked = list(rounds(learner, World(MEANS / 4, "total")))
    assert min(each.counts.sum() for each in asked[1:]) >= 300


@pytest.mark.parametrize(("feedback", "most"), [("total", 500), ("decision", 20_000)])
def test_too_many_arms_are_refused(feedback, most):
    with pytest.raises(cpe.TooLargeError, match=f"at most {most:,} arms.*has {most + 1:,}"):
        fresh(feedback, space=cpe.make_space("subsets", arms=range(most + 1)))


@pytest.mark.parametrize("feedback", FEEDBACKS)
@pytest.mark.parametrize("budget", [None, 20])
def test_costs_of_any_ratio_end(feedback, budget):
    learner = cpe.Design() if budget else Verify(1)
    start(learner, FLAGS, feedback, NOISE, costs=[1e-8, 1, 1e-8, 1], budget=budget)
    world = World(3 * MEANS, feedback)
    assert (finish(learner, world) == (MEANS > 0)).all() and world.pulls < 3 * 10**6


def concerns(noise, sigma, interaction=0.0):
    rows, learner = listed(FLAGS), fresh("total", noise)
    log = World(MEANS, "total", sigma).read(Probes(rows, np.full(len(rows), 30)))
    extra = interaction * rows[log.rows, :2].all(axis=1)
    learner.absorb(Readings.of_totals(rows, log.rows, log.totals + extra))
    return set(learner.concerns())


@pytest.mark.parametrize(
    ("noise", "sigma", "interaction", "expected"),
    [
        (NOISE, 0.5, 0.0, set()),
        (cpe.Gaussian(0), 0.0, 0.0, set()),
        (NOISE, 0.5, 1.0, {"not_additive"}),
        (cpe.Estimated(), 0.5, 1.0, {"not_additive"}),
        (cpe.Bounded(0, 100), 0.5, 1.0, {"not_additive"}),
        (NOISE, 1.5, 0.0, {"spread"}),
        (NOISE, 0.0, 0.0, {"constant"}),
        (NOISE, 0.0, 0.1, {"constant", "not_additive"}),
    ],
)
def test_concerns_name_what_the_totals_contradict(noise, sigma, interaction, expected):
    assert concerns(noise, sigma, interaction) == expected


@pytest.mark.parametrize(("shared", "expected"), [(None, set()), ([1] * 4, {"shared_noise"})])
def test_a_false_promise_of_independence_is_a_concern(shared, expected):
    learner = fresh("decision", cpe.Gaussian(0.5, independent=True))
    learner.absorb(World(MEANS, "decision", shared=shared).log(listed(FLAGS), 30))
    assert set(learner.concerns()) == expected
