"""Noise of an unknown scale, estimated from the measurements. A heuristic."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask
from cpe.core.labels import Arms
from cpe.core.stats import Stats
from cpe.noise.base import ArmNoise, Noise

_FIRST_PULLS = 20
_SILENT_PULLS = 320
"""While no arm's values have varied, the first pulls are doubled, up to this many.

If all arms have shown the very same value, the doubling has no end.
"""

_BORROWED_PULLS = 10
"""A quiet arm is credited with this many pulls at the mean variance of all arms."""


@dataclass(frozen=True)
class Estimated(Noise):
    """Noise with no known range or scale: each arm's variance is learnt from its values.

    It allows for values that are correlated in time, as latencies are, by taking more of them.

    The guarantee is approximate. No method can rule out a rare, huge value that it has
    not seen yet, so prefer `Bounded`, with `clip=True` if need be, when a cap makes sense.
    """

    approximate: ClassVar[bool] = True

    def bind(self, arms: Arms) -> ArmNoise:
        return _EstimatedArms()


class _EstimatedArms(ArmNoise):
    approximate = True

    def __getitem__(self, arms: Mask) -> ArmNoise:
        return self

    def warm_up(self, stats: Stats) -> Ints:
        least = _FIRST_PULLS
        if len(stats.counts) and stats.silent.all():
            # Either there is no noise, or the events are rare. Equal values tell no arms apart.
            least = max(2 * int(stats.counts.min()), _FIRST_PULLS)
            if _span(stats):
                least = min(least, _SILENT_PULLS)
        return np.maximum(least - stats.counts, 0)

    def sigmas(self, stats: Stats) -> Floats:
        own, counts = stats.variances, np.maximum(stats.counts, 1)
        if len(own) and stats.silent.all():
            # Each arm may yet show a value as far from its own as another arm's is.
            own = _span(stats) ** 2 / counts
        typical = own.mean() if len(own) else 0.0
        borrowed = (counts * own + _BORROWED_PULLS * typical) / (counts + _BORROWED_PULLS)
        # Two standard errors of a normal sample's variance, on top.
        variances = np.maximum(own, borrowed) * (1 + 2 * np.sqrt(2 / counts))
        return np.asarray(np.sqrt(variances * (1 if stats.inflation is None else stats.inflation)))


def _span(stats: Stats) -> float:
    """Return the distance between the arms' extreme means, or 0 if it is only rounding.

    A single arm is weighed against doing without it, which is worth 0.
    """
    span = float(np.ptp(np.append(stats.means, [0.0] * (len(stats.counts) == 1))))
    return span if span > ROUNDING * float(np.abs(stats.means).max()) else 0.0
