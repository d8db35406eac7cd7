"""A guess at the pulls that a run still needs. No guarantee rests on it."""

from __future__ import annotations

import numpy as np

from cpe.arrays import Floats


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
    factor = max(float((2 * lacking / np.maximum(gaps / errors, 1) ** 2).max()), growth)
    return int(np.ceil(factor * open_pulls))


def likely_range(guess: int, pulls: int) -> tuple[int, int]:
    """Return the fewest and the most further pulls that are likely, for a guess after `pulls`."""
    return guess // 4, 4 * guess
