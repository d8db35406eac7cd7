"""What a bet pays for the noise, and how large it may be before that outweighs its gain."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats
from cpe.learners.planning.tuning import STAKES

_RUIN = -0.99
"""Only a value outside its assumed range can take more than this part of a bettor's capital."""


def losses(returns: Floats) -> Floats:
    """Return z - log(1 + z) for each return z. Below `_RUIN`, the tangent stands in for the log."""
    kept = np.maximum(returns, _RUIN)
    return np.asarray(returns - np.log1p(kept) - (returns - kept) / (1 + _RUIN))


def curvature(at_risk: Floats) -> Floats:
    """Return Fan's k, for which z - log(1 + z) <= k·z² whenever z >= -`at_risk` > -1."""
    at_risk = np.maximum(at_risk, 1e-4)
    factors: Floats = (-np.log1p(-at_risk) - at_risk) / at_risk**2
    return factors


def safe_stakes(edges: Floats, gaps: Floats, errors: Floats, variances: Floats) -> Floats:
    """Return the most that each bettor can stake, and still beat the rivals that may be its own.

    Without this, stakes that suit quiet arms ruin the bettors that a noisy arm needs later.

    Args:
        edges: The gap that each bettor plays for.
        gaps: Each known rival's estimated gap.
        errors: Its standard error.
        variances: The variance of that gap as the coming round alone will measure it.
    """
    least, most = (gaps - 2 * errors) / 2, 2 * (np.maximum(gaps, 0) + 2 * errors)
    own = (least <= edges[:, None]) & (edges[:, None] <= most)
    limits = np.where(own, STAKES.over_best * edges[:, None] / variances, np.inf)
    safe: Floats = limits.min(axis=1, initial=np.inf)
    return safe
