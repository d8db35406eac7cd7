"""A guess at the pulls that a run still needs. No guarantee rests on it.

The constants were fitted to runs on single arms; benchmarks/answers.py tries them on others.
"""

from __future__ import annotations

import math

import numpy as np

from cpe.arrays import Floats

_LEAST_GAP, _CLOSE = 0.15, 1.5
"""In standard errors: the least that a rival is taken to trail by, and when it still looks tied."""

_DAMPING, _CROWDING = 0.6, 0.5
"""Powers. The closest-looking rival is seldom as close as it looks, but of many, one is close."""

_FEWEST, _FADING = 0.45, 0.15
"""The lower end's part of the guess, which falls by this power as the guess looks further ahead."""

_MOST, _MOST_FOR_EXACT = 4.5, 8.0
"""The upper end's factor. With no tolerance, nothing limits how near a tie can be."""

_FEW_PULLS_AN_ARM, _HASTE = 10, 0.75
"""With fewer pulls than these, most gaps are lost in noise, and the upper end rises by a power."""


def further_pulls(
    lacking: Floats, gaps: Floats, errors: Floats, open_pulls: int, growth: float
) -> int:
    """Extrapolate each known rival's evidence, at today's proportions of the open arms.

    Args:
        lacking: The log-evidence that is still needed against each rival.
        gaps: Its estimated gap, tolerance included.
        errors: The standard error of that gap.
        open_pulls: The pulls so far of the arms that are not settled.
        growth: The least factor: one more round.
    """
    distances = np.maximum(gaps / errors, _LEAST_GAP)
    longest, close = (2 * lacking / distances**2).max(), np.count_nonzero(distances < _CLOSE)
    factor = math.pow(longest, _DAMPING) * math.pow(1 + close, _CROWDING)
    return math.ceil(max(factor, growth) * open_pulls)


def likely_range(guess: int, pulls: int, arms: int, tolerance: float) -> tuple[int, int]:
    """Return ends that are meant to hold the further pulls four times in five.

    Args:
        guess: A learner's forecast.
        pulls: The values that it had then.
        arms: The number of its arms.
        tolerance: Its tolerance.
    """
    fewest = _FEWEST * math.pow(min(pulls / max(guess, 1), 1), _FADING)
    haste = math.pow(max(_FEW_PULLS_AN_ARM * arms / max(pulls, 1), 1), _HASTE)
    most = haste * (_MOST if tolerance else _MOST_FOR_EXACT)
    return math.floor(fewest * guess), math.ceil(most * guess)
