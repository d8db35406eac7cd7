"""Values within a known range, with radii and evidence that adapt to their real variance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.core.stats import Stats
from cpe.noise.base import ArmNoise, Noise, checked_scales

_MOST_AT_RISK = 0.8
"""The largest part of its wealth that a bet may lose on one value."""

_IMAGINED_LOSSES = 8
"""Plan as if an arm had shown this many values at the end of the range where its bets lose.

It then gets enough pulls to keep the bets below their cap, beyond which a stake is wasted.
"""

_RADIUS_STAKES = 0.8 * 0.5 ** np.arange(16)[:, None]

_ROUNDING_OF_ENDS, _ROUNDING_OF_WIDTH = 1e-6, 1e-3
"""A value counts as an end of the range if it is beyond it by no more than either of these parts.

The first is a few steps of a 32-bit float. The second guards a narrow range that is far from 0.
"""


@dataclass(frozen=True)
class Bounded(Noise):
    """Values that lie between `low` and `high`, with any distribution.

    A value that misses the range only by rounding, such as 1.0000001, counts as the nearer end.

    Args:
        low: The least value, or a mapping with one for each arm.
        high: The greatest value, or such a mapping.
        clip: Cap a value outside the range, in place of an error. The answer is then
            about the capped values.
    """

    low: float | Mapping[Any, float] = 0.0
    high: float | Mapping[Any, float] = 1.0
    clip: bool = False

    def __post_init__(self) -> None:
        by_arm = [end for end in (self.low, self.high) if hasattr(end, "items")]
        if by_arm:
            self.bind(Arms(arm for arm, _ in by_arm[0].items()))
        elif not -np.inf < as_number(self.low) < as_number(self.high) < np.inf:
            raise InputError(
                f"Bounded needs finite numbers with low < high; got {self.low!r} and {self.high!r}"
            )

    def bind(self, arms: Arms) -> ArmNoise:
        low, high = arms.spread(self.low, "low"), arms.spread(self.high, "high")
        if (low >= high).any():
            at = int(np.argmax(low >= high))
            raise InputError(
                f"Bounded needs low < high; got {low[at]:g} and {high[at]:g} for arm {arms[at]!r}"
            )
        checked_scales(high - low, arms, "the width of Bounded")
        return _BoundedArms(low, high, self.clip)


@dataclass(frozen=True, eq=False)
class _BoundedArms(ArmNoise):
    low: Floats
    high: Floats
    clip: bool

    def __getitem__(self, arms: Mask) -> ArmNoise:
        return _BoundedArms(self.low[arms], self.high[arms], self.clip)

    def __neg__(self) -> ArmNoise:
        return _BoundedArms(-self.high, -self.low, self.clip)

    def scaled(self, weights: Floats, offsets: Floats) -> ArmNoise:
        ends = weights * self.low + offsets, weights * self.high + offsets
        return _BoundedArms(np.minimum(*ends), np.maximum(*ends), self.clip)

    @property
    def _spans(self) -> Floats:
        """The widths. A weight of 0 leaves none to divide by, and any wider range is as true."""
        if (spans := self.high - self.low).all():
            return spans
        return np.where(spans > 0, spans, 1e-12 * (np.abs(self.low) + (spans.max() or 1.0)))

    @cached_property
    def _rounding(self) -> Floats:
        sizes = np.maximum(np.abs(self.low), np.abs(self.high))
        return np.minimum(_ROUNDING_OF_ENDS * sizes, _ROUNDING_OF_WIDTH * (self.high - self.low))

    def admit(self, arms: Ints, values: Floats) -> Floats:
        capped = np.clip(values, self.low[arms], self.high[arms])
        taken = self.clip or np.abs(values - capped) <= self._rounding[arms]
        return np.where(np.isfinite(values) & taken, capped, np.nan)

    def expects(self, arm: int) -> str:
        if self.clip:
            return super().expects(arm)
        return (
            f"a number from {self.low[arm]:.15g} to {self.high[arm]:.15g} "
            "(a new study can have a wider Bounded, or clip=True to cap values)"
        )

    def limits(self, arm: int) -> tuple[float, float]:
        return float(self.low[arm]), float(self.high[arm])

    def confine(self, means: Floats) -> Floats:
        return np.clip(means, self.low, self.high)

    def sigmas(self, stats: Stats) -> Floats:
        return (self.high - self.low) / 2

    def variances(self, stats: Stats, signs: Floats | None = None) -> Floats:
        # One imagined pull of the largest variance keeps a quiet start from looking noiseless.
        imagined = largest = self.sigmas(stats) ** 2
        if signs is not None:
            losing = np.where(signs > 0, self.low, self.high)
            imagined = np.maximum(largest, _IMAGINED_LOSSES * (stats.means - losing) ** 2)
        return np.minimum((stats.squares + imagined) / np.maximum(stats.counts, 1), largest)

    def radii(self, stats: Stats, level: float) -> Floats:
        """Return the smaller of the sub-Gaussian and an empirical Bernstein radius."""
        span, counts = self._spans, np.maximum(stats.counts, 1)
        bets = 2 * len(_RADIUS_STAKES) * max(len(counts), 1)
        log_odds = np.log(bets) - np.log(level / 2)
        curvature = -np.log1p(-_RADIUS_STAKES) - _RADIUS_STAKES
        # The least error d with stake·d - curvature·d² = need.
        need = (log_odds + curvature * stats.squares / span**2) / counts
        room = _RADIUS_STAKES**2 - 4 * curvature * need
        roots = np.where(room >= 0, 2 * need / (_RADIUS_STAKES + np.sqrt(np.abs(room))), np.inf)
        radii = np.minimum(span * np.minimum(roots.min(axis=0), 1), super().radii(stats, level / 2))
        return np.where(stats.counts > 0, radii, np.inf)

    def evidence(self, stakes: Floats, signs: Floats, before: Stats, batch: Stats) -> Floats:
        """Bet on each value, and bound the wealth from the round's mean and variance.

        Each arm's signed values are rescaled to [0, 1]. Of all such values with a given
        mean and variance, those that lie on 0 and one other point win the least.
        """
        span, counts = self._spans, batch.counts
        floor = np.where(signs > 0, self.low, -self.high)
        earlier = np.clip((signs * before.means - floor) / span, 0, 1)
        centre = (before.counts * earlier + 0.5) / (before.counts + 1)
        bet = np.minimum(stakes[:, None] * (span / counts), _MOST_AT_RISK / centre)

        mean = np.clip((signs * batch.means - floor) / span, 0, 1)
        second_moment = batch.squares / counts / span**2 + mean**2
        point = np.clip(second_moment / np.maximum(mean, 1e-300), np.maximum(mean, 1e-300), 1)
        share = mean / point
        growth = share * np.log1p(bet * (point - centre)) + (1 - share) * np.log1p(-bet * centre)
        return counts * (growth + bet * centre) + stakes[:, None] * floor
