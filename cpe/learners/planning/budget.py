"""How a fixed budget is cut into rounds."""

from __future__ import annotations

EVEN_SHARE = 0.1
"""The part of a budget that is spread evenly, before anything is known."""


def round_price(spent: float, least: float, left: float, growth: float = 0.2) -> float:
    """Return the price of the next round: a share of what is `spent`, or all that is `left`."""
    price = float(max(growth * spent, least))
    return left if left < 1.5 * price else price
