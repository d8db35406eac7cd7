"""How much each bettor stakes on a round. A heuristic: any stakes fixed in advance are valid."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats

_MOST_OVER_BEST = 1.5
"""A stake may be this many times the best one against a rival. At 2 it would win nothing."""


def planned_stakes(edges: Floats, gains: Floats, finest: float, nats: Floats | float) -> Floats:
    """Return each bettor's gain over the variance that the round leaves a rival at its edge.

    Args:
        edges: The gap that each bettor plays for.
        gains: The part of it that the bettor can count on.
        finest: The smallest gap that the round is planned for.
        nats: The evidence that it is planned to give against every rival.
    """
    stakes: Floats = 2 * nats * np.maximum(gains, 0) / np.maximum(edges, finest) ** 2
    return stakes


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
