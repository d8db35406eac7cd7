"""An optimiser that is not exact is stopped as soon as its own answers show it."""

import numpy as np
import pytest

import cpe
from cpe.spaces.crosscheck import cross_check
from cpe_spaces import Matching
from tests.custom_spaces import Family

EDGES = [(0, 1), (1, 2), (2, 3)]


class Greedy(cpe.DecisionSpace):
    """Matchings, heaviest edge first."""

    def argmax(self, weights):
        mask, used = np.zeros(len(weights), bool), set()
        for at in np.argsort(-weights, kind="stable"):
            if weights[at] > 0 and used.isdisjoint(self.arms[at]):
                mask[at] = True
                used.update(self.arms[at])
        return mask


@pytest.mark.parametrize("algorithm", sorted({*cpe.available_learners()} - {"race"}))
def test_no_learner_certifies_a_greedy_matching(algorithm):
    source = cpe.Simulator.gaussian(dict(zip(EDGES, [2, 3, 2], strict=True)), sigma=0.1, seed=0)
    errors = []
    for goal in {}, {"budget": 300}:
        with pytest.raises((cpe.SpaceError, cpe.InputError)) as caught:
            noise = cpe.Gaussian(0.1)
            cpe.explore(Greedy(EDGES), source, noise=noise, algorithm=algorithm, seed=0, **goal)
        errors.append(str(caught.value))
    assert any("Greedy.argmax is not optimal: it gave {(1, 2)}" in error for error in errors)


@pytest.mark.parametrize("order", [1, -1])
def test_two_answers_are_enough_in_either_order(order):
    oracle = cpe.Oracle(Greedy(EDGES))
    first, second = np.array([[2.0, 3, 2], [1, 0, 1]])[::order]
    oracle.argmax(first)
    with pytest.raises(cpe.SpaceError, match="better by 1 under the same weights"):
        oracle.argmax(second)


def test_a_forced_answer_competes_only_with_decisions_that_respect_its_forcing():
    class GreedyWhenForced(Matching):
        def argmax_forced(self, weights, include, exclude):
            return Greedy.argmax(self, weights * ~exclude)

    oracle, arms = cpe.Oracle(GreedyWhenForced([*EDGES, (4, 5)])), np.arange(4)
    weights = np.array([2.0, 3, 2, -1])
    oracle.argmax(weights)
    oracle.argmax_forced(weights, arms < 0, arms == 0)
    with pytest.raises(cpe.SpaceError, match="argmax_forced is not optimal"):
        oracle.argmax_forced(weights, arms < 0, arms == 3)


def test_a_long_run_is_still_watched_and_an_exact_space_passes():
    rng = np.random.default_rng(0)
    space = Family(9, [np.flatnonzero(row) for row in rng.random((200, 9)) < 0.5])
    oracle = cpe.Oracle(space)
    for scale in 10.0 ** rng.integers(-200, 200, 1000):
        oracle.argmax(scale * (rng.normal(size=9) + rng.choice([0, 1e12])))
    space.rows = space.rows[:20]
    with pytest.raises(cpe.SpaceError, match="not optimal"):
        for weights in rng.normal(size=(1000, 9)):
            oracle.argmax(weights)


def test_the_last_answers_are_compared_before_a_certificate():
    oracle, weights = cpe.Oracle(Greedy(EDGES)), np.array([1.0, 0, 1])
    for _ in range(9):
        best = oracle.argmax(weights)
    oracle.argmax(np.array([2.0, 3, 2]))
    with pytest.raises(cpe.SpaceError, match="not optimal"):
        cross_check(oracle, weights, best)


def test_no_decision_is_no_answer_to_a_forcing_that_a_known_one_respects():
    class Lazy(Matching):
        def argmax_forced(self, weights, include, exclude):
            return None

    oracle, weights = cpe.Oracle(Lazy(EDGES)), np.ones(3)
    best = oracle.argmax(weights)
    assert oracle.argmax_forced(weights, ~best, best) is None
    with pytest.raises(cpe.SpaceError, match=r"overlooks the decision \{\(0, 1\), \(2, 3\)\}"):
        oracle.argmax_forced(weights, best, ~best)
