"""What the oracle proves from a quadratic ledger, against a look at every rival."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import logsumexp

import cpe
from cpe.core.state import restore, snapshot
from cpe.learners.betting.dominance import dominating
from cpe.learners.betting.ledger import Ledger
from cpe.learners.betting.search import QuadraticCertificate
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.span import directions, spanning
from tests.custom_spaces import ArgmaxOnly, Family
from tests.learners.driving import families

BETTORS, THRESHOLD = 3, 3.0
SPACES = {
    "assignment": {"pairs": [(row, column) for row in range(3) for column in range(4)]},
    "spanning_tree": {"edges": [(u, v) for u in range(5) for v in range(u)]},
    "top_k": {"arms": range(9), "k": 3},
}


def random_ledger(rng, rows, leader):
    """Return a ledger after three rounds, its last stakes, and the log-capitals by definition."""
    size = rows.shape[1]
    priors = np.log(rng.dirichlet(np.ones(BETTORS)))
    ledger = Ledger.blank(np.ones(BETTORS), priors, size, THRESHOLD)
    logs = np.tile(priors, (len(rows), 1))
    for ahead, mean in [(rng.choice(rows), 0.0), (rng.choice(rows), 0.0), (leader, 3.0)]:
        stakes, evidence = rng.uniform(size=BETTORS), rng.normal(mean, 1.0, (BETTORS, size))
        charged = rng.random(size) < 0.8
        roots = rng.normal(0, 0.4, (BETTORS, charged.sum(), 3))
        ledger.streaks[:] = 0
        ledger.record(stakes, ahead, np.ones(size, bool), evidence)
        ledger.charge(ahead, charged, roots @ roots.mT)
        apart = (ahead - rows.astype(float))[:, charged]
        logs += (rows != ahead) @ evidence.T - ((apart @ roots) ** 2).sum(axis=2).T
    return restore(Ledger, snapshot(ledger)), stakes, logs


def check(space, seed, tolerance):
    rng, oracle = np.random.default_rng(seed), cpe.Oracle(space)
    rows = np.array(list(oracle.decisions()))
    rivals = Rivals.none(oracle.size)
    rivals.follow(rng.choice(rows))
    rivals.add(list(rng.choice(rows, rng.integers(3))))
    ledger, stakes, logs = random_ledger(rng, rows, rivals.leader)
    assert ledger.capitals(rows, 0.0) == pytest.approx(logs, abs=1e-8)

    def certificate():
        return QuadraticCertificate(
            oracle, ledger, rivals, tolerance, lambda: spanning(oracle, rivals)
        )

    certificate().settle(rng.integers(1, 9, oracle.size), np.arange(BETTORS))
    flips, evidence = rows != rivals.leader, logsumexp(logs + tolerance * stakes, axis=1)
    dismissed = (flips & rivals.settled).any(axis=1)
    assert (evidence[dismissed] >= THRESHOLD).all()

    ledger.narrow(rivals.leader, rivals.settled)
    assert ledger.capitals(rows[~dismissed], 0.0) == pytest.approx(logs[~dismissed], abs=1e-8)
    allowed = tolerance + certificate().further_tolerance()
    assert (logsumexp(logs + allowed * stakes, axis=1)[~dismissed] >= THRESHOLD - 1e-9).all()
    return rivals.settled.sum(), (~flips[evidence < THRESHOLD].any(axis=0)).sum()


@settings(max_examples=50)
@given(families(most=12), st.integers(0, 10**6), st.sampled_from([0.0, 1.0]))
def test_every_rival_that_flips_a_settled_arm_is_refuted(listed, seed, tolerance):
    family, size = listed
    check(Family(size, family), seed, tolerance)


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize("wrap", [lambda space: space, ArgmaxOnly])
def test_nearly_all_arms_that_can_be_settled_are(name, wrap):
    space = wrap(cpe.make_space(name, **SPACES[name]))
    settled, possible = np.sum([check(space, seed, 0.5) for seed in range(8)], axis=0)
    assert settled >= 0.95 * possible > 0


@settings(max_examples=30)
@given(families(most=12), st.integers(0, 10**6))
def test_a_few_decisions_span_all_that_agree_on_the_settled_arms(listed, seed):
    family, size = listed
    rng, oracle = np.random.default_rng(seed), cpe.Oracle(Family(size, family))
    rows = np.array(list(oracle.decisions()))
    rivals = Rivals.none(size)
    rivals.follow(rng.choice(rows))
    rivals.settle(rng.random(size) < 0.2)
    span = spanning(oracle, rivals, rng.choice(rows, 2))
    agreeing = rows[~((rows != rivals.leader) & rivals.settled).any(axis=1)]
    assert {row.tobytes() for row in span} <= {row.tobytes() for row in agreeing}
    rank = np.linalg.matrix_rank(agreeing - span[0].astype(float))
    assert len(span) - 1 == np.linalg.matrix_rank(span - span[0].astype(float)) == rank


@pytest.mark.parametrize("seed", range(10))
def test_a_diagonal_dominates_its_form_at_any_mix_of_scales(seed):
    rng = np.random.default_rng(seed)
    basis = directions(rng.normal(size=(rng.integers(1, 13), 12)))
    roots = rng.normal(size=(4, 12, rng.integers(1, 20))) * 10 ** rng.uniform(-3, 3, (4, 12, 1))
    forms = roots @ roots.mT
    for form, diagonal in zip(forms, dominating(forms, basis), strict=True):
        room = np.linalg.eigvalsh(basis.T @ (np.diag(diagonal) - form) @ basis)
        assert room.min() >= -1e-14 * diagonal.max()


def test_what_all_decisions_share_costs_a_diagonal_nothing():
    own = np.geomspace(1, 30, 8)
    basis = directions(np.eye(8)[1:] - np.eye(8)[0])
    assert dominating((np.diag(own) + 1000)[None], basis)[0] == pytest.approx(own, rel=0.2)
