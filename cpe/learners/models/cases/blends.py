"""What each arm of a race is measured against, and how much is bet on it.

Only `Blends.limits` bears on the guarantee: any blend and any bet below it are valid, if earlier
cases fix them.
"""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.models.cases.tally import FAINTEST, CaseTally

_EDGES = 1.8 * 0.25 ** np.arange(7)[:, None]
"""The gap that each bettor expects, in standard deviations of one case's difference."""

_LIKELY_EDGE = 0.3
_FINEST = 2.0
"""Little capital goes to gaps under this many standard errors of the whole list."""

_MOST_AT_RISK = 0.8
"""The largest part of its capital that a bettor may lose on one case."""

_MOST_IN_A_BLEND = 32
_IMAGINED = 1.5
"""The variance of a difference allows for this many imagined cases as wide as the arm's range."""


def starting_capitals(populations: Floats) -> Floats:
    """Share a capital of 1 among the bettors, in rows, for means over `populations` cases."""
    odds = _EDGES / _LIKELY_EDGE
    shares = odds / (1 + odds) ** 2 / (1 + (_FINEST**2 / _EDGES**2 / populations) ** 2)
    return np.asarray(shares / shares.sum(axis=0))


class Blends:
    """The open arms of one list, each with a weighted mean of better ones.

    A blend is steadier than one arm. Where the arms have like noise, the best one weighs each
    by how far it is above a level: the mean of the arm and of those that take part.

    Args:
        tally: What is known.
        arms: The open arms of a list, which are in step.
        leader: Which of them is the leader's.
        allowance: What counts in the leader's favour.
        spread: The variance of the estimated means of all the list's arms.

    Attributes:
        on_leader: The leader's weight in each blend.
        sigmas: The standard deviation of one case's difference between each arm and its blend.
        edges: The estimated lead of each blend, in those deviations.
    """

    def __init__(
        self, tally: CaseTally, arms: Ints, leader: Mask, allowance: float, spread: float
    ) -> None:
        self.tally, self.arms = tally, arms
        means, deviations = tally.means[arms] + allowance * leader, tally.deviations(arms)
        self._best = best = np.argsort(-means, kind="stable")[:_MOST_IN_A_BLEND]
        means = means - means[best[0]]
        levels = (means[:, None] + np.cumsum(means[best])) / np.arange(2, len(best) + 2)
        shares = np.maximum(means[best] - levels.max(axis=1)[:, None], 0)
        shares[best, np.arange(len(best))] = 0
        shares[~shares.any(axis=1), 0] = 1
        self._shares = shares / shares.sum(axis=1, keepdims=True)
        self.on_leader = self._shares @ leader[best]

        contrasts = self.against(deviations)
        falls, rises = (side[arms] for side in tally.ranges)
        self._reaches = tally.reaches(contrasts, self._shares @ falls[best] + rises)
        imagined = _IMAGINED * (falls + rises) ** 2 if tally.bounded else self._reaches**2
        squares = (contrasts**2).sum(axis=1) + imagined
        self.sigmas = np.maximum(np.sqrt(squares / contrasts.shape[1]), FAINTEST)

        own = ((deviations - deviations[best].mean(axis=0)) ** 2).mean()
        error = own * tally.unseen[arms[0]] / max(tally.drawn[arms[0]], 1)
        real = max(spread - error, error / 5, FAINTEST**2)
        self.edges = np.maximum(self.against(means), 0) / self.sigmas * (real / (real + error))

    def against(self, values: Floats) -> Floats:
        """Return each arm's blend of `values`, less its own."""
        values = values - values[self._best[0]]
        return np.asarray(self._shares @ values[self._best] - values)

    def conceded(self, errors: Floats) -> Floats:
        """Return how far `against` can be too high, if each value can be off by its error."""
        return self.against(errors) + 2 * errors

    def sizes(self) -> Floats:
        """Return each bettor's bet against each arm: between what it expects and what is seen."""
        return np.asarray(np.sqrt(_EDGES * self.edges) / self.sigmas * (self._reaches > 0))

    def limits(self, centres: Floats) -> tuple[Floats, Floats]:
        """Return `centres` above the least difference, and the largest safe bets against them."""
        guesses, reaches = self.against(self.tally.guesses[self.arms]), self._reaches[:, None]
        heights = np.clip(centres - guesses[:, None] + reaches, reaches / 10, 2 * reaches)
        return guesses[:, None] - reaches + heights, _MOST_AT_RISK / np.maximum(heights, FAINTEST)
