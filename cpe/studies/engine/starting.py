"""Starting a learner on what is left of delta and of a budget."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.errors import InputError
from cpe.studies.engine.adapter import Adapter, Idle
from cpe.studies.feedback import Opening
from cpe.studies.settings import Settings

_MOST_PULLS = 5
_BUDGET_SHARE = 0.05
"""Beyond one pull each, the arms that are in every decision get at most this part of a budget."""


def fixed_arm_pulls(settings: Settings, unseen: Mask, money: float) -> Ints:
    """Return a few pulls of the `unseen` arms of every decision, for the answer's total."""
    oracle, costs = settings.oracle, settings.costs
    price, spare = costs[unseen].sum(), money - costs[oracle.shown].sum()
    if not 0 < price <= spare:
        return np.zeros(len(costs), np.int64)
    share = _BUDGET_SHARE if oracle.size else 1.0
    each = int(np.clip(min(share * money, spare) / price, 1, _MOST_PULLS))
    return np.where(unseen, each, 0)


def start_learner(
    settings: Settings, budget: float | None, delta_spent: float, opening: Opening
) -> Adapter:
    """Start the study's learner, which may refuse the problem."""
    budget = budget if budget is None or settings.priced else int(budget)
    return Adapter(settings, settings.learner, budget, delta_spent, opening.lists)


def start_on_the_rest(
    settings: Settings,
    left: float,
    delta_spent: float,
    opening: Opening,
    unseen: Mask,
    may_idle: bool,
) -> Adapter:
    """Start a learner on the rest of a fixed budget, less the `unseen` arms' pulls if it can.

    With `may_idle`, a rest that is too small ends the study, and is no error.
    """
    if reserved := float(fixed_arm_pulls(settings, unseen, left) @ settings.costs):
        with suppress(InputError):
            return start_learner(settings, left - reserved, delta_spent, opening)
    try:
        return start_learner(settings, left, delta_spent, opening)
    except InputError:
        if not may_idle:
            raise
        return Adapter(settings, Idle(), left, delta_spent, opening.lists)
