"""The means, totals and confidence intervals that a result shows, in the user's units.

docs/explanation/proof-intervals.md has the argument for the intervals.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.objective import Objective
from cpe.core.stats import Stats
from cpe.learners.base import Learner, safe_intervals
from cpe.learners.betting.shares import ALONE, BOX, STOPPED
from cpe.learners.betting.totals import Draws, Levels, lowest_total
from cpe.learners.lost import LostValues, lasting_share
from cpe.noise import ArmNoise
from cpe.spaces.oracle import Oracle
from cpe.studies.engine.rounds import OpenRound
from cpe.studies.feedback.log import Log, Totals

HIDDEN_ARMS_SHARE = 0.01
"""The level, as a part of delta and on top of it, for the arms that a learner does not see."""

_GROWTH = 1.03, 2.0
"""The least and the greatest factor by which a round for `precision` cuts a total's variance."""


class Standing(NamedTuple):
    """A study at one moment.

    Attributes:
        noise: The noise model, in the user's units.
        open_round: It changes as values arrive, so only the first use of an interval reads it.
        whole_rounds: Whether no round is under way, whose quickest values would be in `totals`.
        code_length: The space's, before any drop.
        left_out: How many further arms the history had, among which these may have been chosen.
        learner: The learner, or None if there is none that can be asked.
        idle: Whether it only fills in for one, and knows no more than statistics by arm.
        seen: `totals.every` as the learner sees it.
        trusted: `totals.trusted` as the learner sees it.
    """

    oracle: Oracle
    objective: Objective
    noise: ArmNoise
    delta: float
    totals: Totals
    log: Log
    open_round: OpenRound
    whole_rounds: bool
    code_length: Callable[[Mask], float]
    left_out: int
    learner: Learner | None
    idle: bool
    seen: Stats
    trusted: Stats


class ArmEstimates:
    """Estimates from each arm's own values. Decisions are masks over the arms that a learner sees.

    Attributes:
        learner: The learner, if its bounds hold for these values.
    """

    def __init__(self, standing: Standing) -> None:
        self.standing, self.learner = standing, standing.learner
        self._independent = standing.log.independent
        self._lost = LostValues(standing.noise, standing.log.losses.centred, 0.0)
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

    def total_interval(self, decision: Mask) -> tuple[float, float]:
        """Return `value_interval`, widened if need be to hold the estimate."""
        value, (low, high) = self.value(decision), self.value_interval(decision)
        return (low, high) if value is None else (min(low, value), max(high, value))

    def value_interval(self, decision: Mask) -> tuple[float, float]:
        """Return the low and high end for a decision's true total, at a delta of their own."""
        arms = self.standing.oracle.whole(decision)
        return self._sum_interval(arms.astype(float), self._levels(arms))

    def lead_interval(self, decision: Mask, other: Mask) -> tuple[float, float]:
        """Return the low and high end for how much better a decision is than another."""
        first, second = map(self.standing.oracle.whole, (decision, other))
        levels = Levels(max(self._levels(first).alone, self._levels(second).alone))
        return self._sum_interval(self.standing.objective.sign * (1.0 * first - second), levels)

    def narrowing(self, decision: Mask, precision: float, costs: Floats) -> Ints:
        """Return the next pulls of each arm toward `precision`, or none if they cannot help."""
        low, high = self.total_interval(decision)
        arms, pulls = self.standing.oracle.whole(decision), np.zeros(len(costs), np.int64)
        arms = arms & (self.standing.objective.weights != 0)
        if high - low <= 2 * precision or self._lasting_doubt(arms) >= precision:
            return pulls
        counts, widths = np.maximum(self._counts()[arms], 1), self._widths()[arms]
        if not np.isfinite(high - low + widths.sum()):
            pulls[arms] = counts * (np.isinf(widths) | np.isfinite(widths).all())
            return pulls
        # Errors add in squares, so each arm's count should follow its deviation per root of cost.
        growth = np.clip(((high - low) / (2 * precision)) ** 2, *_GROWTH)
        shares, ratios = widths / np.sqrt(counts * costs[arms]), np.geomspace(1, 100, 500)[:, None]
        factors = np.maximum(ratios * shares / shares.max(), _GROWTH[0])
        enough = (widths**2 / factors).sum(axis=1) * growth <= (widths**2).sum() * (1 + 1e-9)
        pulls[arms] = np.ceil(counts * (factors[enough.argmax() - (not enough.any())] - 1))
        return pulls

    def _sum_interval(self, signs: Floats, levels: Levels) -> tuple[float, float]:
        objective, noise = self.standing.objective, self.standing.noise
        factors, offset = signs * objective.weights, float(signs @ objective.offsets)
        low, high = (s * lowest_total(self._draws, noise, s * factors, levels) for s in (1, -1))
        return low + offset, high + offset

    def _levels(self, arms: Mask) -> Levels:
        """Share the interval's delta among the arms, and among the decisions."""
        standing, size = self.standing, len(arms)
        each_side = math.log(2) - math.log(self._delta)
        alone = each_side + math.log(size + standing.left_out)
        if standing.left_out or not self._independent:
            return Levels(alone - math.log(1 - BOX))
        odds, held = standing.code_length(arms), int(arms.sum())
        if math.isinf(odds):
            odds = math.log(math.comb(size, held) * (held + 1) * (held + 2))
        share, alone = 1 - BOX - ALONE, alone - math.log(ALONE)
        if held == 1:
            return Levels(min(alone, each_side + odds - math.log(share)))
        return self._together(arms, Levels(alone, each_side + odds - math.log(share)))

    def _together(self, arms: Mask, levels: Levels) -> Levels:
        """Return the test of a decision's product, given the level that it may use."""
        stopped = self.standing.whole_rounds
        share = STOPPED if stopped else 1 - STOPPED
        return Levels(levels.alone, levels.together - math.log(share), stopped)

    @cached_property
    def _delta(self) -> float:
        return self.standing.delta

    @property
    def _box_level(self) -> float:
        """The level of `Draws.ends`. No bet is made on a quantile, so there they get it all."""
        standing, size = self.standing, len(self.standing.oracle.shown)
        share = 1.0 if standing.noise.quantile else BOX
        return share * self._delta * size / (size + standing.left_out)

    @cached_property
    def _draws(self) -> Draws:
        stats = self.standing.totals.trusted
        ends = self.standing.noise.confine(self._by_radii(self._box_level).T).T
        slack, counts = self._lost.hidden(stats), stats.counts
        return Draws(stats, counts, stats.means, counts.astype(float), slack, slack * counts, ends)

    def _counts(self) -> Ints:
        return self._draws.counts

    def _widths(self) -> Floats:
        """Return each arm's part in the width of a total, up to a common factor."""
        weights = np.abs(self.standing.objective.weights)
        return weights * np.where(weights > 0, np.diff(self._draws.ends)[:, 0], 0)

    def _lasting_doubt(self, arms: Mask) -> float:
        """Return the part of a total's radius that lost values are likely to keep for ever."""
        stats = self._draws.stats
        if stats.lost is None:
            return 0.0
        doubts = self._lost.hidden(stats) * lasting_share(stats.lost)
        return float(np.abs(self.standing.objective.weights[arms]) @ doubts[arms])

    def _without_learner(self) -> Floats:
        """Return intervals for all arms that need no learner."""
        return self._by_radii(HIDDEN_ARMS_SHARE * self.standing.delta)

    def _by_radii(self, level: float) -> Floats:
        stats = self.standing.totals.trusted
        if stats.lost is None or self.standing.noise.quantile:
            return np.column_stack(self.standing.noise.intervals(stats, level))
        radii = self._lost.radii(partial(self.standing.noise.radii, level=level), stats)
        return np.column_stack([stats.means - radii, stats.means + radii])

    def _with_learners(self, ends: Floats) -> Floats:
        """Put the learner's own intervals in `ends`, for the arms that it sees."""
        if self.learner is not None:
            shown = self.standing.oracle.shown
            objective = self.standing.objective[shown]
            scores = safe_intervals(self.learner, self.standing.trusted)
            own = np.sort([objective.means(end) for end in scores], axis=0).T
            told = objective.weights != 0  # A weight of 0 hides an arm's values from the learner.
            ends[np.flatnonzero(shown)[told]] = own[told]
        return ends
