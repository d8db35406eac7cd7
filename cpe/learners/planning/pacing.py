"""How large a round is. A heuristic: any size that is fixed in advance is valid."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.stats import Stats
from cpe.learners.planning.tuning import GROWTH, HOLDING, ROUNDS

_STEPS = 2**16
"""The number of factors among which `_scaled_to` searches."""


@dataclass(frozen=True)
class Pacing:
    """What sets the size of a round: the options of `Verify`, and the learner's `slots`."""

    growth: float
    min_round: int
    slots: int = 1

    @property
    def fills_slots(self) -> bool:
        """Whether there are slots to fill, and no `min_round` that overrules them."""
        return self.slots != 1 and not self.min_round

    def least(self, spent: int) -> int:
        """Return the fewest pulls in a round, after `spent` of them.

        Workers stand idle at the end of a round, so a long run fills its slots several times.
        """
        if not self.fills_slots:
            return self.min_round
        usable = min(self.slots, max(ROUNDS.first_slots, ROUNDS.slots_growth * spent))
        return int(max(usable, min(ROUNDS.waves * self.slots, ROUNDS.waves_growth * spent)))

    def filled(self, pulls: Floats, spent: int, room: Floats | float = math.inf) -> Floats:
        """Scale a round to fill the slots a whole number of times. Equal counts stay equal.

        Args:
            pulls: The pulls that each arm would get with no slots to fill.
            spent: The pulls so far.
            room: The most pulls that each arm can take.
        """
        if not self.fills_slots:
            return pulls
        total = max(float(np.minimum(np.ceil(pulls), room).sum()), self.least(spent))
        if total < self.slots:  # The run is still too short to fill them all.
            return _scaled_to(total, pulls, room)
        nearest = max(round(total / self.slots), 1)
        for waves in (nearest, nearest + 1):
            scaled = _scaled_to(waves * self.slots, pulls, room)
            if ROUNDS.full * waves * self.slots <= scaled.sum() <= waves * self.slots:
                break
        return scaled

    def filling_price(self, price: float, mean_price: float, spent: int) -> float:
        """Return the price of a round near `price` that fills the slots, by a pull's mean price."""
        if not self.fills_slots:
            return price
        return mean_price * float(self.filled(np.array([price / mean_price]), spent)[0])

    def nats(self, pulls: Floats, costs: Floats, stats: Stats, open_arms: Mask) -> float:
        """Return the evidence to plan for in the next round of single arms.

        Args:
            pulls: The pulls of each arm that should give one nat against every rival.
            costs: The price of a pull of each arm.
            stats: The measurements so far.
            open_arms: The arms that are not settled.
        """
        price, growth = float(pulls @ costs), self.growth
        wanted = min(growth * float(stats.counts @ costs) / price, ROUNDS.most_nats * growth)
        least = ROUNDS.least * float(costs[open_arms].sum()) / price
        return max(wanted, least, self.least(stats.pulls) / float(pulls.sum()))

    def stride(self, regret: float, error: float, tolerance: float) -> float:
        """Return the least share that a round adds to the cost, while the end is far off."""
        distance = regret / (HOLDING.hold * tolerance + HOLDING.diffuse * error)
        return float(np.clip(np.sqrt(distance) - 1, self.growth, ROUNDS.longest * self.growth))

    def length(self, pulls: int) -> float:
        """Return the factor by which a round may multiply the pulls, over the default's."""
        return (1 + max(self.growth, self.least(pulls) / max(pulls, 1), GROWTH)) / (1 + GROWTH)


def _scaled_to(total: float, pulls: Floats, room: Floats | float) -> Floats:
    """Return the largest multiple of `pulls` that is within `total` once it is rounded up."""

    def scaled(steps: int) -> Floats:
        factor = steps / _STEPS * total / pulls.max()
        return np.asarray(np.minimum(np.ceil(factor * pulls), room))

    steps = bisect_right(range(1, _STEPS + 1), total, key=lambda steps: scaled(steps).sum())
    return scaled(max(steps, 1))


def round_price(spent: float, least: float, left: float) -> float:
    """Return the price of a fixed budget's next round: a share of what is `spent`, or the rest."""
    price = float(max(GROWTH * spent, least))
    return left if left < 1.5 * price else price


def enough_nats(lacking: Floats, gaps: Floats, variances: Floats) -> float:
    """Return the nats of a plan that should refute every known rival, if its gap is as it seems.

    Args:
        lacking: The log-evidence that is still needed against each known rival.
        gaps: Its estimated gap, with the tolerance if the leader is held.
        variances: The variance of that gap, as one nat of the plan measures it.
    """
    if not (len(gaps) and (gaps > 0).all()):
        return math.inf
    return ROUNDS.spare * float((2 * (lacking + 1) * variances / gaps / gaps).max())


def nats_to_hold(pulls: Floats, costs: Floats, stats: Stats, regret: float) -> float:
    """Return the nats after which the leader may be held, given its regret in tolerances."""
    factor = min(regret / ROUNDS.hold_near, 1e9) ** (1 / ROUNDS.regret_power)
    return float(max(factor - 1, ROUNDS.least_approach) * (stats.counts @ costs) / (pulls @ costs))


def smoothed(earlier: float, regret: float, length: float) -> float:
    """Average the regret with the last round's, which counts for less the longer rounds are."""
    kept = 0.5 ** (1 + math.log(length) / math.log1p(GROWTH))
    return float(kept * HOLDING.decay * earlier + (1 - kept) * regret)


def lenience(length: float) -> float:
    """Return how far to relax the test for holding a leader, since the next chance is far off."""
    return min(math.sqrt(length), HOLDING.lenience)
