"""Runs the learners of whole decisions without a study."""

from dataclasses import replace

import numpy as np

import cpe
from cpe.core.labels import Arms
from cpe.learners.base import Problem
from cpe.learners.feedback import Probes, Readings, entries

CONSTANT = 7.0
FEEDBACKS = ["total", "decision"]


def start(learner, space, feedback, noise, *, budget=None, costs=None, **settings):
    oracle = cpe.Oracle(space)
    learner.start(
        Problem(
            oracle=oracle,
            goal="confidence" if budget is None else "budget",
            noise=noise and noise.bind(Arms(["total"]) if feedback == "total" else oracle.arms),
            budget=budget,
            costs=np.zeros(oracle.size) if costs is None else np.array(costs, float),
            base_cost=float(costs is None),
            feedback=feedback,
            **{"tolerance": 0.0, "delta": 0.05, **settings},
        )
    )
    return learner


class World:
    """Normal values. With `shared`, all arms of a pull get the same shock, times their entry."""

    def __init__(self, means, feedback, sigma=0.5, seed=0, shared=None):
        self.means, self.feedback, self.sigma = np.array(means, float), feedback, sigma
        self.rng, self.shared, self.pulls = np.random.default_rng(seed), shared, 0

    def read(self, probes):
        rows = np.repeat(np.arange(len(probes.counts)), probes.counts)
        self.pulls += len(rows)
        shocks = self.rng.normal(0, self.sigma, len(rows))
        if self.feedback == "total":
            totals = CONSTANT + (probes.decisions @ self.means)[rows] + shocks
            return Readings.of_totals(probes.decisions, rows, totals)
        pulls, arms = entries(probes.decisions, rows)
        if self.shared is None:
            shocks = self.rng.normal(0, self.sigma, len(arms))
        else:
            shocks = shocks[pulls] * np.array(self.shared)[arms]
        return Readings.of_parts(probes.decisions, rows, self.means[arms] + shocks)

    def log(self, decisions, repeats):
        """Return history, sorted by decision. It does not count as pulls."""
        pulls = self.pulls
        history = self.read(Probes(decisions, np.full(len(decisions), repeats)))
        self.pulls = pulls
        return replace(history, random=True)


def rounds(learner, world, most=np.inf):
    """Yield after each round, until the learner is done or has had `most` pulls."""
    while world.pulls < most and (probes := learner.ask()) is not None:
        learner.tell(world.read(probes))
        yield probes


def finish(learner, world, most=np.inf):
    for _ in rounds(learner, world, most):
        pass
    return learner.best(learner.stats)


def listed(space):
    return np.array(list(space.decisions()))
