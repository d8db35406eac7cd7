"""The means and intervals that a result shows for arms that answer lists of cases."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Mask
from cpe.core.stats import Stats
from cpe.learners.betting.shares import FIRST_ORDER
from cpe.learners.betting.totals import Draws, Levels
from cpe.learners.models.cases.tally import CaseTally
from cpe.noise.base import range_ends
from cpe.noise.quantile import quantile_intervals
from cpe.studies.feedback.cases.log import CaseLog
from cpe.studies.feedback.estimates import ArmEstimates, Standing


class CaseEstimates(ArmEstimates):
    """Known cases may have been picked, so a plain confidence interval does not hold for them."""

    def __init__(self, standing: Standing) -> None:
        super().__init__(standing)
        assert isinstance(standing.log, CaseLog)
        self._log, self._lists = standing.log, standing.log.lists
        self.learner = None if standing.idle else standing.learner

    def _together(self, arms: Mask, levels: Levels) -> Levels:
        """Lists are independent, but an arm may catch up on cases that others have answered."""
        shared = np.bincount(self._lists.of_arm[arms], minlength=1).max() > 1
        return Levels(levels.alone) if shared else levels

    @cached_property
    def _delta(self) -> float:
        """Each new order of the cases, and each larger number of calls, takes a new share."""
        ordering, standing = self._log.ordering, self.standing
        later = ordering.shuffle[1]
        later += 0 if standing.noise.approximate else ordering.reading.calls - 1
        share = (1 - FIRST_ORDER) / (later * (later + 1)) if later else FIRST_ORDER
        return share * standing.delta

    @cached_property
    def _draws(self) -> Draws:
        standing, lists = self.standing, self._log.learner_lists()
        values, zeros = self._log.in_order(standing.open_round), np.zeros(len(lists.of_arm))
        empty = Stats.empty(len(zeros)), zeros, zeros, zeros, np.zeros((len(zeros), 0))
        tally = CaseTally(lists, standing.noise, self._lost, *empty)
        if standing.noise.quantile:
            populations = None if lists.sampled else tally.sizes
            ends = np.column_stack(quantile_intervals(values, self._box_level, populations))
            return Draws(values, values.counts, zeros, zeros, zeros, zeros, ends)
        tally = tally.after(tally.read(values)) if values.pulls else tally
        threshold = of_slack = -math.log(self._box_level / 2)
        if standing.noise.approximate:
            of_slack = -math.log(standing.delta)
        ends = np.column_stack(tally.intervals(standing.totals.trusted, threshold, of_slack))
        slack = tally.slack(of_slack) + tally.hidden_in_pooled / np.maximum(tally.weights, 1)
        hidden = tally.hidden(tally.stats)
        return Draws(tally.stats, tally.drawn, tally.pooled, tally.weights, slack, hidden, ends)

    def _without_learner(self) -> Floats:
        standing, lists, everything = self.standing, self._lists, (-np.inf, np.inf)
        if not lists.sample and (standing.noise.quantile or not standing.totals.repeatable):
            return np.full((len(lists.of_arm), 2), everything)
        if lists.sample:
            ends = super()._without_learner()
            # Imported cases may have been picked, and those of the open round come quickest first.
            planned = standing.open_round.plan.counts > 0
            ends[planned | bool(standing.totals.imported)] = everything
            return ends
        # Whichever cases are known, the others lie within the range.
        stats, sizes = standing.totals.trusted, lists.sizes[lists.of_arm][:, None]
        limits = range_ends(standing.noise, len(sizes))
        unseen = sizes - stats.counts[:, None]
        rest = unseen * np.where(unseen > 0, np.column_stack(limits), 0)
        hidden = np.outer(self._lost.hidden(stats) * stats.counts, [-1, 1])
        return np.asarray((stats.sums[:, None] + hidden + rest) / sizes)
