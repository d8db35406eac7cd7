import copy
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.learners import CaseValues, Verify
from cpe.learners.betting.ledger import log_total
from tests.custom_spaces import ArgmaxOnly, Family
from tests.learners.driving import families
from tests.learners.tables import (
    answers,
    gap,
    problem,
    rounds,
    scores,
    shuffled,
    solved,
    started,
    top,
)

ABILITIES = [1.2, -1, 0, 0.9, -0.4, 0.2, -1, 0.1, 1.3]
ROWS = [0, 0, 0, 1, 1, 1, 2, 2, 2]
ROUTER = cpe.make_space("multi_bandit", groups=[[0, 1, 2], [3, 4, 5], [6, 7, 8]])
KINDS = {
    "a race": (top(1, 9), None),
    "races": (ROUTER, ROWS),
    "duels": (top(3, 9), None),
    "pairs": (cpe.problems.random_assignment(3).space, ROWS),
    "sums": (ArgmaxOnly(top(3, 9)), None),
    "a list each": (top(3, 9), range(9)),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("noise", [cpe.Bounded(), cpe.Estimated()])
def test_it_certifies_the_best_from_a_part_of_the_table(kind, noise):
    (space, lists), table = KINDS[kind], scores(ABILITIES, 3000)
    learner = solved(Verify(0.5), space, table, lists=lists, noise=noise)
    assert learner.certified and gap(learner, table) < 1e-12
    assert learner.stats.pulls < table.size / 3
    assert learner.gap_bound(learner.best(learner.stats), learner.stats) == learner.forecast() == 0


@settings(max_examples=20)
@given(families(), st.integers(0, 999), st.sampled_from([0, 0.1]), st.sampled_from([0, 20]))
def test_every_bound_holds_and_every_settled_arm_is_refuted(sets, seed, tolerance, given):
    (family, size), rng = sets, np.random.default_rng(seed)
    lists = np.unique(rng.integers(3, size=size), return_inverse=True)[1]
    table = np.sort(scores(rng.normal(size=size), 150, seed))
    space, options = Family(size, family), {"lists": lists, "tolerance": tolerance, "given": given}
    learner = started(Verify(1.0), space, table, delta=0.01, **options)
    order = shuffled(table, lists, seed, given)
    while (counts := learner.ask()) is not None:
        before, leader = learner.rivals.settled, learner.rivals.leader
        learner.tell(answers(order, learner.stats.counts, counts))
        answer = learner.best(learner.stats)
        assert gap(learner, table) <= learner.gap_bound(answer, learner.stats) + 1e-9
        if learner.proof.ledger and not (learner.proof.races or learner.proof.duels):
            flips = space.rows != leader
            gone = (flips & learner.rivals.settled).any(axis=1) & ~(flips & before).any(axis=1)
            allowance = tolerance * bool(learner.proof.held_at)
            evidence = log_total(learner.proof.ledger.capitals(space.rows[gone], allowance))
            assert (evidence >= learner.proof.ledger.threshold).all()
    assert learner.certified and gap(learner, table) <= tolerance + 1e-9


class Lax(Verify):
    def start(self, problem):
        super().start(problem)
        proof, threshold = self.proof, self.proof.threshold
        proof.threshold = lambda part: threshold(part) / 50
        proof.races = proof.races and replace(proof.races, threshold=proof.races.threshold / 50)


@pytest.mark.parametrize("lists", [[0, 0], [0, 1]], ids=["a race", "a ledger"])
def test_errors_are_within_delta_and_beyond_it_at_a_lower_threshold(lists):
    table = np.array([[0.001, 1] * 150, [1, 0] * 150])

    def errors(kind):
        options = {"lists": lists, "delta": 0.15}
        runs = (solved(kind(1.5), top(1, 2), table, seed, **options) for seed in range(30))
        return np.mean([gap(learner, table) > 1e-9 for learner in runs])

    assert errors(Verify) <= 0.15 < errors(Lax)


@pytest.mark.parametrize("kind", KINDS)
def test_ties_end_with_the_table(kind):
    (space, lists), table = KINDS[kind], np.tile(scores([0], 30), (9, 1))
    learner = solved(Verify(1.0), space, table, lists=lists)
    assert learner.certified and learner.stats.pulls == table.size


def test_a_table_that_is_given_whole_is_exact_at_once():
    table = scores(ABILITIES, 50)
    learner = started(Verify(), top(3, 9), table, given=50)
    assert len([*rounds(learner, table)]) == 1 and learner.certified and gap(learner, table) < 1e-12


def test_given_cases_that_flatter_an_arm_do_not_mislead():
    table = scores([0, 0.4], 1000, shared=0)
    table = table[:, np.argsort(table[1] - table[0], kind="stable")]
    assert all(gap(solved(Verify(), top(1, 2), table, s, given=200), table) == 0 for s in (0, 1))


@pytest.mark.parametrize("kind", ["races", "pairs", "duels"])
def test_a_sample_that_is_used_up_ends_with_a_bound(kind):
    (space, lists), table = KINDS[kind], scores(np.zeros(9), 150)
    learner = solved(Verify(1.0), space, table, lists=lists, sampled=True)
    assert not learner.certified and learner.forecast() == 0
    assert 0.05 < learner.gap_bound(learner.best(learner.stats), learner.stats) < 2


@pytest.mark.parametrize("scale", [0, 1])
def test_arms_that_have_only_shown_equal_values_are_not_told_apart(scale):
    table = scale * (np.random.default_rng(0).normal(size=400) + np.array([[0.01], [0]]))
    table[1, -1] += 40
    learner = started(Verify(), top(1, 2), table, noise=cpe.Estimated())
    assert sum(rounds(learner, table)).tolist() == [400, 400] and gap(learner, table) == 0


def test_pairing_sees_through_a_large_common_noise():
    rng = np.random.default_rng(0)
    table = 1000 * rng.normal(size=5000) + rng.normal(size=(4, 5000)) + np.arange(4)[:, None]
    for space in top(1, 4), ArgmaxOnly(top(2, 4)):
        learner = solved(Verify(), space, table, noise=cpe.Estimated(), sampled=True)
        assert learner.certified and learner.stats.pulls < 1000 and gap(learner, table) < 1e-9


@pytest.mark.parametrize("kind", ["a race", "pairs", "duels"])
def test_the_unit_and_the_origin_do_not_matter(kind):
    (space, lists), table = KINDS[kind], scores(ABILITIES, 1000)
    plain = solved(Verify(1.0), space, table, lists=lists).stats.pulls
    for low, span in (0, 2.0**-200), (2.0**20, 1):
        noise = cpe.Bounded(low, low + span)
        moved = solved(Verify(1.0), space, low + span * table, lists=lists, noise=noise)
        assert moved.certified and moved.stats.pulls == pytest.approx(plain, rel=0.3)


@pytest.mark.parametrize("kind", ["a race", "races", "duels"])
def test_a_restored_learner_goes_on_alike_and_a_copy_stays(kind):
    (space, lists), table = KINDS[kind], scores(ABILITIES, 400)
    options = {"lists": lists, "tolerance": 0.03}
    learner, views = started(Verify(1.0), space, table, **options), []

    def seen(view):
        answer = view.best(view.stats)
        return view.gap_bound(answer, view.stats), view.in_doubt(answer, view.stats).tolist()

    while (counts := learner.ask()) is not None:
        twin = started(Verify(1.0), space, table, **options)
        twin.stats, twin.delta_spent = learner.stats, learner.delta_spent
        twin.restore(copy.deepcopy(learner.state()))
        batch = answers(table, learner.stats.counts, counts)
        learner.tell(batch)
        twin.tell(batch)
        assert seen(twin) == seen(learner)
        views.append((copy.copy(learner), seen(learner)))
    assert all(seen(view) == then for view, then in views)


@pytest.mark.parametrize("kind", ["a race", "races", "duels"])
def test_arms_catch_up_when_the_tolerance_is_lowered(kind):
    (space, lists), table = KINDS[kind], scores(np.linspace(0, 0.3, 9), 1500)
    learner = solved(Verify(0.5), space, table, lists=lists, tolerance=0.12)
    loose = learner.stats.pulls
    assert learner.certified and learner.retarget(0.0) and not learner.certified
    assert sum(rounds(learner, shuffled(table, lists, 0))).sum() > loose / 4
    assert learner.certified and gap(learner, table) < 1e-12 and learner.delta_spent < 1


def test_a_round_has_at_least_min_round_pulls():
    table = scores([0, 0.1, 0.2], 5000)
    sizes = [n.sum() for n in rounds(started(Verify(min_round=300), top(1, 3), table), table)]
    assert min(sizes[1:-1]) >= 300


@pytest.mark.parametrize("k", [1, 5])
def test_memory_follows_the_calls(k):
    means, rng = np.r_[[0.95] * k, [0.05] * (1000 - k)], np.random.default_rng(0)
    learner = Verify(2.0)
    tracemalloc.start()
    learner.start(problem(top(k, 1000), 10**6))
    while (counts := learner.ask()) is not None:
        chances = np.repeat(means, counts)
        learner.tell(CaseValues.grouped(counts, 1.0 * (rng.random(len(chances)) < chances)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert learner.best(learner.stats)[:k].all() and peak < 60e6


def test_failures_delays_and_reopening_change_nothing(path):
    table, rng = scores([0, 0.2, 0.4, 0.6], 200), np.random.default_rng(0)
    options = {"noise": cpe.Bounded(), "tolerance": 0.05, "seed": 0, "algorithm": Verify(1.5)}
    options["cases"] = cpe.Cases(range(200), repeatable=True)
    plain = cpe.explore(top(2, 4), table.item, **options)
    while True:
        with cpe.Study(top(2, 4), path=path, resume=True, **options) as study:
            if study.done:
                result = study.result()
                break
            asked = study.pending() + study.ask(999)
            asked.sort(key=lambda request: table[request.arm, request.case])
            failed = [asked.pop().id] if len(asked) > 4 and rng.random() < 0.7 else []
            early = asked[: max(len(asked) * 4 // 5, 8)]
            values = [table[request.arm, request.case] for request in early]
            study.tell_many([request.id for request in early], values, failed=failed)
    assert (result.best, result.counts) == (plain.best, plain.counts)
    assert result.gap_bound == pytest.approx(plain.gap_bound)


def test_an_arm_that_is_in_no_decision_refutes_nothing():
    table = 1.0 * (np.arange(600) % 100 < np.array([[30], [40], [99]]))
    for seed in range(6):
        learner = solved(Verify(1.0), Family(3, [{0}, {1}]), table, seed)
        assert learner.proof.races is None and gap(learner, table) == 0


def test_a_successor_leaves_a_part_of_delta_for_the_next():
    learner = started(Verify(), top(1, 2), np.zeros((2, 9)), delta_spent=0.5)
    assert 0.7 < learner.delta_spent < 0.75
