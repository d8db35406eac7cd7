"""Empirical Bayes: what all arms together suggest about each one's noise and mean."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.learners.planning.tuning import BUDGET

_STEPS = 4


def noise_variances(squares: Floats, freedom: Ints, scales: Floats) -> Floats | None:
    """Return each arm's variance, drawn toward the common one as far as the arms seem alike.

    Args:
        squares: The sums of squared deviations.
        freedom: Their degrees of freedom.
        scales: What the variances are expected to be proportional to.

    Returns:
        None before any arm has two values.
    """
    freedom = freedom * (scales > 0)
    if not freedom.any():
        return None
    squares = np.divide(squares, scales, out=np.zeros(len(scales)), where=freedom > 0)
    if not (common := squares.sum() / freedom.sum()):
        return np.zeros(len(scales))
    # If all variances are equal and the noise is normal, each arm adds about 2 to this sum.
    scatter = ((squares / common - freedom) ** 2 / np.maximum(freedom, 1)).sum()
    excess = (scatter - 2 * (np.count_nonzero(freedom) - 1)) / freedom.sum()
    fewest, most = BUDGET.borrowed_pulls
    borrowed = max(2 / max(excess, 2 / most), fewest)
    variances: Floats = scales * (squares + borrowed * common) / (freedom + borrowed)
    return variances


def normal_prior(means: Floats, errors: Floats, centred: bool = False) -> tuple[float, float]:
    """Return the mean and variance of the normal law that best explains the sample `means`.

    Args:
        means: The sample means.
        errors: The variance of each one's error.
        centred: Whether the law's mean is known to be 0.
    """
    centre = 0.0 if centred else float(means.mean())
    seen = float(((means - centre) ** 2).mean())
    # A few means can be alike by chance, so their spread is never taken for less than their error.
    least = max(BUDGET.least_spread * seen, float(errors.mean()) / len(means) ** 0.5)
    spread = max(seen - float(errors.mean()), least)
    for _ in range(_STEPS if spread else 0):
        weights = spread / (spread + errors)
        centre = 0.0 if centred else float(weights @ means / weights.sum())
        spread = max(
            float(weights**2 @ ((means - centre) ** 2 - errors) / (weights @ weights)), least
        )
    return centre, spread


def trust(spread: float, errors: Floats) -> Floats:
    """Return the weight that a posterior gives to each sample mean, beside the prior's."""
    return np.divide(spread, spread + errors, out=np.ones(len(errors)), where=errors > 0)
