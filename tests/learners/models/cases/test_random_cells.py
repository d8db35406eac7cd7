"""A finite list whose cells are random: every bound must be about the expected scores."""

from dataclasses import replace

import numpy as np
import pytest

import cpe
from tests.custom_spaces import AtMostTwo
from tests.learners.tables import problem, rounds, top

SPACES = {"races": top(1, 3), "duels": top(2, 3), "ledger": AtMostTwo(range(3))}


def finished(space, table, jitter, **settings):
    whole, learner = problem(space, table.shape[1], **settings), cpe.Verify(growth=1)
    learner.start(replace(whole, cases=replace(whole.cases, jitter=jitter)))
    for _ in rounds(learner, table):
        pass
    return learner


@pytest.mark.parametrize("kind", SPACES)
def test_tied_coins_are_told_apart_only_if_their_cells_count_as_fixed(kind):
    rng, noise = np.random.default_rng(0), cpe.Bounded(-1, 1)
    tables = rng.choice([-1.0, 1.0], (12, 3, 300))
    for table in tables:
        learner = finished(SPACES[kind], table, np.ones(3), noise=noise)
        low, high = learner.intervals(learner.stats)
        assert not learner.certified and not learner.proof.proven.any()
        assert (low < 0).all() and (high > 0).all()
    assert finished(SPACES[kind], tables[0], None, noise=noise).certified


@pytest.mark.parametrize("kind", SPACES)
def test_a_slight_jitter_keeps_the_gain_of_a_finite_list(kind):
    table = np.random.default_rng(0).normal(size=(3, 200))
    table += [[0.25], [0.12], [-0.1]] - table.mean(axis=1, keepdims=True)
    fixed, slight, wholly = (
        finished(SPACES[kind], table, jitter, noise=cpe.Estimated())
        for jitter in (None, np.full(3, 0.01), np.ones(3))
    )
    assert slight.certified and slight.stats.pulls <= 1.1 * fixed.stats.pulls
    assert not wholly.certified


def test_the_slack_holds_at_all_times_and_a_third_of_it_does_not():
    learner = finished(top(1, 2), np.zeros((2, 400)), np.ones(2))
    tally, counts = learner.model.tally, np.arange(1, 401)
    slack = [
        replace(tally, stats=cpe.Stats(np.full(2, count), *np.zeros((2, 2)))).slack(np.log(10))[0]
        for count in counts
    ]
    errors = np.random.default_rng(0).choice([-0.5, 0.5], (2000, 2, 400)).cumsum(axis=2) / 400
    worst = (np.abs(errors) / slack).max(axis=(1, 2))
    assert 0.03 < (worst > 1).mean() <= 0.1 < (worst > 1 / 3).mean()
