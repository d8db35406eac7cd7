"""Arms that are worth a quantile. docs/explanation/proof-quantiles.md has the proof."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.betting.shares import BUDGET_INTERVALS, LATER_LEDGER, ONLY_LEDGER
from cpe.learners.lost import SURE_ERRORS, lasting_share
from cpe.learners.models.arms import ArmModel
from cpe.learners.models.proof import Proof
from cpe.learners.planning.allocation import steering_costs
from cpe.learners.planning.pacing import Pacing
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import ROUNDS
from cpe.noise.quantile import quantile_intervals

_FIRST_PULLS = 4


def _complete(stats: Stats) -> Mask | bool:
    return stats.lost is None or stats.lost == 0


class QuantileModel(ArmModel):
    """Each arm has an interval of its own, so the arms may share cases or noise in any way.

    Attributes:
        sizes: How many values each arm can give.
        populations: The same, if its quantile is that of a finite list.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.sizes, self.populations = np.full(problem.oracle.size, np.inf), None
        if lists := problem.cases:
            self.sizes = lists.sizes[lists.of_arm].astype(float)
            self.populations = None if lists.sampled else self.sizes
            self.share = max((1 - problem.delta_spent) * BUDGET_INTERVALS, np.finfo(float).tiny)

    def exact(self) -> Mask:
        return np.asarray(
            (self.room() == 0) & (self.populations is not None) & _complete(self.stats)
        )

    def intervals(self, seen: Stats) -> tuple[Floats, Floats]:
        level = self.share * self.problem.delta
        if self.problem.cases is None:
            return quantile_intervals(seen, level)
        # The other known cases may have been picked, so they only count once there are no more.
        low, high = quantile_intervals(self.stats, level, self.populations)
        whole = (seen.counts == self.sizes) & (self.populations is not None) & _complete(seen)
        return np.where(whole, seen.means, low), np.where(whole, seen.means, high)

    def best_case(self, decision: Mask, lost: Floats) -> Floats | None:
        sample, counts = self.stats.sample, self.stats.counts
        if sample is None or not counts.all():
            return None
        chance = SURE_ERRORS * np.sqrt(counts * sample.level * (1 - sample.level))
        steps = np.floor(np.maximum(lost * lasting_share(lost) - chance, 0))
        ends = [sample.ranked(sample.rank(counts) + side * steps) for side in (-1, 1)]
        far = 1e6 * (np.abs(sample.values).max() + self.problem.tolerance)
        return np.asarray(np.clip(np.where(decision, *np.sort(ends, axis=0)), -far, far))


class QuantileProof(Proof):
    """There are no bets. Rounds narrow the intervals in doubt, until those certify the leader."""

    model: QuantileModel

    def __init__(self, model: QuantileModel, rivals: Rivals, pacing: Pacing) -> None:
        super().__init__(model, rivals, pacing)
        # A later learner has the same sequence of single values, but may have cases in a new order.
        part = LATER_LEDGER if self.delta_spent else ONLY_LEDGER
        model.share = self.spend(part) if model.problem.cases else 1.0

    @property
    def exhausted(self) -> bool:
        return bool((self.model.room() == 0).any() and not self._gains().any())

    def warm_up(self) -> Ints | None:
        missing = np.clip(_FIRST_PULLS - self.model.stats.counts, 0, self.model.room())
        return missing.astype(np.int64) if missing.any() else None

    def next_round(self) -> Ints:
        gains, counts = self._gains(), self.model.stats.counts
        pulls = (gains >= ROUNDS.worth_a_pull * gains.max()) * self.pacing.growth * counts
        pulls *= max(self.pacing.min_round / pulls.sum(), 1)
        pulls = self.pacing.filled(pulls, self.model.pulls, self.model.room())
        return np.asarray(np.minimum(np.ceil(pulls), self.model.room()), np.int64)

    def tell(self, batch: Stats) -> None:
        self.model.add(batch)

    def _gains(self) -> Floats:
        """Return what a pull of each arm should take off the leader's gap bound, for its cost."""
        model, leader, able = self.model, self.rivals.leader, self.model.room() > 0
        weights = np.where(leader, *model.intervals(model.stats))
        if (endless := np.isinf(weights)).any():
            return (endless & able).astype(float)
        nothing = np.zeros_like(leader)
        inside, outside = self.problem.oracle.value_bounds(weights, nothing, nothing)
        leads = np.where(leader, outside, inside) - weights[leader].sum()
        in_doubt = leads >= min(self.problem.tolerance, leads.max())
        widths = np.abs(weights - model.means)
        if not (widths * in_doubt).any():  # Only rounding stands in the way.
            widths = np.ones_like(widths)
        prices = steering_costs(self.problem.costs, able | ~able.any()) * model.stats.counts
        return np.asarray(in_doubt * able * widths / prices)
