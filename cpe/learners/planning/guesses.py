"""What a few witnesses suggest about every arm's nearest rival. It only steers the pulls.

A *witness* is an arm's nearest rival. Among many arms, most never have theirs looked up.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.spaces.derived import lead

_LEAST_WITNESSES = 3

_BOLDNESS = 0.5
"""Deviations that are added to a guess. One that is too high is put right when the certificate
meets the arm's rival, but one that is too low wastes pulls unnoticed."""

_MOST_DISTRUST = 2.0
"""The largest factor by which a long rival's guessed variance is raised."""


def guessed_gaps(means: Floats, leader: Mask, witnesses: Mapping[int, Mask]) -> Floats:
    """Guess each arm's gap from its mean, by a line through the witnessed arms of its side.

    The slope is 1 where all arms compete for the same places, as in a top-k or a dense graph, and
    0 where the means of different places are unrelated.
    """
    gaps = np.zeros(len(means))
    for side, merits in (leader, means), (~leader, -means):
        arms = [arm for arm in witnesses if side[arm]]
        if len(arms) >= _LEAST_WITNESSES:
            known = np.array([lead(means, leader, witnesses[arm]) for arm in arms])
            centred = merits - merits[arms].mean()
            slope = np.clip(np.linalg.lstsq(centred[arms, None], known)[0].item(), 0, 1)
            rest = known - slope * centred[arms]
            gaps[side] = slope * centred[side] + rest.mean() + _BOLDNESS * rest.std()
    return np.maximum(gaps, 0)


def smaller_side(held: Mask) -> Mask:
    """Return the arms that the leader holds, or the others, whichever are fewer."""
    return held if 2 * held.sum() < len(held) else ~held


def guessed_errors(
    errors: Floats, leader: Mask, arms: Ints, witnesses: Mapping[int, Mask], steady: bool
) -> tuple[Floats, Floats]:
    """Guess at the variance of the gap to the nearest rival of each of `arms`.

    A rival swaps arms of the leader for others, so those of the smaller side each serve many
    rivals, and deserve more pulls by the root of that number. The witnesses show how much a
    rival's further arms add. In a `steady` search, which has no tolerance, a long rival's gap is
    trusted less still. That leaves more of a round to the rivals that are known.

    Returns:
        That variance over the arm's own, as it should be; and the variance as it is.
    """
    few, own = smaller_side(leader[arms]), errors[arms]
    ratio = np.sqrt((~few).sum() / few.sum()) if few.any() else 1.0
    shares = np.where(few, 1 + ratio, 1 + 1 / ratio)
    variances = shares * own
    if few.any():
        variances[few] = np.minimum(variances[few], own[few] + np.median(own[~few]))
    lengths = [errors @ (rival != leader) / errors[arm] for arm, rival in witnesses.items()]
    further = max(float(np.median(lengths or 0)) / 2, 1.0)
    distrust = min(further, _MOST_DISTRUST) if steady else 1.0
    return further * shares, further * distrust * variances
