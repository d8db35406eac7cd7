"""Fresh values of single arms."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.stats import Stats
from cpe.learners.base import COST_RATIO
from cpe.learners.betting.ledger import Ledger
from cpe.learners.models.base import Model
from cpe.learners.models.proof import Proof
from cpe.learners.planning.allocation import Planner, off_zero, pooled_variances
from cpe.learners.planning.pacing import enough_nats, nats_to_hold
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import GROWTH, ROUNDS

_MOST_CHEAP_PULLS, _MOST_PULLS = 1e7, 1e18


_EVIDENCE_AT_ONCE = 500_000
"""The bettors are taken in groups, so that no array holds more numbers than these."""


class ArmModel(Model):
    """Each pull is an independent value of one arm."""

    def variances(self, signs: Floats | None = None) -> Floats:
        """Return the variance of one pull of each arm: the noise model's, or else the data's.

        Args:
            signs: The direction in which each arm is bet on, if it is.
        """
        noise, stats = self.problem.noise, self.stats
        if noise is None or noise.warm_up(stats).any():
            variances = pooled_variances(stats, stats.means)
        else:
            variances = noise.variances(stats, signs)
        return off_zero(variances, stats, self.problem.tolerance)

    def gap_variances(self, rivals: Rivals) -> Floats:
        return rivals.sums(self.variances(rivals.signs) / self.stats.counts)

    def price(self, batch: Stats) -> float:
        return float(batch.counts @ self.costs)

    @cached_property
    def costs(self) -> Floats:
        """What a budget is charged. An arm that is all but free pays more, so its pulls end."""
        budget, costs = self.problem.budget or 0.0, self.problem.costs
        costs = np.maximum(costs, min(budget / _MOST_CHEAP_PULLS, costs.max() / COST_RATIO))
        if budget > _MOST_PULLS * costs.min():
            raise InputError(
                f"a budget of {budget:g} buys more than {_MOST_PULLS:.0e} pulls, which is the "
                "most that can be counted; give a smaller one"
            )
        return costs


class ArmProof(Proof):
    """Each round pulls every open arm, and the evidence against a rival is a sum over its arms."""

    model: ArmModel

    def warm_up(self) -> Ints | None:
        missing = self.model.noise.warm_up(self.model.stats)
        return missing if missing.any() else None

    def next_round(self) -> Ints:
        rivals, variances = self.rivals, self.model.variances(self.rivals.signs)
        ledger = self.ledger or self.open_ledger(variances)
        planner = Planner(self.problem, self.model.stats, variances, rivals)
        plan, costs, variances = self.plan(planner), planner.costs, planner.variances
        scale = nats = self._nats(ledger, plan.pulls, costs, variances)
        if self.is_diffuse(error := planner.finest_error()):
            # A longer round keeps the stakes of a plain one. Larger ones would lose on far arms.
            spent = float((self.model.stats.counts * costs)[~rivals.settled].sum())
            stride = self.pacing.stride(self.regret, error, self.problem.tolerance)
            scale = max(nats, stride * spent / float(plan.pulls @ costs))
        alone = np.maximum(scale * plan.pulls, 1e-9) * ~rivals.settled
        filled = self.pacing.filled(alone, self.model.pulls)
        nats *= float(filled.sum() / alone.sum())
        pulls = np.maximum(np.rint(np.where(rivals.settled, scale * plan.pulls, filled)), 1)
        self.place_stakes(ledger.edges, plan, nats, rivals.sums(variances / pulls))
        return np.where(rivals.settled, 0, pulls).astype(np.int64)

    def tell(self, batch: Stats) -> None:
        before, rivals, pulled = self.model.stats, self.rivals, ~self.rivals.settled
        self.model.add(batch)
        if self.ledger is None:
            return
        noise = self.model.noise[pulled]
        batch = self.problem.lost.conceded(batch, rivals.signs, before)
        seen = rivals.signs[pulled], before[pulled], batch[pulled]
        step = max(_EVIDENCE_AT_ONCE // len(pulled), 1)
        for first in range(0, len(self.stakes), step):
            if (stakes := self.stakes[first : first + step]).any():
                evidence = noise.evidence(stakes, *seen)
                self.ledger.record(stakes, rivals.leader, pulled, evidence, first)
        self.settle(self.ledger, self.model.stats.counts)
        self.ledger.close(rivals.leader, pulled & rivals.settled)

    def _nats(self, ledger: Ledger, pulls: Floats, costs: Floats, variances: Floats) -> float:
        """Return the evidence to plan for. A long round stops short at a hold, or at the end."""
        rivals, tolerance = self.rivals, self.problem.tolerance
        open_arms, sizes = ~rivals.settled, (pulls, costs, self.model.stats)
        if rivals.large:
            open_arms &= pulls >= ROUNDS.negligible
        nats = self.pacing.nats(*sizes, open_arms)
        if self.pacing.growth <= GROWTH:
            return nats
        lacking = ledger.lacking(self.certificate(ledger, self.allowance).known_capitals())
        gaps = self.gaps(self.allowance)[0]
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            enough = enough_nats(lacking, gaps, rivals.sums(variances / pulls))
        hold = math.inf
        if tolerance and not self.held_at:
            hold = nats_to_hold(*sizes, self.regret / tolerance)
        usual = replace(self.pacing, growth=GROWTH).nats(*sizes, open_arms)
        return max(min(nats, enough, hold), usual)
