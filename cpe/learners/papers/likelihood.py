"""The stopping rule that Track-and-Stop and the top-two sampler share. It is a heuristic."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from cpe.analysis.lower_bounds.alternatives import AlternativeSearch
from cpe.core.arrays import Ints
from cpe.learners.base import Problem
from cpe.learners.papers.intervals import IntervalLearner


class LikelihoodLearner(IntervalLearner):
    """Pulls until the nearest alternative to the empirical means is far enough from them.

    That distance is the generalised likelihood ratio for Gaussian noise. It must pass
    ln((1 + ln t)/δ), the threshold of the experiments of Garivier and Kaufmann (2016), which is
    not proven to keep errors below δ. `choose` gets the alternative's best decision as the
    rival, and standard errors as the radii.
    """

    approximate: ClassVar[bool] = True

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self._search = AlternativeSearch(problem.oracle)

    def ask(self) -> Ints | None:
        if self.certified:
            return None
        problem, stats = self.problem, self.stats
        if (missing := self.noise.warm_up(stats)).any():
            return missing
        errors = self.noise.sigmas(stats) / np.sqrt(stats.counts)
        nearest = self._search.nearest(stats.means, errors**2, problem.tolerance)
        level = problem.delta * (1 - problem.delta_spent)
        threshold = math.log1p(math.log(stats.pulls)) - math.log(level)
        if nearest.rival is None or nearest.divergence > threshold:
            self.certified, self.answer = True, nearest.best
            return None
        return self.choose(nearest.best, nearest.rival, stats.means, errors)
