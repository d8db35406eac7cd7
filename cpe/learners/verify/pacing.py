"""How large a round is. A heuristic: any size that is fixed in advance is valid."""

from __future__ import annotations

from cpe.arrays import Floats, Mask
from cpe.stats import Stats

_NATS_PER_GROWTH = 7.5
"""Caps the evidence to plan for in one round, so that the last one overshoots little."""

_LEAST_PULLS_AN_ARM = 2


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
