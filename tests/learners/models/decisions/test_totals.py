"""Totals that only nearly add up."""

import numpy as np
import pytest

import cpe
from cpe.learners.feedback import Readings
from cpe.learners.models.decisions.misfit import Misfit
from cpe.learners.models.decisions.totals import TotalProof
from tests.learners.probing import listed, start

FLAGS = cpe.make_space("subsets", arms=range(8))
ROWS = listed(FLAGS)
SUMS = ROWS @ np.array([4.0, -4, 3, -3, 2, -2, 1, -1])
PLACES = {row.tobytes(): at for at, row in enumerate(ROWS)}


def table(misfit, seed=0):
    return SUMS + misfit * np.random.default_rng(seed).normal(size=len(SUMS))


def read(totals, decisions, counts, sigma, rng):
    rows = np.repeat(np.arange(len(counts)), counts)
    means = totals[[PLACES[row.tobytes()] for row in decisions]]
    return Readings.of_totals(decisions, rows, rng.normal(means[rows], sigma))


def solve(totals, sigma, tolerance, seed=0, history=None):
    """Return the learner at its end, and its answer's true gap."""
    noise, rng = cpe.Gaussian(sigma), np.random.default_rng(seed)
    learner = start(cpe.Verify(1), FLAGS, "total", noise, tolerance=tolerance, seed=seed)
    if history:
        learner.absorb(read(totals, *history, sigma, rng))
    while (probes := learner.ask()) is not None:
        learner.tell(read(totals, probes.decisions, probes.counts, sigma, rng))
    return learner, totals.max() - totals[PLACES[learner.best(learner.stats).tobytes()]]


def unnoticed():
    return sum(not solve(table(1.05, seed), 1.0, 0.3, seed)[0].concerns() for seed in range(8))


def test_a_misfit_as_large_as_the_noise_is_often_found_only_by_the_check(monkeypatch):
    found_late = unnoticed()
    monkeypatch.setattr(TotalProof, "needs_check", lambda _: False)
    assert found_late <= 2 and unnoticed() >= found_late + 3


def test_a_false_suspicion_costs_pulls_and_not_the_certificate(monkeypatch):
    plain, _ = solve(SUMS, 1.0, 0.3)
    suspect, least = Misfit.is_suspect, 2 * plain.model.pulls
    monkeypatch.setattr(
        Misfit, "is_suspect", lambda own, *rest: own.totals.pulls < least or suspect(own, *rest)
    )
    learner, gap = solve(SUMS, 1.0, 0.3)
    assert learner.certified and not learner.concerns() and gap == 0
    assert least <= learner.model.pulls < 2 * least


@pytest.mark.parametrize("sigma", [0.0, 1e-4])
def test_a_small_misfit_counts_against_the_tolerance(sigma):
    learner, gap = solve(table(0.002), sigma, 0.5)
    assert learner.certified and not learner.concerns() and gap == 0
    assert 0.25 <= learner.gap_bound(learner.best(learner.stats), learner.stats) <= 0.5
    for tolerance in 0.0, 0.005:
        assert "not_additive" in solve(table(0.002), sigma, tolerance)[0].concerns()


def test_an_answer_that_a_log_only_implies_is_tried():
    one_at_a_time = ROWS[ROWS.sum(axis=1) <= 1], np.full(9, 5000)
    learner, gap = solve(SUMS, 1.0, 0.3, history=one_at_a_time)
    assert gap == 0 and not learner.concerns() and 0 < learner.model.pulls - 45_000 < 20
    clashing = SUMS - 30 * (ROWS[:, 0] & ROWS[:, 2])
    assert "not_additive" in solve(clashing, 1.0, 0.3, history=one_at_a_time)[0].concerns()
