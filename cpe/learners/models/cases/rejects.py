"""A fixed budget on shared cases. A heuristic: no guarantee rests on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.models.base import require_budget
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.tally import CaseTally
from cpe.learners.planning.allocation import off_zero
from cpe.learners.planning.budget import EVEN_SHARE
from cpe.learners.planning.rivals import Rivals

_GROWTH = 0.12
_BORROWED_CASES = 10
_BISECTIONS = 16
_CLEAREST = 1e6


@dataclass(frozen=True, eq=False)
class Rejects:
    """Plans one round of a budget of which `left` remains, and drops the clearest arms.

    The open arms of a list answer the same cases. An arm's clarity is what changing its side
    would cost, in standard errors. Its share of the budget falls with the square of that, and with
    its rank, as in successive rejects. It is dropped, as settled, once it has had its share.
    """

    tally: CaseTally
    layout: ListLayout
    costs: Floats
    left: float

    def round(self, rivals: Rivals) -> Ints | None:
        """Return the next cases of each arm, or None if the budget pays for no more."""
        tally = self.tally
        if not tally.stats.counts.all():
            return self._first_round()
        known = tally.stats.counts == tally.population
        means = np.where(known, tally.stats.means, tally.means)
        rivals.follow(rivals.best(self.layout.oracle, means))
        self._drop(rivals)
        room = tally.room(~rivals.settled)
        cases = np.minimum(np.maximum(np.rint(_GROWTH * tally.drawn), 1), room)
        if (price := float(cases @ self.costs)) > self.left:
            cases = np.floor(cases * (self.left / price))
        if not cases.any():
            cases = self._last_cases(room > 0)
        return cases.astype(np.int64) if cases.any() else None

    def _first_round(self) -> Ints:
        """Return the given cases, which are free, and an even share of the budget."""
        costs, given = self.costs, self.tally.given
        require_budget(self.left, costs[given == 0].sum(), "measure each arm that matters once")
        even = int(EVEN_SHARE * self.left / costs.sum())
        return np.minimum(np.maximum(given + even, 1), self.tally.sizes).astype(np.int64)

    def _last_cases(self, able: Mask) -> Floats:
        """Return one more case for each list that the budget still pays for."""
        of_arm = self.layout.of_arm
        prices = np.bincount(of_arm, self.costs * able)
        order = np.argsort(prices, kind="stable")
        return np.where(np.isin(of_arm, order[np.cumsum(prices[order]) <= self.left]), able, 0.0)

    def _drop(self, rivals: Rivals) -> None:
        """Drop the arms that have had their share of the budget."""
        arms = np.flatnonzero(~rivals.settled)
        if not len(arms):
            return
        oracle, means = self.layout.oracle, self.tally.means * ~rivals.settled
        inside, outside = oracle.value_bounds(means, *rivals.forcing)
        gaps = (means[rivals.leader].sum() - np.where(rivals.leader, outside, inside))[arms]
        clarity = np.hypot(np.clip(gaps / self._errors(arms, rivals.leader), 0, _CLEAREST), 1)
        clear = np.zeros_like(rivals.settled)
        clear[arms] = self._had_their_share(arms, clarity) | np.isinf(gaps)
        # An arm is no use without the other arms of its nearest rival.
        nearest = int(arms[clarity.argmin()])
        rival = oracle.argmax_flipping(means, rivals.leader, nearest, *rivals.forcing)
        rivals.settled = rivals.settled | (
            clear if rival is None else clear & (rival == rivals.leader)
        )

    def _errors(self, arms: Ints, leader: Mask) -> Floats:
        """Return the standard error of each arm's difference from a like one."""
        tally, layout, counts = self.tally, self.layout, self.tally.stats.counts[arms]
        own = tally.own_variances(arms, layout.least == layout.most)
        typical = own.mean() or tally.means[arms].var()
        variances = (counts * own + _BORROWED_CASES * typical) / (counts + _BORROWED_CASES)
        errors = variances * tally.unseen[arms] / np.maximum(tally.drawn[arms], 1)
        leading = errors[leader[arms]]
        return np.sqrt(
            off_zero(errors + (leading if len(leading) else errors).mean(), self.tally.stats, 0)
        )

    def _had_their_share(self, arms: Ints, clarity: Floats) -> Mask:
        """Return those of `arms` that would get no more cases, if the rest were shared out now."""
        drawn, room = self.tally.drawn[arms], (self.tally.sizes - self.tally.stats.counts)[arms]
        costs = self.costs[arms]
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
