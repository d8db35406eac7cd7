"""Runs the papers' learners without a study, on the arms of `figures.Bandit`."""

from itertools import combinations, permutations

import numpy as np
from hypothesis import strategies as st

import cpe
from cpe.learners.base import Problem
from tests.custom_spaces import Family
from tests.learners.figures import Bandit

FAMILIES = {
    "best of 3": [{0}, {1}, {2}],
    "top 2 of 4": list(combinations(range(4), 2)),
    "at most two of 3": [set(), {0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}],
    "assignment 3x3": [{3 * row + at for row, at in enumerate(p)} for p in permutations(range(3))],
    "example 1": [{0}, {1, 3, 4, 5}, {2, 3, 4, 5}],
}


def tidy(sets):
    """Keep the arms on which decisions differ, and number them from 0."""
    sets = [frozenset(chosen) for chosen in sets]
    arms = sorted(frozenset.union(*sets) - frozenset.intersection(*sets))
    family = [frozenset(at for at, arm in enumerate(arms) if arm in chosen) for chosen in sets]
    return family, len(arms)


def families(most=7):
    sets = st.frozensets(st.integers(0, 5))
    return st.lists(sets, min_size=2, max_size=most, unique=True).map(tidy)


def start(learner, space, *, budget=None, noise=None, costs=None, delta=0.05, **settings):
    oracle = cpe.Oracle(space)
    learner.start(
        Problem(
            oracle=oracle,
            goal="confidence" if budget is None else "budget",
            noise=noise and noise.bind(oracle.arms),
            delta=delta,
            budget=budget,
            costs=np.ones(oracle.size) if costs is None else np.array(costs, float),
            **{"tolerance": 0.0, **settings},
        )
    )
    return learner


def measure(bandit, counts):
    arms = np.flatnonzero(counts)
    values = np.concatenate([bandit.pull(arm, int(counts[arm])) for arm in arms.tolist()])
    return cpe.Stats.of(len(counts), np.repeat(arms, counts[arms]), values)


def finish(learner, bandit, rounds=100_000):
    """Return the answer, or None if the learner wants more rounds than these."""
    for _ in range(rounds):
        if (counts := learner.ask()) is None:
            return frozenset(np.flatnonzero(learner.best(learner.stats)).tolist())
        learner.tell(measure(bandit, counts))
    return None


def twins(size, seed, sigma):
    """Two bandits with the same random means and the same values."""
    means = np.random.default_rng(seed).uniform(-1, 1, size)
    return Bandit(means, sigma, seed), Bandit(means, sigma, seed)


def solve(learner, family, bandit, **settings):
    noise = cpe.Gaussian(dict(enumerate(bandit.sigma)))
    start(learner, Family(len(bandit.arms), family), noise=noise, **settings)
    return finish(learner, bandit)
