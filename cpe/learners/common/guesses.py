"""What a few witnesses suggest about every arm's nearest rival. It only steers the pulls.

A *witness* is an arm's nearest rival. Among many arms, most never have theirs looked up.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from cpe.arrays import Floats, Ints, Mask
from cpe.derived import lead

_LEAST_WITNESSES, _SPREADS = 3, 2.0


def guessed_gaps(means: Floats, leader: Mask, witnesses: Mapping[int, Mask]) -> Floats:
    """Return a low guess at each arm's gap, from the means at which the witnessed arms would flip.

    It is 0 unless those of the arm's side are much alike, as in a top-k or a dense graph.
    """
    gaps = np.zeros(len(means))
    for side, sign in (leader, -1), (~leader, 1):
        arms = [arm for arm in witnesses if side[arm]]
        if len(arms) >= _LEAST_WITNESSES:
            turning = [sign * means[arm] + lead(means, leader, witnesses[arm]) for arm in arms]
            gaps[side] = min(turning) - _SPREADS * np.std(turning) - sign * means[side]
    return np.maximum(gaps, 0)


def smaller_side(held: Mask) -> Mask:
    """Return the arms that the leader holds, or the others, whichever are fewer."""
    return held if 2 * held.sum() < len(held) else ~held


def guessed_errors(
    errors: Floats, leader: Mask, arms: Ints, witnesses: Mapping[int, Mask]
) -> tuple[Floats, Floats]:
    """Guess at the variance of the gap to the nearest rival of each of `arms`.

    A rival swaps arms of the leader for others, so those of the smaller side each serve many
    rivals, and deserve more pulls by the root of that number. The witnesses show how much a
    rival's further arms add.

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
    return further * shares, further * variances
