"""A guess at the pulls that a run still needs. No guarantee rests on it.

The constants were fitted to runs on single arms; benchmarks/answers.py tries them on others.
"""

from __future__ import annotations

import math

import numpy as np

from cpe.arrays import Floats

_LEAST_GAP = 0.7
"""In standard errors. A rival that looks tied is taken to be this far behind."""

_DAMPING = 0.8
"""A power. Long forecasts run too long, as arms drop out, and short ones too short."""

_FEWEST, _MOST, _SETBACK = 1 / 3, 2.7, 0.3
"""The range's ends as factors of the guess, and a part of the pulls so far for the upper one."""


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


def likely_range(guess: int, pulls: int) -> tuple[int, int]:
    """Return ends for the further pulls that are meant to hold four times in five.

    Args:
        guess: A learner's forecast.
        pulls: The values that it had then.
    """
    return math.floor(_FEWEST * guess), math.ceil(_MOST * guess + _SETBACK * pulls)
