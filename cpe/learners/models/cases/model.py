"""Estimates and intervals for arms that answer lists of cases."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.betting.shares import BUDGET_INTERVALS
from cpe.learners.feedback import CaseValues
from cpe.learners.models.base import Model
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.tally import CaseRound, CaseTally
from cpe.learners.planning.allocation import off_zero
from cpe.learners.planning.rivals import Rivals


class CaseModel(Model):
    """The arms of a list answer the same cases, so they may be correlated in any way.

    Attributes:
        tally: What is known of each arm.
        layout: How the lists meet the space.
    """

    tally: Saved[CaseTally]
    layout: ListLayout

    def __init__(self, problem: Problem) -> None:
        self.tally = CaseTally.empty(problem)
        super().__init__(problem)
        lists = self.tally.lists
        self.layout = ListLayout(problem.oracle, lists.of_arm, len(lists.sizes))
        self.share = max((1 - problem.delta_spent) * BUDGET_INTERVALS, float(np.finfo(float).tiny))

    @property
    def stats(self) -> Stats:
        """The values by arm."""
        return self.tally.stats

    @stats.setter
    def stats(self, stats: Stats) -> None:
        self.tally = replace(self.tally, stats=stats)

    @property
    def means(self) -> Floats:
        return self.tally.means

    @property
    def pulls(self) -> int:
        """One more than the random cases that were answered, so that it is never 0."""
        return int(self.tally.drawn.sum()) + 1

    @property
    def unseen(self) -> Floats:
        return self.tally.unseen

    def add(self, batch: Stats) -> None:
        self.take(batch)

    def take(self, batch: Stats) -> CaseRound:
        """Add a round, and return what it says of each arm's mean."""
        assert isinstance(batch, CaseValues), "the feedback is cases"
        taken = self.tally.read(batch)
        self.tally = self.tally.after(taken)
        return taken

    def exact(self) -> Mask:
        hidden = self.tally.hidden(self.tally.completed(self.stats))
        used_up = (self.tally.unseen == 0) & (self._jitter == 0) & (hidden == 0)
        return np.asarray(used_up | super().exact())

    @property
    def slack(self) -> Floats:
        """What every bet concedes on each arm, for the chance within the cells answered so far.

        With no range, lost values are conceded here too, and not one by one.
        """
        return self._jitter if self.tally.bounded else self._jitter + self.hidden()

    @property
    def _jitter(self) -> Floats:
        return self.tally.slack(self._thresholds()[1])

    def variances(self, rivals: Rivals) -> Floats:
        """Return variances for which independent arms would be as hard to compare as the open."""
        tally, layout, arms = self.tally, self.layout, np.flatnonzero(~rivals.settled)
        variances = np.zeros(len(tally.sizes))
        variances[arms] = tally.own_variances(arms, layout.least == layout.most)
        if tally.bounded:
            variances += np.where(rivals.leader, *tally.ranges) ** 2 / self.stats.counts
        return off_zero(variances * tally.unseen, self.stats, self.problem.tolerance)

    def gap_variances(self, rivals: Rivals) -> Floats:
        return rivals.sums(self.variances(rivals) / self.stats.counts)

    def price(self, batch: Stats) -> float:
        """The cases that were not drawn at random are history, and cost nothing."""
        drawn = np.maximum(self.stats.counts + batch.counts - self.tally.given, 0)
        return float((drawn - self.tally.drawn) @ self.problem.costs)

    def ranking(self, seen: Stats) -> Floats:
        """Return the means of whole rounds, in which the arms are in step."""
        seen = self.tally.completed(seen)
        known = (seen.counts == self.tally.population) | self.tally.lists.redrawn
        return np.where(known | (self.stats.counts == 0), seen.means, self.tally.means)

    def intervals(self, seen: Stats) -> tuple[Floats, Floats]:
        return self.tally.intervals(seen, *self._thresholds())

    def _thresholds(self) -> tuple[float, float]:
        """Return minus the logs of the levels of the intervals' bets, and of the slack."""
        threshold = float(-np.log(self.problem.delta) - np.log(self.share))
        if self.tally.lists.jitter is None or self.problem.noise is None:
            return threshold, threshold
        if self.noise.approximate:  # Two arms' slacks are added up, which is cautious enough.
            return threshold, float(-np.log(2 * self.problem.delta))
        return threshold + np.log(2), threshold + np.log(2)
