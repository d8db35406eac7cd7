"""The certificate of whole decisions, against every rival and over many runs."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import logsumexp

import cpe
from benchmarks.decisions_errors import SCENES, certifies_wrongly
from cpe.learners import Verify
from cpe.learners.models.decisions import records
from cpe.learners.models.decisions.proof import DecisionProof
from tests.custom_spaces import ArgmaxOnly, Family
from tests.learners.driving import families
from tests.learners.probing import CONSTANT, FEEDBACKS, World, listed, rounds, start

SIGMA = 0.5


def estimators(batch, apart):
    """Return each rival's gap as the round alone estimates it, and the bound on its variance."""
    pulled = batch.decisions[batch.rows].astype(float)
    if batch.parts is None:
        design = np.column_stack([pulled, np.ones(len(pulled))])
        wanted = np.column_stack([apart, np.zeros(len(apart))])
        weights = wanted @ np.linalg.pinv(design, rcond=1e-10)
        assert weights @ design == pytest.approx(wanted, abs=1e-8)
        return weights @ batch.totals, SIGMA**2 * (weights**2).sum(axis=1)
    assert (batch.counts[apart.any(axis=0)] > 0).all()
    deviations = np.abs(apart) @ (SIGMA * pulled / np.maximum(batch.counts, 1)).T
    return apart @ batch.means, (deviations**2).sum(axis=1)


class Audited(DecisionProof):
    """Keeps the accounts against every listed decision by the definition, and checks each round."""

    def _play(self, batch):
        ledger, leader, stakes = self.ledger, self.rivals.leader, self.stakes
        if ledger is None:
            return super()._play(batch)
        if ledger is not getattr(self, "audited", None):
            self.audited, self.logs = ledger, np.tile(ledger.priors, (len(self.rows), 1))
            self.streaks, self.last = 0, leader
        self.streaks, self.last = stakes + self.streaks * (leader == self.last).all(), leader
        standing = ~((self.rows != leader) & self.rivals.settled).any(axis=1)
        gaps, variances = estimators(batch, leader - self.rows[standing].astype(float))
        self.logs[standing] += np.outer(gaps, stakes) - np.outer(variances, stakes**2) / 2
        super()._play(batch)
        dismissed = standing & ((self.rows != leader) & self.rivals.settled).any(axis=1)
        allowance = self.problem.tolerance * bool(self.held_at) * self.streaks
        assert (
            logsumexp(self.logs + allowance, axis=1)[dismissed] >= ledger.threshold - 1e-6
        ).all()
        self.dismissed += dismissed.sum()


def audit(space, feedback, seed, tolerance):
    rows, rng = listed(space), np.random.default_rng(seed)
    means = rng.integers(-4, 5, rows.shape[1]) / 4
    learner = Verify(growth=1)
    start(learner, space, feedback, cpe.Gaussian(SIGMA), delta=1e-4, tolerance=tolerance, seed=seed)
    proof = learner.proof = Audited(learner.model, learner.rivals, learner.proof.pacing)
    proof.rows, proof.dismissed, world = rows, 0, World(means, feedback, SIGMA, seed)
    if seed % 3 == 0:
        learner.absorb(world.log(rng.choice(rows, 30), 2))
    for _ in rounds(learner, world):
        answer, seen = learner.best(learner.stats), learner.stats
        assert (rows @ means).max() - answer @ means <= learner.gap_bound(answer, seen)
        (low, high), (least, most) = learner.intervals(seen), learner.value_interval(answer, seen)
        assert (low <= means).all() and (means <= high).all()
        assert least <= answer @ means + CONSTANT * (feedback == "total") <= most
    answer = learner.best(learner.stats)
    assert (rows @ means).max() - answer @ means <= learner.gap_bound(answer, learner.stats)
    assert learner.certified and learner.gap_bound(answer, learner.stats) <= tolerance
    return proof.dismissed / (len(rows) - 1)


@settings(max_examples=12)
@given(families(most=10), st.sampled_from(FEEDBACKS), st.integers(0, 10**6))
def test_every_dismissed_rival_is_refuted_and_every_bound_holds(family, feedback, seed):
    audit(Family(family[1], family[0]), feedback, seed, 0.3)


@pytest.mark.parametrize("feedback", FEEDBACKS)
@pytest.mark.parametrize(
    "space",
    [
        cpe.make_space("assignment", pairs=list(np.ndindex(4, 4))),
        cpe.make_space("subsets", arms=range(7)),
        ArgmaxOnly(cpe.make_space("top_k", arms=range(8), k=3)),
    ],
    ids=["no arm is identified", "with the empty decision", "argmax alone"],
)
def test_the_same_holds_on_larger_spaces(space, feedback):
    assert audit(space, feedback, 3, 0.4) >= 1


@pytest.mark.parametrize("seed", range(3))
def test_the_same_holds_without_a_matrix(seed, monkeypatch):
    monkeypatch.setattr(records, "MOST_IN_A_MATRIX", 0)
    space = cpe.make_space("assignment", pairs=list(np.ndindex(4, 4)))
    assert audit(space, "decision", seed, 0.4) >= 1


@pytest.mark.parametrize("scene", ["totals", "shared congestion"])
@pytest.mark.parametrize(("discount", "valid"), [(0.0, True), (1.8, False)], ids=["as is", "weak"])
def test_a_held_decision_just_outside_the_tolerance_is_rarely_certified(scene, discount, valid):
    wrong = sum(certifies_wrongly(SCENES[scene], seed, discount, 4) for seed in range(40))
    assert (wrong <= 40 * SCENES[scene].delta) == valid


def test_a_false_promise_of_independence_fails_that_test():
    scene = SCENES["shared congestion, declared independent"]
    assert sum(certifies_wrongly(scene, seed, 0.0, 4) for seed in range(20)) > 20 * scene.delta
