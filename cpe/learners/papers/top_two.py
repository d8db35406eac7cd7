"""A top-two sampler: T3C of Shang et al. (AISTATS 2020), with decisions in the place of arms."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.papers.likelihood import LikelihoodLearner
from cpe.learners.planning.allocation import steering_costs
from cpe.spaces.derived import lead


class TopTwo(LikelihoodLearner):
    """Top-two sampling by transportation cost, `algorithm="top_two"`.

    Draw means from the posterior. If their best decision beats the empirical best by more than
    the tolerance, those are the top two. Otherwise they are the empirical best and the best
    decision of its nearest alternative. Pull one of the arms on which the two differ, with odds
    σ²/(pulls × cost). That is the information-directed selection of "Dual-Directed Algorithm
    Design for Efficient Pure Exploration" (arXiv:2310.19319), which needs no parameter β. The
    stopping threshold is the usual unproven one, so the result is `approximate`.

    Args:
        batch: The share of those arms' pulls so far that a round adds. At 0 every round is one
            pull, as in the sources.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> cpe.explore(space, source, noise=cpe.Gaussian(0.5), algorithm="top_two", seed=0).best
        frozenset({'c'})
    """

    def choose(self, leader: Mask, rival: Mask, means: Floats, radii: Floats) -> Ints:
        problem = self.problem
        rng = np.random.default_rng([problem.seed, self.stats.pulls])
        drawn = rng.normal(means, radii)
        favourite = problem.oracle.argmax(drawn)
        if lead(drawn, favourite, leader) > problem.tolerance and radii[favourite != leader].any():
            rival = favourite
        odds = (leader != rival) * radii**2 / steering_costs(problem.costs, leader != rival)
        return rng.multinomial(self.step(int(self.stats.counts[odds > 0].sum())), odds / odds.sum())
