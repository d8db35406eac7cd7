"""How much each bettor stakes on a round. A heuristic: any stakes fixed in advance are valid."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats

_MOST_OVER_BEST = 1.5
"""A stake may be this many times the best one against a rival. At 2 it would win nothing."""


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
    limits = np.where(own, _MOST_OVER_BEST * edges[:, None] / variances, np.inf)
    safe: Floats = limits.min(axis=1, initial=np.inf)
    return safe
