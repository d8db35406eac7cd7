"""Runs the learners for cases without a study, on a table with a row for each arm."""

from itertools import permutations

import numpy as np

import cpe
from cpe.learners import CaseLists, CaseValues, Problem

UNIT = cpe.Bounded(0, 1)


def top(k, size):
    return cpe.make_space("top_k", arms=range(size), k=k)


def problem(space, length, *, lists=None, given=0, sampled=False, noise=UNIT, **settings):
    """Return a problem in which all lists have `length` cases. By default there is one list."""
    oracle = cpe.Oracle(space)
    of_arm = np.zeros(oracle.size, int) if lists is None else np.array(lists)
    each = np.ones(of_arm.max() + 1, int)
    defaults = {"delta": 0.05, "tolerance": 0.0, "budget": None, "costs": np.ones(oracle.size)}
    return Problem(
        oracle=oracle,
        goal="budget" if "budget" in settings else "confidence",
        noise=noise and noise.bind(oracle.arms),
        feedback="cases",
        cases=CaseLists(of_arm, float(length) * each, given * each, sampled),
        **(defaults | settings),
    )


def answers(table, done, counts):
    """Return the round in which each arm, after `done` cases, answers `counts` more."""
    counts = np.broadcast_to(counts, done.shape).astype(np.int64)
    assert (done + counts <= table.shape[1]).all()
    parts = [row[at : at + n] for row, at, n in zip(table, done, counts, strict=True)]
    return CaseValues.grouped(counts, np.concatenate(parts))


def started(learner, space, table, **settings):
    learner.start(problem(space, table.shape[1], **settings))
    return learner


def shuffled(table, lists, seed, given=0):
    """Return the table with each list's cases after the `given` ones in an order of its own."""
    rng, table = np.random.default_rng(seed), table.copy()
    lists = np.zeros(len(table), int) if lists is None else np.array(lists)
    for at in np.unique(lists):
        table[lists == at, given:] = rng.permutation(table[lists == at, given:], axis=1)
    return table


def rounds(learner, table):
    """Yield the counts of each round, once it is told."""
    while (counts := learner.ask()) is not None:
        assert counts.any()
        learner.tell(answers(table, learner.stats.counts, counts))
        yield counts


def solved(learner, space, table, seed=0, **settings):
    """Return the learner at the end of a run on the shuffled table."""
    order = shuffled(table, settings.get("lists"), seed, settings.get("given", 0))
    for _ in rounds(started(learner, space, table, **settings), order):
        pass
    return learner


def gap(learner, table, decision=None):
    """Return how far a decision, by default the answer, is from the best."""
    means = table.mean(axis=1)
    decision = learner.best(learner.stats) if decision is None else decision
    return max(means @ rival for rival in learner.problem.oracle.decisions()) - means @ decision


def orders(table, fixed):
    """Yield the table in every order of the cases after the first `fixed`."""
    for rest in permutations(range(fixed, table.shape[1])):
        yield table[:, [*range(fixed), *rest]]


def scores(abilities, length, seed=0, shared=1.5):
    """Return right and wrong answers to questions whose difficulty all arms feel."""
    rng = np.random.default_rng(seed)
    luck = shared * rng.normal(size=length) + rng.normal(size=(len(abilities), length))
    return (np.array(abilities)[:, None] + luck > 0).astype(float)
