"""How a fixed budget is cut into rounds."""

from __future__ import annotations

from cpe.learners.planning.allocation import GapRule

EVEN_SHARE = 0.1
"""The part of a budget that is spread evenly, before anything is known."""

BUDGET_RULE = GapRule(shift=0.0, floor=2.0)

_GROWTH = 0.2


def round_price(spent: float, least: float, left: float) -> float:
    """Return the price of the next round: a share of what is `spent`, or all that is `left`."""
    price = float(max(_GROWTH * spent, least))
    return left if left < 1.5 * price else price
