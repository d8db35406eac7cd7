"""A round's evidence is a fair bet against every rival: exact means over all outcomes."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import cpe
from cpe.learners import Verify
from cpe.learners.feedback import Readings, entries
from cpe.learners.models.decisions import records
from cpe.learners.models.decisions.evidence import evidence
from cpe.learners.planning.rivals import Rivals
from tests.custom_spaces import Family
from tests.learners.driving import families
from tests.learners.probing import listed, start

STAKES = np.array([0.01, 0.3, 2.0, 20.0])


@pytest.fixture(params=[200, 0], ids=["a matrix", "wide"], scope="module")
def _either_bound(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "MOST_IN_A_MATRIX", request.param)
        yield


def setting(family, size, seed, feedback, noise):
    """Return an empty record, all decisions, a leader, and a round that measures every gap."""
    rng, space = np.random.default_rng(seed), Family(size, family)
    record, decisions = start(Verify(), space, feedback, noise).model.record, listed(space)
    rivals = Rivals.none(size)
    rivals.follow(rng.choice(decisions))
    rows = np.append(np.arange(len(decisions)), rng.integers(len(decisions), size=2))
    return record, decisions, rivals, rows, rng


def against_each(record, batch, rivals, decisions):
    gains, forms = evidence(record, batch, STAKES, rivals)
    apart = rivals.leader - decisions.astype(float)
    charges = 0 if forms is None else np.einsum("vi,jik,vk->vj", apart, forms, apart)
    return np.abs(apart) @ gains.T - charges


def fair(rivals, decisions, means):
    return ((rivals.leader - decisions.astype(float)) @ means)[:, None] * STAKES


@settings(max_examples=40)
@given(families(), st.integers(0, 10**6))
def test_totals_give_exactly_a_fair_bet_under_normal_noise(family, seed):
    record, decisions, rivals, rows, rng = setting(*family, seed, "total", cpe.Gaussian(0.5))
    means = rng.normal(size=decisions.shape[1])
    exact = 1000 + decisions[rows] @ means
    calm, *shocked = (
        against_each(record, Readings.of_totals(decisions, rows, exact + shock), rivals, decisions)
        for shock in np.vstack([np.zeros(len(rows)), 0.5 * np.eye(len(rows))])
    )
    # The evidence is linear in the noise, so this is the log of its exponential's mean.
    mean = calm + ((np.array(shocked) - calm) ** 2).sum(axis=0) / 2
    assert mean == pytest.approx(fair(rivals, decisions, means), abs=1e-6)


def log_mean(record, decisions, rivals, rows, outcomes, chances):
    """Average over every way in which each pull can give one of `outcomes`, a row by arm."""
    pulls, arms = entries(decisions, rows)
    logs = []
    for drawn in map(np.array, product(range(len(outcomes)), repeat=len(rows))):
        batch = Readings.of_parts(decisions, rows, outcomes[drawn[pulls], arms])
        logs.append(against_each(record, batch, rivals, decisions) + np.log(chances[drawn]).sum())
    return np.logaddexp.reduce(logs)


@pytest.mark.usefixtures("_either_bound")
@settings(max_examples=15)
@given(families(most=4), st.integers(0, 10**6))
def test_a_shock_that_all_arms_of_a_pull_share_leaves_the_bet_fair(family, seed):
    record, decisions, rivals, rows, rng = setting(*family, seed, "decision", cpe.Gaussian(0.5))
    means, halves = rng.normal(size=decisions.shape[1]), np.full(2, 0.5)
    outcomes = means + np.outer([-0.5, 0.5], rivals.signs)
    mean, limit = (
        log_mean(record, decisions, rivals, rows, outcomes, halves),
        fair(rivals, decisions, means),
    )
    assert (mean <= limit + 1e-9).all()
    assert mean[:, 0] == pytest.approx(limit[:, 0], abs=1e-3 if record.wide else 1e-7)


@pytest.mark.usefixtures("_either_bound")
@settings(max_examples=15)
@given(families(most=4), st.integers(0, 10**6), st.sampled_from([0.01, 0.4]))
def test_bets_on_quiet_bounded_values_are_fair_under_a_shared_burst(family, seed, chance):
    record, decisions, rivals, rows, rng = setting(*family, seed, "decision", cpe.Bounded(2, 5))
    usual, earlier = rng.uniform(2, 5, decisions.shape[1]), np.arange(8000) % len(decisions)
    record = record.plus(
        Readings.of_parts(decisions, earlier, usual[entries(decisions, earlier)[1]])
    )
    assert record.quiet
    outcomes = np.array([usual, rng.choice([2.0, 5.0], len(usual))])
    chances = np.array([1 - chance, chance])
    mean = log_mean(record, decisions, rivals, rows, outcomes, chances)
    limit = fair(rivals, decisions, chances @ outcomes)
    assert (mean <= limit + 1e-9).all()
    assert mean[:, 0] == pytest.approx(limit[:, 0], abs=1e-2 if record.wide else 1e-3)
