"""Arms that are worth a quantile. docs/explanation/proof-quantiles.md has the proof."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.errors import InputError
from cpe.core.labels import Arms, as_number
from cpe.core.stats import Stats
from cpe.noise.base import ArmNoise, Noise

_PRIOR_TAIL = 2.0
"""The mixture's prior is worth this many values in the smaller tail. Any number is valid."""

_PLANNING_LEVEL = 0.5
"""Plans take an arm's variance from the width of its interval at this level."""

_PLANNING_ERRORS = 2.0
"""That interval reaches about this many standard errors to each side."""


@dataclass(frozen=True)
class Quantile(Noise):
    """An arm is worth a quantile of its values, and not their mean. They may have any distribution.

    The certificate is proven, and needs no range. A decision is worth the sum of its arms'
    quantiles, which is not the quantile of their sum. A result's `means` are the quantiles.

    Args:
        level: Above 0 and below 1. The quantile is the least number that this share of the values
            does not exceed, so 0.5 gives the median.

    Examples:
        >>> import random, cpe
        >>> rng = random.Random(0)
        >>> def latency(server):
        ...     return rng.paretovariate(0.8) if server == "erratic" else 3 + rng.random()
        >>> tail = cpe.Quantile(0.95)
        >>> cpe.explore(["erratic", "steady"], latency, noise=tail, minimize=True).best
        frozenset({'steady'})
    """

    level: float

    def __post_init__(self) -> None:
        if not 0 < as_number(self.level) < 1:
            raise InputError(
                "Quantile needs a level above 0 and below 1, such as 0.95 for the 95th "
                f"percentile; got {self.level!r}"
            )

    def bind(self, arms: Arms) -> ArmNoise:
        return _QuantileArms(float(self.level))


@dataclass(frozen=True, eq=False)
class _QuantileArms(ArmNoise):
    quantile: float

    def __getitem__(self, arms: Mask) -> ArmNoise:
        return self

    def scaled(self, weights: Floats, offsets: Floats) -> ArmNoise:
        return self

    def sigmas(self, stats: Stats) -> Floats:
        """Return the deviations for which means would be as hard to estimate. They only steer."""
        low, high = quantile_intervals(stats, _PLANNING_LEVEL * len(stats.counts))
        sides = np.array([stats.means - low, high - stats.means])
        known = np.isfinite(sides)
        radii = np.where(known, sides, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        sigmas = radii * np.sqrt(stats.counts) / _PLANNING_ERRORS
        # Ties among the values so far do not show that an arm's quantile is known.
        sigmas = np.where(sigmas > 0, sigmas, np.sqrt(stats.variances))
        return np.where(sigmas > 0, sigmas, sigmas.max(initial=0.0) or 1.0)

    def radii(self, stats: Stats, level: float) -> Floats:
        low, high = self.intervals(stats, level)
        return np.maximum(stats.means - low, high - stats.means)

    def intervals(self, stats: Stats, level: float) -> tuple[Floats, Floats]:
        return quantile_intervals(stats, level)

    def evidence(self, stakes: Floats, signs: Floats, before: Stats, batch: Stats) -> Floats:
        raise InputError("this learner bets on means, and cannot serve cpe.Quantile")


def quantile_intervals(
    stats: Stats, level: float, populations: Floats | None = None
) -> tuple[Floats, Floats]:
    """Return ends that hold all arms' quantiles at all times, but for a chance of `level`.

    The number of values up to the quantile is a count of heads, whose chance is known. The ends
    are the values whose ranks are the least and the greatest plausible count.

    Args:
        stats: Independent values, or ones drawn evenly from a finite list without replacement.
        level: The chance of failing.
        populations: The length of each arm's list, if they are finite.
    """
    sample, size = stats.sample, len(stats.counts)
    if sample is None:
        return np.full(size, -np.inf), np.full(size, np.inf)
    counts, threshold = stats.counts.astype(float), np.log(max(size, 1) / level)
    heads = None if populations is None else sample.rank(populations)
    likeliest = np.rint(counts * sample.level)
    ends = np.array([np.zeros(size), counts])
    if populations is not None and heads is not None:
        ends = np.array([np.maximum(counts - populations + heads, 0), np.minimum(counts, heads)])
        likeliest = np.rint(counts * heads / populations)

    # The evidence is convex in the count, so each side's last plausible one is found by bisection.
    inner, outer = np.array([likeliest, likeliest]), ends + np.array([[-1], [1]])
    while (np.abs(outer - inner) > 1).any():
        middle = inner + np.trunc((outer - inner) / 2)
        plausible = _evidence(sample.level, counts, middle, heads, populations) < threshold
        plausible |= middle == inner
        inner, outer = np.where(plausible, middle, inner), np.where(plausible, outer, middle)
    if populations is not None:
        inner[1] -= counts == populations
    lost = 0 if stats.lost is None else np.ceil(stats.lost)  # Each can move a rank by one.
    first, second = sample.ranked(inner[0] - lost), sample.ranked(inner[1] + 1 + lost)
    return np.minimum(first, second), np.maximum(first, second)


def _evidence(
    level: float, counts: Floats, found: Floats, heads: Floats | None, populations: Floats | None
) -> Floats:
    """Return the log of a beta mixture's likelihood of `found` heads, over their true one."""
    from scipy.special import betaln, gammaln

    def falling(top: Floats, steps: Floats) -> Floats:
        return np.asarray(gammaln(top + 1) - gammaln(top - steps + 1))

    prior = np.array([level, 1 - level]) * _PRIOR_TAIL / min(level, 1 - level)
    tails = counts - found
    mixture: Floats = betaln(prior[0] + found, prior[1] + tails) - betaln(*prior)
    if heads is None or populations is None:
        return np.asarray(mixture - found * np.log(level) - tails * np.log1p(-level))
    true = falling(heads, found) + falling(populations - heads, tails)
    return mixture - true + falling(populations, counts)
