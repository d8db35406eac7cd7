"""Planning a round of whole decisions on many open arms. A heuristic: no guarantee rests on it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.models.decisions.covers import richest, sums_by_row
from cpe.learners.models.decisions.planner import ProbePool, RoundPlanner
from cpe.learners.models.decisions.records import PartRecord
from cpe.learners.planning.allocation import Plan, whole_pulls
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import PLANS, GapRule

_SEARCHES, _STEPS = 24, 4
"""The decisions that a round looks for, and the updates of the shares before each."""

_KEPT = 150
"""The decisions that are kept from the last round's pool."""

_FAINTEST = 1e-6
"""The least weight that the decisions of a pool keep together."""


class CoverPlanner(RoundPlanner):
    """Plans the values that each arm needs as for single arms, then decisions that give them.

    Its work grows with the arms, where that of `ProbePlanner` grows with their square.

    Attributes:
        likely_errors: The variance of each mean, by which a leader is judged worth holding. Where
            a pull's values may be correlated, it is between the usual one and the one charged.
    """

    def __init__(
        self, record: PartRecord, rivals: Rivals, pool: ProbePool, essentials: Mask
    ) -> None:
        counts = np.maximum(record.stats.counts, 1)
        stats = Stats(counts, record.means * counts, record.stats.squares)
        problem = replace(record.problem, costs=record.problem.costs + record.problem.base_cost)
        super().__init__(problem, stats, record.variances, rivals)
        self.record = record
        self.pool = pool.best(_KEPT).plus(np.vstack([essentials, rivals.leader]))
        self.likely_errors = self.errors
        if not record.independent:
            # The ledger charges an arm for its deviation times those of all open arms of the pull.
            sigmas, shares = np.sqrt(self.variances), self._starting_shares()
            together = shares @ sums_by_row(self.pool.decisions, sigmas) / shares.sum()
            self.variances = sigmas * np.maximum(together, sigmas)
            self.errors = self.variances / counts
            self.likely_errors = np.sqrt(self.likely_errors) * np.sqrt(self.errors)

    def finest_error(self) -> float:
        errors = self.rivals.sums(self.likely_errors)
        return float(np.sqrt(errors.min() if len(errors) else self.likely_errors.sum()))

    def plan(self, rule: GapRule, tolerance: float = 0.0) -> Plan:
        plan = super().plan(rule, tolerance)
        self.gaps = rule.planned(self.rivals.gaps(self.means) + tolerance, self._known_errors())
        arms = np.flatnonzero(~self.rivals.settled & self.pool.decisions.any(axis=0))
        needs = np.maximum(plan.pulls, _FAINTEST * plan.pulls.max())
        if self.oracle.exact_is_slow and self.oracle.bounds_in_bulk:
            needs = np.maximum(needs, self._needs_as_costs(plan.finest))
        return replace(plan, pulls=self._cover(arms, needs[arms]))

    def counts(self, price: float) -> Ints:
        return whole_pulls(price * self.pool.shares / self.prices, self.prices, price)

    def _draws(self, count: int) -> Floats:
        noise = self.rng.normal(size=(count, len(self.means)))
        return self.means + np.sqrt(self.likely_errors) * noise

    def _needs_as_costs(self, finest: float) -> Floats:
        """Return the values after which an arm that looks like a cost is one in the ledger too.

        A relaxation loses its worth otherwise: on a network, it gains from every cycle.
        """
        inside = self.oracle.value_bounds(self.means, *self.rivals.forcing)[0]
        gaps = np.maximum(self.means @ self.leader - inside, finest)
        costs = np.maximum(np.abs(self.means), np.sqrt(self.likely_errors))
        return np.asarray(self.variances / gaps / np.where(self.rivals.settled, 1.0, costs))

    def _starting_shares(self) -> Floats:
        return self.pool.shares + PLANS.fresh / len(self.pool.shares)

    def _cover(self, arms: Ints, needs: Floats) -> Floats:
        """Return cheap pulls of the pool that give `arms` their `needs`, and widen the pool.

        An arm that gets less than it needs gains weight, and so do the decisions that hold it.
        """
        from scipy.sparse import csr_array, vstack

        decisions, shares = list(self.pool.decisions), self._starting_shares()
        known = {row.tobytes() for row in decisions}
        held = csr_array(self.pool.decisions[:, arms], dtype=float)
        prices = self.record.problem.prices(self.pool.decisions)
        weights = needs / needs.sum()
        least, worth = np.sqrt(_FAINTEST) * weights, np.zeros(self.oracle.size)
        for search in range(_SEARCHES + _STEPS):
            for _ in range(_STEPS):
                values = (shares / prices) @ held
                weights = weights * np.sqrt(needs / values)
                weights = np.maximum(weights / weights.sum(), least)
                shares = shares * (held @ (weights / values)) / prices
                shares = np.maximum(shares / shares.sum(), _FAINTEST / len(shares))
            worth[arms] = weights / values * self.rng.uniform(0.7, 1, len(arms))
            found = richest(self.oracle, worth / worth.max()) if search < _SEARCHES else None
            if found is not None and found.tobytes() not in known:
                known.add(found.tobytes())
                decisions.append(found)
                held = vstack([held, csr_array(found[None, arms])], format="csr")
                prices = np.append(prices, self.record.problem.prices(found))
                shares = np.append(shares, PLANS.fresh * shares.max())
        self.pool, self.prices = ProbePool(np.array(decisions), shares), prices
        pulls = shares / prices
        return np.asarray(pulls * (weights @ (needs / (pulls @ held))))
