"""Tests of what is assumed about whole decisions, above all that totals are sums over the arms.

They only ever delay or withhold a certificate, so they need no share of delta.
docs/explanation/proof-decisions.md has the argument.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.learners.models.decisions.records import PartRecord, Record, TotalRecord
from cpe.noise.base import range_ends

_FALSE_ALARM = 1e-6
"""The level at which a test is sure."""

_SUSPICION, _DIRECT_SUSPICION = 0.08, 0.005
"""The levels at which a misfit, or one decision that beats the answer, is worth more pulls."""

_LEAST_RATIO = 3.0
"""Noise that differs between decisions can fool the F test, but seldom by this factor."""

_LEAST_REPEATS = 10
"""Fewer repeats than these say nothing about the noise."""

_DEVIATIONS, _UPPER = 4.0, 0.05
"""A decision is taken to miss its sum by so many times the upper end, at this level, of the
typical misfit."""


MISFIT_SHARE = 0.5
"""The part of the tolerance that a small misfit takes. A larger misfit is a concern."""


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
        return self.sigma is not None and _beyond(self.spread, self.repeats, self.sigma)

    @property
    def is_sure(self) -> bool:
        """Whether the totals surely are no sums."""
        sigma = None if self.too_noisy else self.sigma
        if sigma is not None and _beyond(self.squares, self.freedom, sigma):
            return True
        ratio, chance = self._f_test
        return ratio > _LEAST_RATIO and chance < _FALSE_ALARM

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
        if not (telling and self.squares and self.freedom > 0 and self.repeats >= _LEAST_REPEATS):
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


def _beyond(squares: float, freedom: int, sigma: float) -> bool:
    """Whether a sum of squares is over Laurent and Massart's bound for sub-Gaussian noise."""
    surprise = -np.log(_FALSE_ALARM)
    allowed = freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise
    return bool(freedom > 0 and squares > sigma**2 * allowed)


def about_totals(record: TotalRecord, tolerance: float) -> dict[str, str]:
    """Compare the spread of repeats, the misfit of the additive model, and the noise model."""
    found, misfit = _about_repeats(record), Misfit(record)
    if misfit.too_noisy:
        found["spread"] = (
            f"Repeats of a decision vary with a deviation of "
            f"{np.sqrt(misfit.spread / misfit.repeats):.3g}, but the noise model allows "
            f"{misfit.sigma:.3g}. Start again with a larger sigma."
        )
    if misfit.is_sure and misfit.margin > MISFIT_SHARE * tolerance:
        found["not_additive"] = (
            f"The totals are not sums over the arms: they are about {misfit.typical:.3g} from the "
            "nearest sums, so arms interact or the totals drift. Make the arms that interact one "
            "group, or compare a few good decisions as the arms of a new study."
        )
    return found


def about_parts(record: PartRecord) -> dict[str, str]:
    """Test for fresh repeats, and a promise of independence, by each decision's totals."""
    noise, tally = record.problem.noise, record.tally
    if noise is None or not noise.independent or noise.contradicted(record.stats).any():
        return _about_repeats(record)
    allowed = tally.decisions @ record.variances
    used = allowed > 0
    spread = float((tally.totals.squares[used] / allowed[used]).sum())
    if not _beyond(spread, int((tally.totals.counts[used] - 1).sum()), 1.0):
        return _about_repeats(record)
    return {
        "shared_noise": "The values of one pull rise and fall together. Start again without "
        "independent=True."
    }


def _about_repeats(record: Record) -> dict[str, str]:
    """Point out that repeats never vary, where there should be noise."""
    totals, noise = record.tally.totals, record.problem.noise
    if noise is None or totals.pulls - len(totals.counts) < _LEAST_REPEATS:
        return {}
    noisy = noise.approximate or noise.sigmas(record.noisy).any()
    # A range allows for constant values, and for rare events, which often agree by chance.
    ranged = np.isfinite(range_ends(noise, len(record.noisy.counts))[1]).any()
    excused = ranged and (isinstance(record, PartRecord) or len(np.unique(totals.means)) <= 2)
    if excused or not (noisy and totals.silent.all()):
        return {}
    return {
        "constant": "Repeats of a decision never vary. If the measurement is cached, repeats are "
        "not independent; if it has no noise, say cpe.Gaussian(0)."
    }
