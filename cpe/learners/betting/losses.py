"""What a bet on each bounded value pays for the noise."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats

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
