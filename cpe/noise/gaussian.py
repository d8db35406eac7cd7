"""Sub-Gaussian noise of a known scale."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.core.stats import Stats
from cpe.noise.base import ArmNoise, Noise, checked_scales

_FALSE_ALARM = 1e-6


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
        # The chi-squared tail bound of Laurent and Massart, which sub-Gaussian values obey.
        freedom = np.maximum(stats.counts - 1, 0)
        surprise = np.log(max(len(freedom), 1) / _FALSE_ALARM)
        allowed = self.scales**2 * (freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise)
        rounding = stats.counts * (1e-9 * stats.means) ** 2
        return np.asarray(stats.squares > allowed + rounding)
