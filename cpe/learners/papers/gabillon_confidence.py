"""The fixed-confidence learner: Gabillon et al. (2016), Figure 2.

docs/explanation/paper.md shows why a walk through the oracle may stand in for the loop over all
pairs.
"""

from __future__ import annotations

import math

import numpy as np

from cpe.analysis.complexities.ratios import favouring, measure_rival, steepest_rival
from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.base import Problem, least_favourable
from cpe.learners.papers.intervals import DEFAULT_BATCH, IntervalLearner, widest

_MOST_LISTED = 2_000
"""The literal figure holds a few matrices of this side, and rebuilds them for every round."""


class GabillonConfidence(IntervalLearner):
    """Figure 2 of Gabillon et al. (2016), `algorithm="gabillon"` for fixed confidence.

    Pull each arm once. While more than one candidate is left, take the pair (U, V) with the
    largest optimistic simplicity Ĝ⁺, then the side of U⊕V whose radii have the larger sum,
    and pull that side's arm with the largest radius. With a tolerance, stop as soon as the
    optimistic gap to the empirical best is within it. `cpe.pull_bound` bounds the pulls.

    Args:
        literal: List the decisions and compare all pairs, as the figure does, for up to
            2,000 decisions. The default works on any space: it takes a pair that is only
            locally the simplest, which is all that the proof of Theorem 2 needs.
        batch: The share of its count that the chosen arm is pulled at once. At 0 every
            round is one pull, as in the figure.

    Examples:
        >>> import cpe
        >>> space = cpe.make_space("top_k", arms=["a", "b", "c"], k=1)
        >>> source = cpe.Simulator.gaussian({"a": 0, "b": 1, "c": 2}, sigma=0.5)
        >>> learner = GabillonConfidence(literal=True, batch=0)
        >>> cpe.explore(space, source, noise=cpe.Gaussian(0.5), algorithm=learner, seed=0).best
        frozenset({'c'})
    """

    def __init__(self, literal: bool = False, batch: float = DEFAULT_BATCH) -> None:
        super().__init__(batch)
        self.literal = literal

    def start(self, problem: Problem) -> None:
        super().start(problem)
        if self.literal:
            self._decisions = problem.oracle.listed(_MOST_LISTED, "use literal=False")
            only_first = self._decisions.astype(float) @ ~self._decisions.T
            self._distances = np.maximum(only_first + only_first.T, 1)

    def choose(self, leader: Mask, rival: Mask, means: Floats, radii: Floats) -> Ints:
        if self.literal:
            first, second = self._simplest_pair(means, radii)
        else:
            first, second = self._locally_simplest_pair(leader, rival, means, radii)
        side = max(first & ~second, second & ~first, key=lambda arms: math.fsum(radii[arms]))
        return self.pull(widest(side, radii))

    def _simplest_pair(self, means: Floats, radii: Floats) -> tuple[Mask, Mask]:
        """Return (U_t, V_t), from all pairs. Rows are the first index, as in Δ⁺_{U,V}."""
        decisions = self._decisions
        upper = (decisions * (means + radii)) @ ~decisions.T
        lower = (decisions * (means - radii)) @ ~decisions.T
        simplicity = (upper - lower.T) / self._distances  # Ĝ⁺ = Δ⁺/d
        np.fill_diagonal(simplicity, -np.inf)
        steepest = simplicity.max(axis=0)  # The most of Ĝ⁺_{W,U} over W.
        clears = simplicity > -steepest[:, None] / 2  # Δ⁺ > −T, with both sides over d.
        np.fill_diagonal(clears, True)
        first = np.where(clears.all(axis=1), steepest, -np.inf).argmax()  # The most within U′.
        return decisions[first], decisions[simplicity[:, first].argmax()]

    def _locally_simplest_pair(
        self, first: Mask, second: Mask, means: Floats, radii: Floats
    ) -> tuple[Mask, Mask]:
        """Walk from the leader to its steepest rival, and on while that doubles Ĝ⁺."""
        oracle, weights = self.problem.oracle, least_favourable(first, means, radii)
        while True:
            rival = steepest_rival(oracle, weights, first, start=second)
            assert rival is not None, "`second` is a rival"
            second, weights = rival.mask, least_favourable(rival.mask, means, radii)
            twice = 2 * rival.simplicity
            third = oracle.argmax(favouring(weights, second, twice))
            if (third == second).all() or measure_rival(weights, second, third).simplicity <= twice:
                return first, second
            first, second = second, third
