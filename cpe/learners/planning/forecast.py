"""A guess at the pulls that a run still needs. No guarantee rests on it.

The constants were fitted to runs on single arms; benchmarks/answers.py tries them on others.
"""

from __future__ import annotations

import math

import numpy as np

from cpe.core.arrays import Floats

_LEAST_GAP = 0.15
"""With no tolerance, the standard errors that a rival is taken to trail by at least."""

_SCALE, _DAMPING = 0.75, 0.7
"""A factor and a power, which turn the cautious need into the median one."""

_RANGE, _RANGE_FOR_EXACT = (0.2, 4.5), (0.1, 8.0)
"""The ends, as multiples of the guess. With no tolerance, nothing limits how near a tie can be."""


def further_share(
    lacking: Floats, gaps: Floats, errors: Floats, tolerance: Floats | float
) -> Floats:
    """Return the pulls that each rival still needs, as a multiple of those that measure it now.

    The cautious need is for a rival one standard error closer than it looks, but at most tied.

    Args:
        lacking: The log-evidence that is still needed against each rival.
        gaps: Its estimated gap, tolerance included.
        errors: The standard error of that gap.
        tolerance: The gap of a tied rival.
    """
    least = tolerance if np.any(tolerance) else _LEAST_GAP * errors
    cautious = 2 * lacking * (errors / np.maximum(gaps - errors, least)) ** 2
    return np.asarray(_SCALE * cautious**_DAMPING)


def likely_range(guess: int, tolerance: float) -> tuple[int, int]:
    """Return ends that are meant to hold the further pulls four times in five."""
    fewest, most = _RANGE if tolerance else _RANGE_FOR_EXACT
    return math.floor(fewest * guess), math.ceil(most * guess)
