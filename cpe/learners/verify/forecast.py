"""A guess at the pulls that a run still needs. No guarantee rests on it.

The constants were fitted to runs on single arms; benchmarks/answers.py tries them on others.
"""

from __future__ import annotations

import math

import numpy as np

from cpe.arrays import Floats

_LEAST_GAP = 0.15
"""In standard errors. A rival that looks tied is taken to be this far behind."""

_DAMPING = 0.85
"""A power. Long forecasts run too long, as arms drop out, and short ones too short."""

_FEWEST, _FADING = 0.5, 0.25
"""The lower end's part of the guess, which falls by this power as the guess looks further ahead."""

_MOST, _MOST_FOR_EXACT = 4.5, 8.0
"""The upper end's factor. With no tolerance, nothing limits how near a tie can be."""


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
    factor = float((2 * lacking / np.maximum(gaps / errors, _LEAST_GAP) ** 2).max())
    return math.ceil(max(math.pow(factor, _DAMPING), growth) * open_pulls)


def likely_range(guess: int, pulls: int, tolerance: float) -> tuple[int, int]:
    """Return ends that are meant to hold the further pulls four times in five.

    Args:
        guess: A learner's forecast.
        pulls: The values that it had then.
        tolerance: Its tolerance.
    """
    fewest = min(_FEWEST * math.pow(pulls / max(guess, 1), _FADING), 1) * guess
    most = (_MOST if tolerance else _MOST_FOR_EXACT) * guess
    return math.floor(fewest), math.ceil(most)
