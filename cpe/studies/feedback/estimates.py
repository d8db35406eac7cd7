"""The means, totals and confidence intervals that a result shows, in the user's units.

docs/explanation/guarantees.md has the argument for the intervals.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.learners.base import Learner
from cpe.learners.lost import LostValues
from cpe.noise import ArmNoise
from cpe.spaces.oracle import Oracle
from cpe.studies.feedback.log import Totals

HIDDEN_ARMS_SHARE = 0.01
"""The level, as a part of delta and on top of it, for the arms that a learner does not see."""


class Standing(NamedTuple):
    """A study at one moment.

    Attributes:
        noise: The noise model, in the user's units.
        centred: Whether the middle of a range stands in for lost values.
        planned: The open round's pulls of each target.
        learner: The learner, or None if there is none that can be asked.
        idle: Whether it only fills in for one, and knows no more than statistics by arm.
        seen: `totals.every` as the learner sees it.
        trusted: `totals.trusted` as the learner sees it.
    """

    oracle: Oracle
    objective: Objective
    noise: ArmNoise
    centred: bool
    delta: float
    totals: Totals
    planned: Ints
    learner: Learner | None
    idle: bool
    seen: Stats
    trusted: Stats


class Estimates:
    """Estimates from each arm's own values. Decisions are masks over the arms that a learner sees.

    Attributes:
        learner: The learner, if its bounds hold for these values.
    """

    def __init__(self, standing: Standing) -> None:
        self.standing, self.learner = standing, standing.learner
        self._lost = LostValues(standing.noise, standing.centred, 0.0)
        self._known = self._lost.without(standing.totals.every)

    def means(self) -> Floats:
        """Return each arm's mean as measured, or NaN if the values do not tell it."""
        every = self._known
        return np.where(every.counts > 0, every.means, np.nan)

    def value(self, decision: Mask) -> float | None:
        """Return a decision's estimated total, if the values tell it."""
        every, arms = self._known, self.standing.oracle.whole(decision)
        return (
            self.standing.objective.value(arms, every.means) if every.counts[arms].all() else None
        )

    def supports(self, decision: Mask) -> bool:
        """Whether the values say enough of the learner's best decision to show it as the answer."""
        return True

    def can_compare(self, decision: Mask, other: Mask) -> bool:
        """Whether the values tell the difference between two decisions."""
        return bool(self.standing.seen.counts[decision != other].all())

    def arm_intervals(self) -> Floats:
        """Return a row with the low and high end for each arm's mean as measured."""
        ends = self._with_learners(self._without_learner())
        return np.column_stack([self.standing.noise.confine(end) for end in ends.T])

    def value_interval(self, decision: Mask, arm_intervals: Floats) -> tuple[float, float]:
        """Return the low and high end for a decision's true total."""
        objective, arms = self.standing.objective, self.standing.oracle.whole(decision)
        counted = arms & (objective.weights != 0)
        terms = np.sort(objective.weights[counted, None] * arm_intervals[counted], axis=1)
        low, high = terms.sum(axis=0) + objective.offsets[arms].sum()
        return float(low), float(high)

    def _without_learner(self) -> Floats:
        """Return intervals for all arms that need no learner."""
        stats = self.standing.totals.trusted
        level = HIDDEN_ARMS_SHARE * self.standing.delta
        if stats.lost is None or self.standing.noise.quantile:
            return np.column_stack(self.standing.noise.intervals(stats, level))
        radii = self._lost.radii(partial(self.standing.noise.radii, level=level), stats)
        return np.column_stack([stats.means - radii, stats.means + radii])

    def _with_learners(self, ends: Floats) -> Floats:
        """Put the learner's own intervals in `ends`, for the arms that it sees."""
        if self.learner is not None:
            shown = self.standing.oracle.shown
            objective = self.standing.objective[shown]
            scores = self.learner.intervals(self.standing.trusted)
            own = np.sort([objective.means(end) for end in scores], axis=0).T
            told = objective.weights != 0  # A weight of 0 hides an arm's values from the learner.
            ends[np.flatnonzero(shown)[told]] = own[told]
        return ends
