"""The default learner for a fixed budget, on shared cases."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.errors import InputError
from cpe.core.stats import Stats
from cpe.learners.base import Problem
from cpe.learners.common.allocation import off_zero
from cpe.learners.common.cases import CaseLearner
from cpe.learners.feedback import CaseValues

_INTERVALS = 0.5
"""The part of the delta that is left for the intervals. They depend on the order of the cases, but
not on the rounds, so a successor with the same order needs no share of its own."""

_EVEN_SHARE = 0.1
_GROWTH = 0.12
_BORROWED_CASES = 10
_BISECTIONS = 16
_CLEAREST = 1e6


class CaseDesign(CaseLearner):
    """Spend a fixed budget on shared cases, and drop the arms whose side is clearest.

    The open arms of a list answer the same cases. An arm's clarity is what changing its side
    would cost, in standard errors. Its share of the budget falls with the square of that, and with
    its rank, as in successive rejects. It is dropped once it has had its share. This is a
    heuristic: it has no proven error bound. Under `Bounded`, the result's `gap_bound` is proven
    all the same.
    """

    goals = ("budget",)

    def start(self, problem: Problem) -> None:
        super().start(problem)
        share = max((1 - self.delta_spent) * _INTERVALS, np.finfo(float).tiny)
        self.interval_threshold = float(-np.log(problem.delta) - np.log(share))
        self.left = float(problem.budget or 0)
        self.leader = self.dropped = np.zeros(problem.oracle.size, bool)

    def ask(self) -> Ints | None:
        if not self.stats.counts.all():
            return self._first_round()
        self.leader = self.best(self.stats)
        self._drop()
        room, costs = self._room(~self.dropped), self.problem.costs
        cases = np.minimum(np.maximum(np.rint(_GROWTH * self.tally.drawn), 1), room)
        if (price := float(cases @ costs)) > self.left:
            cases = np.floor(cases * (self.left / price))
        if not cases.any():
            cases = self._last_cases(room > 0)
        return cases.astype(np.int64) if cases.any() else None

    def tell(self, batch: Stats) -> None:
        assert isinstance(batch, CaseValues), "the feedback is cases"
        drawn = self.tally.drawn
        self.tally = self.tally.after(self.tally.read(batch))
        self.stats = self.tally.stats
        self.left -= float((self.tally.drawn - drawn) @ self.problem.costs)

    def refund(self, amount: float) -> None:
        self.left += amount

    def best(self, seen: Stats) -> Mask:
        best = self.problem.oracle.good_decision(self._ranking(seen), *self._forcing())
        return self.leader if best is None else best

    def state(self) -> dict[str, Any]:
        return {
            "tally": self.tally.snapshot(),
            "left": self.left,
            "leader": self.leader,
            "dropped": self.dropped,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self.tally = self.tally.restored(state["tally"], self.stats)
        self.left = state["left"]
        self.leader, self.dropped = state["leader"], state["dropped"]

    def _forcing(self) -> tuple[Mask, Mask]:
        return self.dropped & self.leader, self.dropped & ~self.leader

    def _first_round(self) -> Ints:
        """Return the given cases, which are free, and an even share of the budget."""
        costs, given = self.problem.costs, self.tally.given
        if self.left < (least := float(costs[given == 0].sum())):
            raise InputError(
                f"budget must be at least {least:g}, to measure each arm that matters once; "
                f"got {self.left:g}"
            )
        even = int(_EVEN_SHARE * self.left / costs.sum())
        return np.minimum(np.maximum(given + even, 1), self.tally.sizes).astype(np.int64)

    def _last_cases(self, able: Mask) -> Floats:
        """Return one more case for each list that the budget still pays for."""
        of_arm = self.layout.of_arm
        prices = np.bincount(of_arm, self.problem.costs * able)
        order = np.argsort(prices, kind="stable")
        return np.where(np.isin(of_arm, order[np.cumsum(prices[order]) <= self.left]), able, 0.0)

    def _drop(self) -> None:
        """Drop the arms that have had their share of the budget."""
        arms = np.flatnonzero(~self.dropped)
        if not len(arms):
            return
        oracle, means = self.problem.oracle, self.tally.means * ~self.dropped
        inside, outside = oracle.value_bounds(means, *self._forcing())
        gaps = (means[self.leader].sum() - np.where(self.leader, outside, inside))[arms]
        clarity = np.hypot(np.clip(gaps / self._errors(arms), 0, _CLEAREST), 1)
        clear = np.zeros_like(self.dropped)
        clear[arms] = self._had_their_share(arms, clarity) | np.isinf(gaps)
        # An arm is no use without the other arms of its nearest rival.
        nearest = int(arms[clarity.argmin()])
        rival = oracle.argmax_flipping(means, self.leader, nearest, *self._forcing())
        self.dropped = self.dropped | (clear if rival is None else clear & (rival == self.leader))

    def _errors(self, arms: Ints) -> Floats:
        """Return the standard error of each arm's difference from a like one."""
        tally, layout, counts = self.tally, self.layout, self.stats.counts[arms]
        own = tally.own_variances(arms, layout.least == layout.most)
        typical = own.mean() or tally.means[arms].var()
        variances = (counts * own + _BORROWED_CASES * typical) / (counts + _BORROWED_CASES)
        errors = variances * tally.unseen[arms] / np.maximum(tally.drawn[arms], 1)
        leading = errors[self.leader[arms]]
        return np.sqrt(
            off_zero(errors + (leading if len(leading) else errors).mean(), self.stats, 0)
        )

    def _had_their_share(self, arms: Ints, clarity: Floats) -> Mask:
        """Return those of `arms` that would get no more cases, if the rest were shared out now."""
        drawn, room = self.tally.drawn[arms], self._room(~self.dropped)[arms]
        costs = self.problem.costs[arms]
        if room @ costs <= self.left:
            return np.zeros(len(arms), bool)
        ranks = np.maximum(np.searchsorted(np.sort(clarity), clarity) + 1, 2)
        shares = (clarity.min() / clarity) ** 2 / ranks
        low, high = 0.0, np.log(((drawn + self.left / costs) / shares).max())
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            price = np.clip(np.exp(middle) * shares - drawn, 0, room) @ costs
            low, high = (middle, high) if price <= self.left else (low, middle)
        return np.asarray(np.exp(high) * shares <= drawn * (1 + _GROWTH / 2))
