"""Track-and-Stop: Garivier and Kaufmann (COLT 2016)."""

from __future__ import annotations

import math

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved
from cpe.learners.base import Problem
from cpe.learners.papers.likelihood import LikelihoodLearner
from cpe.learners.planning.allocation import Planner, off_zero
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import GapRule

_AT_FACE_VALUE = GapRule(shift=0.0, floor=1e-3)
"""Gaps are taken as measured. The floor only keeps the shares of an exact tie finite."""


class TrackAndStop(LikelihoodLearner):
    """Garivier and Kaufmann (COLT 2016) with direct tracking, `algorithm="track_and_stop"`.

    After t pulls of K arms, pull an arm with fewer than √t − K/2 pulls if there is one. Otherwise
    pull the arm that lags most behind its share in the lower bound for the empirical means. The
    shares are refined in every round, against rivals from the oracle. The stopping threshold
    is the paper's unproven one, so the result is `approximate`.

    Args:
        batch: The share of all pulls so far that a round adds. At 0 every round is one pull,
            as in the source.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> noise = cpe.Gaussian(0.5)
        >>> cpe.explore(space, source, noise=noise, algorithm="track_and_stop", seed=0).best
        frozenset({'c'})
    """

    rivals: Saved[Rivals]

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.rivals = Rivals.none(problem.oracle.size)

    def choose(self, leader: Mask, rival: Mask, means: Floats, radii: Floats) -> Ints:
        counts, time = self.stats.counts, self.stats.pulls
        step, starved = self.step(time), math.sqrt(time) - len(counts) / 2 - counts
        if starved.max() > 0:
            return _to_the_largest(
                np.asarray(starved), min(step, int(np.ceil(starved).clip(0).sum()))
            )
        return _to_the_largest((time + step - 1) * self._shares(leader, rival) - counts, step)

    def _shares(self, leader: Mask, rival: Mask) -> Floats:
        """Return w*(μ̂), starting from the last round's rivals and their weights."""
        stats, tolerance = self.stats, self.problem.tolerance
        self.rivals.follow(leader)
        self.rivals.add([rival])
        variances = off_zero(self.noise.sigmas(stats) ** 2, stats, tolerance)
        plan = Planner(self.problem, stats, variances, self.rivals).plan(_AT_FACE_VALUE, tolerance)
        return np.asarray(plan.pulls / plan.pulls.sum())


def _to_the_largest(lags: Floats, pulls: int) -> Ints:
    """Hand out pulls as if one at a time, each to the arm that then lags most."""
    ranked = np.sort(lags)[::-1]
    level = ((ranked.cumsum() - pulls) / np.arange(1, len(lags) + 1)).max()
    counts: Ints = np.maximum(lags - level, 0).astype(np.int64)
    counts[np.argsort(counts - lags, kind="stable")[: pulls - counts.sum()]] += 1
    return counts
