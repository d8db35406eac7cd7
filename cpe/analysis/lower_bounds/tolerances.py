"""What a tolerance demands of an arm on which good enough decisions differ."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats

_HALVINGS = 50
"""The steps of a bisection that uses nearly all the digits of a float."""


def divergence(chance: Floats | float, delta: float) -> Floats:
    """Return kl(chance, δ), or 0 where the chance is at most δ."""
    odds = np.maximum(chance, delta)
    misses = (1 - odds) * (np.log1p(-np.minimum(odds, 1 - 2.0**-53)) - np.log1p(-delta))
    return np.asarray(odds * (np.log(odds) - np.log(delta)) + misses)


def detectable_gaps(costs: Floats, tolerance: float, delta: float) -> Floats:
    """Return the change of each arm's mean that its own pulls must detect.

    Moving the mean by tolerance + cost makes every decision on the best one's side of the arm
    wrong. Moving it back by tolerance − cost does so for the other side. A learner answers on
    one side or the other often enough that it must rule out one of these.

    Args:
        costs: The arms' flip costs, each at most the tolerance.
        tolerance: The tolerance, above 0.
        delta: The error probability, below 1/2.
    """
    low, high = np.full(len(costs), 0.5), np.full(len(costs), 1 - delta)
    ratios = ((tolerance - costs) / (tolerance + costs)) ** 2
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        weaker = divergence(middle, delta) * ratios < divergence(1 - middle, delta)
        low, high = np.where(weaker, middle, low), np.where(weaker, high, middle)
    with np.errstate(divide="ignore"):
        return (tolerance + costs) * np.sqrt(divergence(1 - delta, delta) / divergence(low, delta))
