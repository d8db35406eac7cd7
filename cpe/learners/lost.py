"""What bounds must concede for lost values. docs/explanation/proof-studies.md has the proof."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.stats import Stats
from cpe.noise import ArmNoise
from cpe.noise.base import range_ends

SIGMAS = 16.0
"""Two sub-Gaussian values of one mean are further apart than this with a chance under 1e-13."""

SPREADS = 20.0
"""With no range, the reach is at least so many times the tolerance and the spread of the means.

Nothing is then certified about an arm that loses more than one value in that many."""

SURE_ERRORS = 2.0
"""A count of losses is put down to chance, up to so many of its standard errors."""


@dataclass(frozen=True, eq=False)
class LostValues:
    """How far the stand-ins in `Stats` can be from the values that were lost.

    Attributes:
        noise: The noise model.
        centred: Whether each stand-in is the middle of its range, if there is a range. Otherwise
            it is another value of the same arm or decision, or a mean of such values.
        tolerance: The problem's.
    """

    noise: ArmNoise
    centred: bool
    tolerance: float

    def reach(self, stats: Stats) -> Floats:
        """Return that distance for each entry of the noise model, given all its values so far."""
        low, high = self._ends(stats)
        if np.isfinite(high - low).all():
            return (high - low) / (2 if self.centred else 1)
        means = stats.means[stats.counts > 0]
        spread = np.ptp(means) if len(means) > 1 else np.abs(means).sum()
        return np.maximum(SIGMAS * self.noise.sigmas(stats), SPREADS * (spread + self.tolerance))

    def hidden(self, stats: Stats) -> Floats:
        """Return how far each mean can be from the one that the lost values would have given."""
        if stats.lost is None:
            return np.zeros(len(stats.counts))
        return self.reach(stats) * stats.lost / np.maximum(stats.counts, 1)

    def radii(self, radii: Callable[[Stats], Floats], stats: Stats) -> Floats:
        """Return `radii`, which must not fall as the spread grows, whatever the lost values are."""
        if stats.lost is None or self.noise.quantile:  # A quantile's ranks allow for them.
            return radii(stats)
        squares = stats.squares
        if self.bounded(stats):
            squares = squares + 3 * stats.lost * self.reach(stats) ** 2
        return radii(replace(stats, squares=squares, lost=None)) + self.hidden(stats)

    def conceded(self, batch: Stats, signs: Floats, before: Stats) -> Stats:
        """Return a round that wins no more for bets of those signs than the true one would have."""
        if batch.lost is None and before.lost is None:
            return batch
        so_far, lost = before + batch, 0 if batch.lost is None else batch.lost
        shifts = self.reach(so_far) * lost / np.maximum(batch.counts, 1)
        if not self.bounded(batch):  # One round with no loss must not outweigh the earlier ones.
            shifts = np.maximum(shifts, self.hidden(so_far))
        means, squares = self.noise.confine(batch.means - signs * shifts), batch.squares
        if self.bounded(batch):
            worst = np.where(signs > 0, *self._ends(batch))
            # The second moment about the worst value stays. Lower values would only reduce it.
            squares = squares + batch.counts * ((batch.means - worst) ** 2 - (means - worst) ** 2)
        return Stats(batch.counts, means * batch.counts, squares, inflation=batch.inflation)

    def without(self, stats: Stats, arms: Mask | bool = True) -> Stats:
        """Return statistics in which the means of `arms` are those of their known values."""
        if stats.lost is None:
            return stats
        low, high = self._ends(stats)
        arms, sums = arms & (stats.lost > 0) & (stats.lost < stats.counts), stats.sums
        if self.centred and np.isfinite(high - low).all():
            known = np.where(arms, stats.counts - stats.lost, 1)
            means = self.noise.confine((sums - stats.lost * (low + high) / 2) / known)
            sums = np.where(arms, means * stats.counts, sums)
        return replace(stats, sums=sums, lost=stats.lost * ~arms)

    def bounded(self, stats: Stats) -> bool:
        """Whether the values have a range."""
        return bool(np.isfinite(self._ends(stats)).all())

    def _ends(self, stats: Stats) -> tuple[Floats, Floats]:
        return range_ends(self.noise, len(stats.counts))


def lasting_share(lost: Floats) -> Floats:
    """Return the part of each rate of loss that more pulls are unlikely to take away."""
    return np.asarray(np.maximum(1 - SURE_ERRORS / np.sqrt(np.maximum(lost, 1)), 0))


def best_case(decision: Mask, means: Floats, worst: Floats, hidden: Floats, lost: Floats) -> Floats:
    """Return means as favourable to a decision as more pulls are likely to make them.

    The lost values count against it, and half of the rest of the way to `worst` counts for it.
    """
    conceded = hidden * (lasting_share(lost) + 0.5)
    return means + (means - worst) / 2 - np.where(decision, conceded, -conceded)
