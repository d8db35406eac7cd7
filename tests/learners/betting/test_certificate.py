"""What the oracle proves from a ledger, against a look at every rival."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.special import logsumexp

import cpe
from cpe.learners.betting import certificate as settling
from cpe.learners.betting.certificate import Certificate
from cpe.learners.betting.ledger import Ledger
from cpe.learners.planning.rivals import Rivals
from cpe_spaces.paths import frontier
from tests.custom_spaces import ArgmaxOnly, Family
from tests.learners.driving import families

BETTORS = 3
GRID = [((x, y), (x + dx, y + 1 - dx)) for x in range(3) for y in range(3) for dx in (0, 1)]
BUILT_IN = {
    "assignment": {"pairs": [(row, column) for row in range(3) for column in range(4)]},
    "spanning_tree": {"edges": [(u, v) for u in range(5) for v in range(u)]},
    "matching": {"edges": [(u, v) for u in range(5) for v in range(u)]},
    "top_k": {"arms": range(9), "k": 3},
    "path": {"edges": [e for e in GRID if max(e[1]) < 3], "source": (0, 0), "target": (2, 2)},
}


def settled_at_random(space, seed, tolerance):
    """Settle by a random ledger. Return all decisions, the evidence against each, and the rest."""
    rng, oracle = np.random.default_rng(seed), cpe.Oracle(space)
    rows = np.array(list(oracle.decisions()))
    rivals = Rivals.none(oracle.size)
    rivals.follow(rows[rng.integers(len(rows))])
    rivals.add(list(rows[rng.integers(len(rows), size=rng.integers(3))]))
    priors = np.log(rng.dirichlet(np.ones(BETTORS)))
    ledger = Ledger.blank(np.ones(BETTORS), priors, oracle.size, 3.0)
    logs = np.tile(priors, (len(rows), 1))
    for leader, mean in [(rows[rng.integers(len(rows))], 0.0), (rivals.leader, 1.5)]:
        stakes, evidence = rng.uniform(size=BETTORS), rng.normal(mean, 1.5, ledger.slopes.shape)
        ledger.streaks[:] = 0
        ledger.record(stakes, leader, np.ones(oracle.size, bool), evidence)
        logs += (rows != leader) @ evidence.T
    certificate = Certificate(oracle, ledger, rivals, tolerance)
    certificate.settle(rng.integers(1, 9, oracle.size), np.arange(BETTORS))
    return rows, lambda t: logsumexp(logs + t * stakes, axis=1), rivals, certificate


def check(space, seed, tolerance):
    rows, evidence, rivals, certificate = settled_at_random(space, seed, tolerance)
    flips = rows != rivals.leader
    dismissed = (flips & rivals.settled).any(axis=1)
    assert (evidence(tolerance)[dismissed] >= 3.0).all()
    assert (evidence(tolerance + certificate.further_tolerance())[~dismissed] >= 3.0 - 1e-9).all()
    possible = ~flips[evidence(tolerance) < 3.0].any(axis=0)
    return rivals.settled.sum(), possible.sum()


@settings(max_examples=200)
@given(families(most=12), st.integers(0, 10**6), st.sampled_from([0.0, 1.0]))
def test_every_rival_that_flips_a_settled_arm_is_refuted(listed, seed, tolerance):
    family, size = listed
    check(Family(size, family), seed, tolerance)


@pytest.mark.parametrize("hide", [False, True], ids=["shortcuts", "argmax only"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_the_oracle_settles_nearly_all_that_a_listing_would_and_no_more(name, hide):
    space = cpe.make_space(name, **BUILT_IN[name])
    space = ArgmaxOnly(space) if hide else space
    settled, possible = np.sum([check(space, seed, seed % 2) for seed in range(12)], axis=0)
    assert 10 < 0.8 * possible <= settled <= possible


@pytest.mark.parametrize("hide", [False, True], ids=["sweeps", "peeling"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_a_bound_that_is_spread_to_other_arms_settles_no_more_than_a_listing(
    name, hide, monkeypatch
):
    monkeypatch.setattr(settling, "_ONE_BY_ONE", 0)
    monkeypatch.setattr(settling, "_LEAST_GROUP", 1)
    space = cpe.make_space(name, **BUILT_IN[name])
    space = ArgmaxOnly(space) if hide else space
    assert sum(check(space, seed, seed % 2)[0] for seed in range(12)) > 10


@pytest.mark.parametrize("few", [0, 200], ids=["bounds alone", "exact at last"])
def test_cheap_bounds_settle_no_more_than_a_listing(few, monkeypatch):
    monkeypatch.setattr(frontier, "MAX_STATES", 0)
    monkeypatch.setattr(settling, "FEW_ARMS", few)
    monkeypatch.setattr("cpe.spaces.oracle.FEW_ARMS", few)
    space = cpe.make_space("path", **BUILT_IN["path"])
    assert cpe.Oracle(space).exact_is_slow
    assert sum(check(space, seed, seed % 2)[0] for seed in range(12)) > 10
