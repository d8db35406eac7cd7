"""Problems on which a certificate from whole decisions is as likely to be wrong as it can be.

The learner is made to hold a decision that is just outside the tolerance, and never to let go.
"""

from dataclasses import dataclass

import numpy as np

import cpe
from cpe.core.labels import Arms
from cpe.learners import Problem, Verify
from cpe.learners.feedback import Readings, entries

TOLERANCE, SIGMA, HOPS = 0.5, 0.5, 6
ROUTES = cpe.make_space("enumerated", decisions=[range(HOPS), range(HOPS, 2 * HOPS)])
FLAGS = cpe.make_space("subsets", arms=range(3))
PAIRS = cpe.make_space("assignment", pairs=list(np.ndindex(3, 3)))


@dataclass(frozen=True)
class Scene:
    """A space, how it is measured, and what the learner is told of the noise."""

    space: cpe.DecisionSpace
    feedback: str
    noise: cpe.Noise
    shocks: str = "own"
    delta: float = 0.2
    pulls: int = 300

    @property
    def truthful(self):
        """Whether the noise is as the learner is told."""
        return self.shocks == "own" or not getattr(self.noise, "independent", False)


SCENES = {
    "totals": Scene(ROUTES, "total", cpe.Gaussian(SIGMA), pulls=100),
    "totals, the empty decision held": Scene(FLAGS, "total", cpe.Gaussian(SIGMA)),
    "totals, no arm identified": Scene(PAIRS, "total", cpe.Gaussian(SIGMA)),
    "independent hops": Scene(ROUTES, "decision", cpe.Gaussian(SIGMA, independent=True)),
    "shared congestion": Scene(ROUTES, "decision", cpe.Gaussian(SIGMA), "shared", pulls=2000),
    "shared bursts, bounded": Scene(ROUTES, "decision", cpe.Bounded(-2, 1), "bursts", pulls=20_000),
    "shared congestion, declared independent": Scene(
        ROUTES, "decision", cpe.Gaussian(SIGMA, independent=True), "shared"
    ),
}


class Stubborn(Verify):
    """Holds `held` for ever, under a threshold that is `discount` nats too low."""

    def _choose_leader(self):
        self.rivals.follow(self.held)
        self.proof.held_at, self.proof.usable, self.proof.regret = 1, self.problem.tolerance, 0.0

    def start(self, problem):
        super().start(problem)
        threshold = self.proof.threshold
        self.proof.threshold = lambda part: threshold(part) - self.discount


def certifies_wrongly(scene, seed, discount=0.0, growth=1):
    """Whether a run certifies the held decision, which one rival beats by over the tolerance."""
    rng, oracle = np.random.default_rng(seed), cpe.Oracle(scene.space)
    learner = Stubborn(growth, min_round=scene.pulls // 12)
    learner.held, learner.discount = oracle.argmax(-np.arange(1.0, oracle.size + 1)), discount
    best = oracle.argmax(np.where(learner.held, -1.0, 1.0))
    means = np.where(best, 1.001 * TOLERANCE / best.sum(), np.where(learner.held, 0.0, -1.0))
    noise = scene.noise.bind(Arms(["total"]) if scene.feedback == "total" else oracle.arms)
    learner.start(
        Problem(
            *(oracle, "confidence", noise, scene.delta, TOLERANCE, None, np.zeros(oracle.size)),
            seed=seed,
            feedback=scene.feedback,
            base_cost=1.0,
        )
    )
    while (probes := learner.ask()) is not None and learner.model.pulls < scene.pulls:
        learner.tell(_measure(scene, probes, means, rng))
    return learner.certified


def _measure(scene, probes, means, rng):
    rows = np.repeat(np.arange(len(probes.counts)), probes.counts)
    shocks = rng.normal(0, SIGMA, len(rows))
    if scene.feedback == "total":
        return Readings.of_totals(probes.decisions, rows, (probes.decisions @ means)[rows] + shocks)
    if scene.shocks == "bursts":
        shocks = 0.05 - (rng.random(len(rows)) < 0.05)
    pulls, arms = entries(probes.decisions, rows)
    shocks = rng.normal(0, SIGMA, len(arms)) if scene.shocks == "own" else shocks[pulls]
    return Readings.of_parts(probes.decisions, rows, means[arms] + shocks)
