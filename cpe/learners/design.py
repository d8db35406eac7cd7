"""The default learner for a fixed budget."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.errors import InputError
from cpe.core.stats import Stats
from cpe.learners.base import Learner, Problem
from cpe.learners.common.allocation import COST_RATIO, Caution, Planner, off_zero, pooled_variances
from cpe.learners.common.rivals import Rivals

_EVEN_SHARE = 0.1
_GROWTH = 0.2
_CAUTION = Caution(shift=0.0, floor=2.0)
_MOST_CHEAP_PULLS, _MOST_PULLS = 1e7, 1e18


class Design(Learner):
    """Spend a fixed budget where the lower bound's allocation would, for the estimated means.

    It spends a tenth evenly, then adds a fifth in each round, and returns the empirical
    best. This is a heuristic: it has no proven error bound. With `noise=`, the result's
    `gap_bound` is proven all the same.
    """

    goals = ("budget",)
    state_version = 2

    def start(self, problem: Problem) -> None:
        super().start(problem)
        self.rivals = Rivals.none(problem.oracle.size)
        self.left = float(problem.budget or 0)
        # An arm that is all but free is charged more, or its pulls would never end.
        least = min(self.left / _MOST_CHEAP_PULLS, problem.costs.max() / COST_RATIO)
        self.costs = np.maximum(problem.costs, least)
        if self.left > _MOST_PULLS * self.costs.min():
            raise InputError(
                f"a budget of {self.left:g} buys more than {_MOST_PULLS:.0e} pulls, which is the "
                "most that can be counted; give a smaller one"
            )

    def ask(self) -> Ints | None:
        costs, counts = self.costs, self.stats.counts
        spent = float(counts @ costs)
        even = max(int(_EVEN_SHARE * (spent + self.left) / costs.sum()), 1)
        if not counts.all():
            return self._first_round(even)
        price = max(_GROWTH * spent, costs.sum())
        if self.left < 1.5 * price:
            price = self.left
        if price < costs.min():
            return None
        wanted = np.maximum(self._plan(), 1e-300) * (costs <= price)
        return whole_pulls(_top_up(wanted, counts, costs, price), costs, price)

    def tell(self, batch: Stats) -> None:
        super().tell(batch)
        self.left -= float(batch.counts @ self.costs)

    def state(self) -> dict[str, Any]:
        return {"left": self.left, "rivals": self.rivals.snapshot()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.left = state["left"]
        self.rivals = Rivals.restored(state["rivals"])

    def _first_round(self, even: int) -> Ints:
        costs, counts = self.problem.costs, self.stats.counts
        least = float(costs[counts == 0].sum())
        if self.left < least:
            raise InputError(
                f"budget must be at least {least:g}, to measure each arm that matters once; "
                f"got {self.left:g}"
            )
        pulls = np.maximum(even - counts, 0)
        return pulls if pulls @ costs <= self.left else (counts == 0).astype(np.int64)

    def _plan(self) -> Floats:
        problem, stats = self.problem, self.stats
        self.rivals.follow(problem.oracle.good_leader(stats.means))
        variances = off_zero(self._variances(), stats, 0.0)
        return Planner(problem, stats, variances, self.rivals).plan(_CAUTION).pulls

    def _variances(self) -> Floats:
        """Return the noise model's variances, or else the data's, drawn toward their mean."""
        stats = self.stats
        if self.problem.noise is not None and not self.noise.warm_up(stats).any():
            return self.noise.variances(stats)
        return pooled_variances(stats, stats.means)


def _top_up(wanted: Floats, counts: Ints, costs: Floats, price: float) -> Floats:
    """Spend `price` on the arms that are furthest below their share of `wanted`."""
    wanted = np.maximum(wanted / wanted.max(), 1e-30)
    order = np.argsort(counts / wanted)
    levels = (price + np.cumsum((counts * costs)[order])) / np.cumsum((wanted * costs)[order])
    pulls: Floats = np.maximum(levels.min() * wanted - counts, 0)
    return pulls


def whole_pulls(pulls: Floats, costs: Floats, price: float) -> Ints:
    """Round down, then up by the largest remainders, for at most `price` and at least one pull."""
    whole = np.floor(pulls * (1 - 1e-12)).astype(np.int64)
    left = price - float(whole @ costs)
    for arm in np.argsort(whole - pulls).tolist():
        if costs[arm] <= left:
            whole[arm] += 1
            left -= costs[arm]
    return whole
