"""Which pulls would clear the doubts most cheaply. A heuristic: no guarantee rests on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.models.base import Model
from cpe.learners.planning.allocation import steering_costs, top_up, whole_pulls
from cpe.learners.planning.pacing import Pacing, round_price
from cpe.learners.planning.tuning import GapRule
from cpe.learners.questions.evidence import OpenRivals

_RULE = GapRule(shift=1.0, floor=1.5)
_HELD_RULE = GapRule(shift=-0.7, floor=2.0)
_BUDGET_RULE = GapRule(shift=0.0, floor=2.0)

_MOST_ERRORS = 8.0
"""A bound that is wider than so many standard errors, or infinite, is planned for as this wide."""

_LEAST_PROGRESS = 0.97
"""Every doubt is planned to bring its standard error down to this part, at least."""

_LEAST_STEP = 0.15
"""An arm that is all but done still grows by this part of `growth`."""

_BUDGET_REACH = 2.0
"""At a fixed budget, doubts up to this many times as clear as the worst get pulls."""

_EVEN = 0.05
"""Where the rivals are not all known, this part of a round goes to the least pulled arms."""

_STEPS = 20


@dataclass(eq=False)
class DoubtPlanner:
    """Plans one round.

    Attributes:
        model: That of any one metric.
        pacing: How large a round should be.
        room: How many more pulls each arm can have.
        variances: By score and arm, the variance of one value.
        listed: Whether all rivals are known.
    """

    model: Model
    pacing: Pacing
    room: Floats
    variances: Floats
    listed: bool

    def __post_init__(self) -> None:
        self.counts = self.model.stats.counts
        self.costs = steering_costs(self.model.problem.costs, self.room > 0)

    def to_prove(self, doubts: OpenRivals) -> Ints | None:
        """Return a round toward the counts at which each bound is as narrow as its gap."""
        counts, growth = self.counts, self.pacing.growth
        widths = np.clip(doubts.widths / doubts.errors, 1e-3, _MOST_ERRORS)
        errors = _RULE.planned(doubts.gaps, doubts.errors**2) / widths
        wanted = self.cheapest(doubts, np.minimum(errors, _LEAST_PROGRESS * doubts.errors), counts)
        arms = (wanted > counts) & (self.room > 0)
        if not arms.any():
            # With no known rival left, it is the search among the others that needs more evidence.
            arms[slice(None) if doubts.proven else doubts.arms] = True
            arms, wanted = arms & (self.room > 0), 2 * counts.astype(float)
        if not arms.any():
            return None
        price, pulls = self._price(arms), np.zeros(len(counts))
        pulls[arms] = top_up(wanted[arms], counts[arms], self.costs[arms], price)
        needed = np.minimum(pulls, np.maximum(wanted - counts, _LEAST_STEP * growth * counts))
        pulls = needed * max(self.pacing.min_round / needed.sum(), 1)
        pulls = self.pacing.filled(pulls + self._evenly(price), int(counts.sum()), self.room)
        return np.asarray(np.minimum(np.ceil(pulls), self.room), np.int64)

    def to_bet(self, doubts: OpenRivals) -> tuple[Ints, Floats]:
        """Return a round of a trial, and each score's stake on it.

        One stake serves all doubts of a score. It is sized for the finest gap, so another doubt
        can bear a variance that grows with its gap, and not with its square.
        """
        gaps = _HELD_RULE.planned(doubts.gaps, doubts.errors**2)
        finest, stakes = np.full((2, len(self.variances)), np.inf)
        np.minimum.at(finest, doubts.scores, gaps)
        bearable = 2 * gaps - finest[doubts.scores]
        wanted = self.cheapest(doubts, np.sqrt(bearable * finest[doubts.scores]), 0 * self.counts)
        price = self._price(wanted > 0)
        pulls = wanted * (price / float(wanted @ self.costs)) + self._evenly(price)
        pulls = np.ceil(self.pacing.filled(pulls, int(self.counts.sum())))
        errors = doubts.sums(self.variances / np.maximum(pulls, 1))
        np.minimum.at(stakes, doubts.scores, bearable / errors)
        return pulls.astype(np.int64), np.where(np.isinf(stakes), 0.0, stakes)

    def to_spend(self, doubts: OpenRivals, left: float) -> Ints | None:
        """Return a round of a fixed budget, which makes the least clear doubts clearer."""
        counts, costs, room = self.counts, self.costs, self.room
        gaps = _BUDGET_RULE.planned(doubts.gaps, doubts.errors**2)
        clearness = _BUDGET_REACH * float((gaps / doubts.errors).min(initial=np.inf))
        wanted = self.cheapest(doubts, gaps / clearness, counts)
        arms = (wanted > counts) & (room > 0) & (costs <= left)
        if not arms.any():
            return None
        price = round_price(float(counts[arms] @ costs[arms]), float(costs[arms].sum()), left)
        shares = top_up(wanted[arms], counts[arms], costs[arms], price)
        pulls = np.zeros(len(counts), np.int64)
        pulls[arms] = np.minimum(whole_pulls(shares, costs[arms], price), room[arms])
        return pulls

    def cheapest(self, doubts: OpenRivals, errors: Floats, least: Ints) -> Floats:
        """Return the cheapest counts, from `least` up, that give each doubt that standard error."""
        rows, arms, costs = doubts.rows, doubts.arms, self.costs
        most = np.where(self.model.finite, np.maximum(self.counts + self.room, 1), np.inf)
        needs = self.variances[doubts.scores[rows], arms] / errors[rows] ** 2
        needs = needs / (1 + np.bincount(rows, needs / most[arms]))[rows]
        # Multiplicative updates on the dual. A doubt's weight is at most what it would cost alone.
        alone = np.bincount(rows, np.sqrt(needs * costs[arms])) ** 2
        weights = 0.3 * alone
        for _ in range(_STEPS):
            demands = np.bincount(arms, weights[rows] * needs, len(costs))
            counts: Floats = np.clip(np.sqrt(demands / costs), least, most)
            loads = np.bincount(rows, needs / counts[arms])
            weights = np.maximum(weights * np.minimum(loads * loads, 100.0), 1e-12 * alone)
        return counts

    def _price(self, arms: Mask) -> float:
        """Return the price of a round that pulls `arms`."""
        spent, once = float(self.counts[arms] @ self.costs[arms]), float(self.costs[arms].sum())
        return max(self.pacing.growth * spent, once, self.pacing.min_round * once / int(arms.sum()))

    def _evenly(self, price: float) -> Floats:
        if self.listed:
            return np.zeros(len(self.costs))
        return np.floor(top_up(np.ones(len(self.costs)), self.counts, self.costs, _EVEN * price))
