"""The tuned constants of `Verify`. They change the pulls, and never a guarantee.

The shares of delta, on which the proofs rest, are in `betting/shares.py`. Limits that only bound
the time or the memory of one computation stand beside it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats


@dataclass(frozen=True)
class GapRule:
    """How an estimated gap becomes the gap to plan for, in standard errors.

    Attributes:
        shift: Added to the gap. Below 0, a rival that only looks easy still gets pulls.
        floor: The least gap, so that a rival that only looks tied does not get them all.
        power: Applied to the gap over the floor. Below 1, an easy rival is refuted early, while
            it is cheap, and a gap that luck has inflated does not starve its arms.
    """

    shift: float
    floor: float
    power: float = 1.0

    def planned(self, gaps: Floats, errors: Floats) -> Floats:
        """Return the gaps to plan for, given the estimated ones and their variances."""
        deviations = np.sqrt(errors)
        least = self.floor * deviations
        return least * np.maximum((gaps + self.shift * deviations) / least, 1) ** self.power


@dataclass(frozen=True)
class Holding:
    """When a leader is held and let go, and the gaps that are planned for meanwhile.

    Attributes:
        verifying: The usual rule for the gaps.
        exploring: The rule while a leader worth holding is sought. It favours the nearest rivals.
        in_reach: The tolerance matters once the finest gap, or its error, is this many of it.
        hold: A leader is held once it is expected to be within this part of the tolerance.
        let_go: It is let go when another decision leads it by this part of the tolerance.
        patience: Or when the pulls have grown by this factor since the hold.
        usable: All the tolerance is planned on once the regret is this many standard errors.
        diffuse: On many arms, a regret of so many standard errors shows that the end is far off.
    """

    verifying: GapRule = GapRule(shift=-0.8, floor=4.0, power=0.6)
    exploring: GapRule = GapRule(shift=0.0, floor=2.2, power=0.6)
    in_reach: float = 4.0
    hold: float = 0.3
    let_go: float = 0.45
    patience: float = 20.0
    usable: float = 1.5
    diffuse: float = 10.0


@dataclass(frozen=True)
class RoundSizes:
    """How large a round is, for every kind of feedback.

    Attributes:
        least: The least round, in pulls of each open arm or essential decision.
        most_nats: The most evidence to plan for, over `growth`. The last round overshoots less.
        longest: While the end is far off, a round adds up to so many times `growth` to the cost.
        regret_power: The leader's regret is taken to fall as this power of the cost.
        hold_near: A long round ends where the regret should be this part of the tolerance.
        least_approach: But it adds at least this share to the cost.
        spare: A round that is meant to be the last plans for so many times what it needs.
        first_slots: The most slots that are filled at the start, since the run may be short.
        slots_growth: Later, the most is so many times the pulls so far.
        waves: A long run's rounds fill the slots so many times.
        waves_growth: But for that, a round adds at most this share to the pulls.
        full: A round that would leave more than the rest of its slots empty is made longer.
    """

    least: int = 2
    most_nats: float = 7.5
    longest: float = 6.0
    regret_power: float = 0.8
    hold_near: float = 0.4
    least_approach: float = 0.3
    spare: float = 1.2
    first_slots: int = 64
    slots_growth: int = 4
    waves: int = 8
    waves_growth: float = 0.25
    full: float = 0.8


HOLDING, ROUNDS = Holding(), RoundSizes()
