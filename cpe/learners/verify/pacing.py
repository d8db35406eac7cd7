"""How large a round is. A heuristic: any size that is fixed in advance is valid."""

from __future__ import annotations

import math

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.stats import Stats
from cpe.learners.verify.certificate import Certificate

GROWTH = 0.15
"""The default. Longer rounds than it gives must look ahead, or they overshoot."""

_NATS_PER_GROWTH = 7.5
"""Caps the evidence to plan for in one round, so that the last one overshoots little."""

_LEAST_PULLS_AN_ARM = 2

_REGRET_DECAY = 0.9
"""The leader's expected regret is averaged with this part of the last round's."""

_REGRET_POWER, _HOLD_NEAR, _LEAST_APPROACH = 0.8, 0.4, 0.3
"""The regret falls as this power of the cost. A long round ends where it should be that part of
the tolerance, but still adds that share to the cost."""

_SPARE_FACTOR, _SPARE_NATS = 1.2, 1.0
"""A round that is meant to be the last plans for this much more than it lacks."""

_MOST_LENIENCE = 2.0


def round_nats(
    pulls: Floats, costs: Floats, stats: Stats, open_arms: Mask, growth: float, min_round: int
) -> float:
    """Return the evidence to plan for in the next round, in nats.

    Args:
        pulls: The pulls of each arm that should give one nat against every rival.
        costs: The price of a pull of each arm.
        stats: The measurements so far.
        open_arms: The arms that are not settled.
        growth: The option of `Verify`.
        min_round: The option of `Verify`.
    """
    price = float(pulls @ costs)
    wanted = min(growth * float(stats.counts @ costs) / price, _NATS_PER_GROWTH * growth)
    least = _LEAST_PULLS_AN_ARM * float(costs[open_arms].sum()) / price
    return max(wanted, least, min_round / float(pulls.sum()))


def enough_nats(certificate: Certificate, pulls: Floats, gaps: Floats, variances: Floats) -> float:
    """Return the nats of a plan that should refute every known rival, if its gap is as it seems.

    Args:
        certificate: The evidence so far.
        pulls: The plan's pulls of each arm for one nat.
        gaps: Each known rival's estimated gap, with the tolerance if the leader is held.
        variances: The variance of one pull of each arm.
    """
    rivals = certificate.rivals
    if not (rivals.count and (gaps > 0).all()):
        return math.inf
    lacking = certificate.ledger.lacking(certificate.known_capitals())
    with np.errstate(divide="ignore", over="ignore"):
        nats = 2 * (lacking + _SPARE_NATS) * rivals.sums(variances / pulls) / gaps / gaps
    return _SPARE_FACTOR * float(nats.max())


def nats_to_hold(pulls: Floats, costs: Floats, stats: Stats, regret: float) -> float:
    """Return the nats after which the leader may be held, given its regret in tolerances."""
    factor = min(regret / _HOLD_NEAR, 1e9) ** (1 / _REGRET_POWER)
    return float(max(factor - 1, _LEAST_APPROACH) * (stats.counts @ costs) / (pulls @ costs))


def length(growth: float, min_round: int, pulls: int) -> float:
    """Return the factor by which a round may multiply the pulls, over the default's. It is ≥ 1."""
    return (1 + max(growth, min_round / max(pulls, 1), GROWTH)) / (1 + GROWTH)


def smoothed(earlier: float, regret: float, length: float) -> float:
    """Average the regret with the last round's, which counts for less the longer rounds are."""
    kept = 0.5 ** (1 + math.log(length) / math.log1p(GROWTH))
    return float(kept * _REGRET_DECAY * earlier + (1 - kept) * regret)


def lenience(length: float) -> float:
    """Return how far to relax the test for holding a leader, since the next chance is far off."""
    return min(math.sqrt(length), _MOST_LENIENCE)
