"""One score's estimates and bounds, from its metric's model and from bets of its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.objective import Objective
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.betting.shares import PAIRS, UPPER_BOUNDS
from cpe.learners.feedback import CaseValues
from cpe.learners.lost import LostValues
from cpe.learners.models.base import Model
from cpe.learners.models.cases.model import CaseModel
from cpe.learners.planning.allocation import off_zero, pooled_variances
from cpe.learners.questions.bets import EDGES, ValueBets
from cpe.learners.questions.cases import CaseBets
from cpe.noise import ArmNoise
from cpe.noise.base import range_ends
from cpe.noise.scaled import scaled
from cpe.questions.inquiry import scored_ends

_ERRORS_A_WIDTH, _WIDEST = 8.0, 8.0
"""Plans take an interval as so many standard errors wide, and at most so many times as wide as the
spread of the arms."""


class ScoreBounds(NamedTuple):
    """Bounds on a score's means. Only the lower ones hold for more than the witnesses' arms.

    Attributes:
        low: Each arm's lower bound.
        high: Its upper bound.
        excess: For an arm, how far each other of its list can be above it; if that is bet on.
    """

    low: Floats
    high: Floats
    excess: Callable[[int], Floats] | None = None


class MeasuredScore:
    """A metric in one role.

    Attributes:
        metric: The metric's name.
        model: Its estimates and intervals, which its other roles share.
        scoring: What turns the metric into the score.
        noise: The score's noise model, if there is one.
        bets: The score's own bets, if its noise model allows any.
        for_arms: The log-evidence behind an arm's lower and upper bound, if it is bet on.
        for_pairs: That behind the bound on a pair's difference, if it is.
    """

    bets: Saved[ValueBets | CaseBets | None]

    def __init__(self, metric: str, model: Model, scoring: Objective) -> None:
        self.metric, self.model, self.scoring, self.bets = metric, model, scoring, None
        self.noise: ArmNoise | None = None
        self.for_arms: tuple[float, float] | None = None
        self.for_pairs: float | None = None
        noise, lists, size = model.problem.noise, model.problem.cases, len(scoring.weights)
        if noise is None:
            return
        self.noise = scaled(noise, scoring.sign * scoring.weights, scoring.sign * scoring.offsets)
        least, most = range_ends(self.noise, size)
        self._ranged = bool(np.isfinite([least, most]).all())
        if noise.quantile is not None:
            return
        if lists is None:
            self.bets = ValueBets.none(len(EDGES), size)
        elif (self._ranged and lists.jitter is None) or (noise.approximate and not self._ranged):
            self.bets = CaseBets(lists, least, most, model.stats.counts, np.zeros(0))

    def share_out(self, level: float, arms: int, witnessed: int, partners: int) -> float:
        """Split `level` among the bounds that a wrong answer could rest on, and return the rest.

        Args:
            level: The chance that any of them fails.
            arms: The number of arms.
            witnessed: The most arms that the witnesses hold together.
            partners: The most other arms that one is compared with, case by case.
        """
        if self.bets and partners:
            self.for_pairs = float(-np.log(level * PAIRS / witnessed / partners))
            level *= 1 - PAIRS
        if self.bets is None or (isinstance(self.bets, CaseBets) and not self._ranged):
            return level
        low, high = level * (1 - UPPER_BOUNDS) / arms, level * UPPER_BOUNDS / witnessed
        self.for_arms = float(-np.log(low)), float(-np.log(high))
        return 0.0

    def add(self, batch: Stats) -> None:
        """Bet on a round of the metric's values, before `model` has them."""
        if isinstance(self.bets, CaseBets):
            assert isinstance(batch, CaseValues), "the feedback is cases"
            arms = np.repeat(np.arange(len(batch.counts)), batch.counts)
            scores = self.scoring[arms].scores(batch.values)
            if self._ranged and batch.missing is not None:
                scores = np.where(batch.missing > 0, np.nan, scores)
            self.bets = self.bets.after(batch.counts, scores)
        elif self.bets:
            stakes = batch.counts / np.sqrt(self.variances())
            self.bets = self.bet(self.bets, batch, EDGES, stakes)

    def bet(self, bets: ValueBets, batch: Stats, stakes: Floats, by: Floats | Mask) -> ValueBets:
        """Return `bets` after a round of fresh values, before `model` has them."""
        assert self.noise is not None, "only a noise model allows bets"
        before, scores = self.scoring.scored(self.model.stats), self.scoring.scored(batch)
        warm = (self.noise.warm_up(before) == 0) | (not self.noise.approximate)
        lost = LostValues(self.noise, self.model.problem.centred, self.model.problem.tolerance)
        return bets.after(lost, before, scores, stakes, 1.0 * by * warm)

    def variances(self) -> Floats:
        """Return the variance of one value of each arm. It only steers."""
        stats = self.scoring.scored(self.model.stats)
        if self.noise is None or (self.noise.approximate and self.noise.warm_up(stats).any()):
            return off_zero(pooled_variances(stats, stats.means), stats, 0.0)
        variances = self.noise.variances(stats)
        if self.noise.quantile is not None:
            # A quantile's interval need not shrink as a mean's does, and is infinite at first.
            low, high = scored_ends(self.scoring, *self.model.intervals(self.model.stats))
            widths = np.minimum(high - low, _WIDEST * np.ptp(stats.means[stats.counts > 0]))
            variances = np.maximum(variances, stats.counts * (widths / _ERRORS_A_WIDTH) ** 2)
        return off_zero(variances, stats, 0.0)

    def bounds(self, intervals: tuple[Floats, Floats]) -> ScoreBounds:
        """Return the score's bounds, given the metric's intervals."""
        bets, threshold, model = self.bets, self.for_pairs, self.model
        low, high = scored_ends(self.scoring, *intervals)
        if bets and self.for_arms:
            low, high = np.clip(bets.ends(*self.for_arms), low, high)
        if not (isinstance(bets, CaseBets) and isinstance(model, CaseModel) and threshold):
            return ScoreBounds(low, high)
        if self._ranged:
            return ScoreBounds(low, high, cache(partial(bets.excess, threshold=threshold)))
        slack = np.abs(self.scoring.weights) * model.slack
        excess = cache(lambda arm: bets.estimated_excess(arm, threshold) + slack + slack[arm])
        return ScoreBounds(low, high, excess)
