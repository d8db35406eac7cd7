"""Intervals for the arms' means and the answer's total.

docs/explanation/guarantees.md has the argument.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.labels import ByArm, as_label
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.learners.base import Learner
from cpe.studies.engine.adapter import optional
from cpe.studies.engine.engine import Engine
from cpe.studies.feedback import Totals

UNWATCHED_SHARE = 0.01
"""The level, as a part of delta and on top of it, for the arms that a learner does not see."""


class Intervals(ByArm):
    """A read-only mapping from each arm to its (low, high). `array` has these as two columns."""

    def __getitem__(self, arm: Any) -> tuple[float, float]:
        low, high = self.array[self.arms.positions[as_label(arm)]].tolist()
        return low, high


def arm_ends(engine: Engine, account: Totals, learner: Learner | None, trusted: Stats) -> Floats:
    """Return a row with the low and high end for each arm's mean as measured.

    Args:
        engine: The study's state. It has a noise model.
        account: Its values.
        learner: The learner, or None if there is none whose intervals hold.
        trusted: The trusted values as that learner sees them.
    """
    settings = engine.settings
    ends = _unwatched_ends(engine, account)
    if learner is not None:
        objective = settings.objective[settings.oracle.shown]
        scores = optional(learner, "intervals")(trusted)
        watched = np.sort([objective.means(end) for end in scores], axis=0).T
        # A weight of 0 hides an arm's values from the learner.
        told = objective.weights != 0
        ends[np.flatnonzero(settings.oracle.shown)[told]] = watched[told]
    if settings.feedback == "total":
        return ends
    return np.column_stack([settings.arm_noise.confine(end) for end in ends.T])


def total_ends(objective: Objective, decision: Mask, ends: Floats) -> tuple[float, float]:
    """Return the least and the greatest value of a decision whose means are within `ends`."""
    counted = decision & (objective.weights != 0)
    terms = np.sort(objective.weights[counted, None] * ends[counted], axis=1)
    low, high = terms.sum(axis=0) + objective.offsets[decision].sum()
    return float(low), float(high)


def around(ends: Floats, estimates: Floats) -> Floats:
    """Widen intervals to hold their estimates, which also count values that no bound may use."""
    return np.column_stack([np.fmin(ends[:, 0], estimates), np.fmax(ends[:, 1], estimates)])


def _unwatched_ends(engine: Engine, account: Totals) -> Floats:
    """Return ends for all arms that need no learner."""
    settings, stats = engine.settings, account.trusted
    noise, lists, size = settings.arm_noise, settings.lists, len(settings.arms)
    ends = np.tile([-np.inf, np.inf], (size, 1))
    if settings.feedback == "total":
        return ends
    if lists is not None and not lists.sample:
        # Whichever cases are known, the others lie within the range.
        sizes = lists.sizes[lists.of_arm][:, None]
        limits = np.column_stack([noise.confine(end) for end in ends.T])
        unseen = sizes - stats.counts[:, None]
        outright: Floats = (stats.sums[:, None] + unseen * np.where(unseen > 0, limits, 0)) / sizes
        return outright
    radii = noise.radii(stats, UNWATCHED_SHARE * settings.delta)
    if lists is not None:
        # Imported cases may have been picked, and those of the open round come quickest first.
        radii[(engine.open_round.plan.counts > 0) | bool(account.imported)] = np.inf
    return np.column_stack([stats.means - radii, stats.means + radii])
