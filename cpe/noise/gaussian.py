"""Sub-Gaussian noise of a known scale."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.core.stats import Stats
from cpe.noise.base import ArmNoise, Noise, checked_scales

_FALSE_ALARM, _FALSE_SUSPICION = 1e-6, 0.005
_WIDE = 1.3
"""A variance of up to this many times sigma's square is not worth further pulls."""

LEAST_REPEATS = 8
"""So many repeats, of all arms together, nearly always expose a sigma that is 3 times too small."""

_QUIET, _QUIET_REPEATS = 0.7, 40
"""A variance under this part of sigma's square may come of values that are correlated in time.

It takes about so many repeats in all to see that.
"""


@dataclass(frozen=True)
class Gaussian(Noise):
    """Sub-Gaussian noise: tails no heavier than those of a normal law with this deviation.

    Args:
        sigma: The scale, at least 0, or a mapping with one for each arm.
        independent: With `feedback="decision"`, promise that the arms of one pull have
            independent noise. It takes fewer pulls, and shared congestion breaks it.
    """

    sigma: float | Mapping[Any, float]
    independent: bool = False

    def __post_init__(self) -> None:
        by_arm = self.sigma.items() if hasattr(self.sigma, "items") else [(None, self.sigma)]
        for arm, sigma in by_arm:
            if not 0 <= as_number(sigma) < np.inf:
                where = "" if arm is None else f" for arm {arm!r}"
                raise InputError(
                    f"sigma must be a finite number of at least 0, or a mapping of them by arm; "
                    f"got {sigma!r}{where}"
                )

    def bind(self, arms: Arms) -> ArmNoise:
        scales = checked_scales(arms.spread(self.sigma, "sigma"), arms, "sigma")
        return _GaussianArms(scales, bool(self.independent))


@dataclass(frozen=True, eq=False)
class _GaussianArms(ArmNoise):
    scales: Floats
    independent: bool = False

    def __getitem__(self, arms: Mask) -> ArmNoise:
        return _GaussianArms(self.scales[arms], self.independent)

    def sigmas(self, stats: Stats) -> Floats:
        return self.scales

    def contradicted(self, stats: Stats) -> Mask:
        return self._beyond(stats, _FALSE_ALARM, 1.0)

    def suspected(self, stats: Stats, measuring: bool) -> Mask:
        noisy = (self.scales > 0) & (stats.counts > 0)
        repeats = (stats.counts[noisy] - 1).sum()
        quiet = 0 < (stats.squares[noisy] / self.scales[noisy] ** 2).sum() < _QUIET * repeats
        if measuring and repeats < (_QUIET_REPEATS if quiet else LEAST_REPEATS):
            return np.asarray(noisy)
        return self._beyond(stats, _FALSE_SUSPICION, _WIDE)

    def _beyond(self, stats: Stats, chance: float, ratio: float) -> Mask:
        """Return the arms whose variance is over `ratio` times too large, by more than chance.

        The test is made on each arm, and on all together.
        """
        squares = np.maximum(stats.squares - stats.counts * (1e-9 * stats.means) ** 2, 0)
        noisy = self.scales > 0
        freedom = np.maximum(stats.counts - 1, 0) * noisy
        spreads = squares / np.where(noisy, self.scales**2, np.inf)
        wide = spreads > ratio * freedom
        alone = spreads > _chi_squared(freedom, chance / max(len(freedom), 1))
        allowed = np.maximum(_chi_squared(freedom.sum(), chance), ratio * freedom.sum())
        return np.asarray(np.where(noisy, wide & (alone | (spreads.sum() > allowed)), squares > 0))


def _chi_squared(freedom: Any, chance: float) -> Floats:
    """Return about the value that a chi-squared exceeds with that chance, by Wilson and Hilferty.

    SciPy has the exact one, but takes longer to load than a command takes to run.
    """
    freedom = np.maximum(freedom, 1)
    variance = 2 / (9 * freedom)
    root = 1 - variance - NormalDist().inv_cdf(chance) * np.sqrt(variance)
    return np.asarray(freedom * root**3)
