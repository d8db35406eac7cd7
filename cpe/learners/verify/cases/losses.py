"""What a bet on each case pays for the noise."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats

_RUIN = -0.99
"""Only a value outside its assumed range can take more than this part of a bettor's capital."""


def losses(returns: Floats) -> Floats:
    """Return z - log(1 + z) for each return z. Below `_RUIN`, the tangent stands in for the log."""
    kept = np.maximum(returns, _RUIN)
    return np.asarray(returns - np.log1p(kept) - (returns - kept) / (1 + _RUIN))
