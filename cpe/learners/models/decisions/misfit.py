"""Whether totals are sums over the arms, and by how much they may miss.

These tests only ever delay or withhold a certificate, so they need no share of delta.
docs/explanation/proof-decisions.md has the argument.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.learners.models.decisions.records import TotalRecord

FALSE_ALARM = 1e-6
"""The level at which a test is sure."""

_SUSPICION, _DIRECT_SUSPICION = 0.08, 0.005
"""The levels at which a misfit, or one decision that beats the answer, is worth more pulls."""

_LEAST_RATIO = 3.0
"""Noise that differs between decisions can fool the F test, but seldom by this factor."""

LEAST_REPEATS = 10

_DEVIATIONS, _UPPER = 4.0, 0.05
"""A decision is taken to miss its sum by so many times the upper end, at this level, of the
typical misfit."""


class Misfit:
    """The distance from each pulled decision's mean total to the nearest sums.

    Attributes:
        squares: The sum over all pulls of that distance squared.
        freedom: The decisions that were pulled beyond those that any sums would fit.
        repeats: The pulls beyond the first of each decision.
        spread: Their sum of squares around the decisions' own means.
        sigma: The noise that the user has stated, if any.
    """

    def __init__(self, record: TotalRecord) -> None:
        self.record, self.totals, noise = record, record.tally.totals, record.problem.noise
        totals, fit = self.totals, record.fit
        self.squares, self.freedom = fit.misfit, len(totals.counts) - fit.rank
        self.repeats = totals.pulls - len(totals.counts)
        self.spread = float(totals.squares[~totals.silent].sum())
        stated = noise is not None and not noise.approximate
        self.sigma = float(noise.sigmas(record.noisy)[0]) if noise and stated else None

    @property
    def typical(self) -> float:
        """The misfit of a typical decision, less what noise explains."""
        noise = self.freedom * self.spread / max(self.repeats, 1)
        return float(np.sqrt(max(self.squares - noise, 0.0) / self._worth))

    @property
    def margin(self) -> float:
        """How far the misfit that the data allow may move the gap between two decisions."""
        from scipy.special import chdtri

        if self.freedom <= 0:
            return np.inf
        upper = self.squares / self._worth * self.freedom / chdtri(self.freedom, 1 - _UPPER)
        return 2 * _DEVIATIONS * float(np.sqrt(upper))

    @property
    def too_noisy(self) -> bool:
        """Whether repeats surely vary more than `sigma` allows."""
        return self.sigma is not None and beyond(self.spread, self.repeats, self.sigma)

    @property
    def is_sure(self) -> bool:
        """Whether the totals surely are no sums."""
        sigma = None if self.too_noisy else self.sigma
        if sigma is not None and beyond(self.squares, self.freedom, sigma):
            return True
        ratio, chance = self._f_test
        return ratio > _LEAST_RATIO and chance < FALSE_ALARM

    def is_suspect(self, answer: Mask, tolerance: float) -> bool:
        """Whether the misfit is unusual, or some decision by itself seems to beat `answer`."""
        from scipy.special import chdtrc, ndtri

        if self.freedom <= 0 or not self.squares:
            return False
        variance = self.spread / max(self.repeats, 1)
        chance = self._f_test[1]
        if self.sigma:
            variance = max(variance, self.sigma**2)
            chance = 2 * min(chance, float(chdtrc(self.freedom, self.squares / variance)))
        fit, counts = self.record.fit, self.totals.counts
        leads = self.totals.means - fit.constant - fit.means[answer].sum() - tolerance
        errors = -ndtri(_DIRECT_SUSPICION / len(counts)) * np.sqrt(variance / counts)
        direct = (np.minimum(leads, fit.residuals) > errors).any()
        return bool(chance < _SUSPICION or direct)

    @property
    def _worth(self) -> float:
        """The pulls that `squares` would be divided by, to give the mean squared misfit."""
        return max(self.totals.pulls * self.freedom / max(len(self.totals.counts), 1), 1.0)

    @cached_property
    def _f_test(self) -> tuple[float, float]:
        """The misfit over the variance of repeats, and the chance of so much from noise alone."""
        from scipy.special import fdtrc

        totals = self.totals
        # Totals of only two values may be rare events, which often agree by chance.
        telling = self.spread or len(np.unique(totals.means)) > 2
        if not (telling and self.squares and self.freedom > 0 and self.repeats >= LEAST_REPEATS):
            return 0.0, 1.0
        if not self.spread:
            return np.inf, 0.0
        # Each decision counts about once in the misfit, so it does here, since noise may differ.
        repeats = totals.counts[repeated := totals.counts > 1] - 1
        weights: Floats = np.minimum(repeats, 2.0)
        variance = weights @ totals.variances[repeated] / weights.sum()
        ratio = self.squares / self.freedom / variance
        return ratio, float(
            fdtrc(self.freedom, weights.sum() ** 2 / (weights**2 / repeats).sum(), ratio)
        )


def beyond(squares: float, freedom: int, sigma: float) -> bool:
    """Whether a sum of squares is over Laurent and Massart's bound for sub-Gaussian noise."""
    surprise = -np.log(FALSE_ALARM)
    allowed = freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise
    return bool(freedom > 0 and squares > sigma**2 * allowed)
