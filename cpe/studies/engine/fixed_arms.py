"""The few pulls of arms that are in every decision. They only serve the estimate of the value."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.studies.settings import Settings

_MOST_PULLS = 5
_BUDGET_SHARE = 0.05
"""Beyond one pull each, such arms get at most this part of a budget."""


def fixed_arm_pulls(settings: Settings, unseen: Mask, money: float) -> Ints:
    """Return the pulls of the `unseen` arms that `money` has room for."""
    oracle, costs = settings.oracle, settings.costs
    price, spare = costs[unseen].sum(), money - costs[oracle.shown].sum()
    if not 0 < price <= spare:
        return np.zeros(len(costs), np.int64)
    share = _BUDGET_SHARE if oracle.size else 1.0
    each = int(np.clip(min(share * money, spare) / price, 1, _MOST_PULLS))
    return np.where(unseen, each, 0)
