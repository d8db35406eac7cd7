"""Any noise model, for values that have been multiplied by a weight and shifted by an offset."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.noise.base import ArmNoise


def scaled(noise: ArmNoise, weights: Floats, offsets: Floats) -> ArmNoise:
    """Return the model of weight × value + offset."""
    return noise.scaled(weights, offsets) or _Scaled(noise, weights, offsets)


@dataclass(frozen=True, eq=False)
class _Scaled(ArmNoise):
    """It asks the model about the values as measured, and bets by its sub-Gaussian scale."""

    inner: ArmNoise
    weights: Floats
    offsets: Floats

    def __post_init__(self) -> None:
        vars(self).update(approximate=self.inner.approximate, independent=self.inner.independent)

    def __getitem__(self, arms: Mask) -> ArmNoise:
        return _Scaled(self.inner[arms], self.weights[arms], self.offsets[arms])

    def __neg__(self) -> ArmNoise:
        return _Scaled(self.inner, -self.weights, -self.offsets)

    def warm_up(self, stats: Stats) -> Ints:
        return self.inner.warm_up(self._measured(stats))

    def sigmas(self, stats: Stats) -> Floats:
        return np.abs(self.weights) * self.inner.sigmas(self._measured(stats))

    def radii(self, stats: Stats, level: float) -> Floats:
        radii = self.inner.radii(self._measured(stats), level)
        return np.multiply(np.abs(self.weights), radii, out=radii.copy(), where=np.isfinite(radii))

    def _measured(self, stats: Stats) -> Stats:
        """Undo the scaling, and the traces that rounding the offsets has left."""
        shifts, weights = self.offsets * stats.counts, np.where(self.weights, self.weights, np.inf)
        sums, traces = stats.sums - shifts, 100 * ROUNDING * np.abs(shifts)
        sums = np.where(np.abs(sums) > traces, sums, 0.0)
        squares = np.where(
            stats.squares > traces * 100 * ROUNDING * abs(self.offsets), stats.squares, 0
        )
        return Stats(stats.counts, sums / weights, squares / weights**2, inflation=stats.inflation)
