"""A round's bets that the leader beats every rival, case by case, on any space."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.learners.betting.ledger import Ledger
from cpe.learners.betting.losses import curvature, losses, safe_stakes
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.tally import FAINTEST, CaseRound, CaseTally
from cpe.learners.planning.rivals import Rivals
from cpe.learners.planning.tuning import STAKES

_MOST_IN_FORMS, _MOST_IN_A_MATROID = 128, 40
"""With more open arms in sums, a diagonal stands in for the matrix of their second moments."""


@dataclass(frozen=True, eq=False)
class _Sum:
    """The open arms of a list of which a decision may hold several.

    Attributes:
        arms: Their positions.
        reach: How far the leader less any rival can fall short of its guess, on one case.
        balanced: Whether every decision has equally many, so that what they share drops out.
        distance: If a diagonal stands in, the most of them that a rival flips. Otherwise 0.
    """

    arms: Ints
    reach: float
    balanced: bool
    distance: float


class Bets:
    """The bets of one round. They depend on its counts, but on none of its values.

    In a list of which no decision holds two arms, a rival's difference on a case is that of a
    *pair*: the leader's arm less the rival's, where either may be missing. The exact loss then
    depends on one arm. In another list the difference is a *sum*, and its loss is bounded by a
    quadratic form.

    Args:
        layout: How the lists meet the space.
        tally: What was known before the round.
        rivals: The leader, the settled arms and the working set.
        taken: The round. Each open arm is in step with its list, and is pulled unless it is known.
    """

    def __init__(
        self, layout: ListLayout, tally: CaseTally, rivals: Rivals, taken: CaseRound
    ) -> None:
        self.tally, self.rivals, self.taken = tally, rivals, taken
        self.known = tally.stats.counts + taken.batch.counts == tally.population
        betting, alone = ~rivals.settled & ~self.known, (layout.most == 1)[layout.of_arm]
        self.drops, self.flips = np.where(rivals.leader, *tally.ranges), rivals.flips
        self.variances, self.limit = np.zeros(len(self.flips)), np.inf

        self.pairs = np.flatnonzero(betting & alone)
        leading = self.pairs[rivals.leader[self.pairs]]
        rows = np.full(len(layout.members), -1)
        rows[layout.of_arm[leading]] = np.searchsorted(self.pairs, leading)
        self.partners = np.where(rivals.leader[self.pairs], -1, rows[layout.of_arm[self.pairs]])
        # No rival drops the leader's arm for nothing, where every decision has one.
        self.possible = ~(layout.single & rivals.leader)[self.pairs]
        if len(self.pairs):
            self._size_pairs()

        summed = betting & ~alone
        wide = summed.sum() > _MOST_IN_A_MATROID and (
            summed.sum() > _MOST_IN_FORMS or layout.matroid
        )
        lists = np.unique(layout.of_arm[summed]).tolist()
        self.sums = [self._size_sum(layout, summed & (layout.of_arm == at), wide) for at in lists]

    def stakes(self, edges: Floats, gains: Floats, allowance: float) -> Floats:
        """Return each bettor's gain, over the round's variance for the rivals near its edge."""
        unknown = self.variances > 0
        if not unknown.any():
            return np.zeros(len(edges))
        tally, flips, variances = self.tally, self.flips[unknown], self.variances[unknown]
        gaps = flips @ (self.rivals.signs * tally.means) + allowance
        fresh = self.taken.weights / np.maximum(tally.weights, 1)
        errors = np.sqrt(variances * (flips @ fresh) / np.maximum(flips @ (fresh > 0), 1))
        apart = np.log(edges[:, None] / np.maximum(np.maximum(gaps, errors), FAINTEST)) ** 2
        nearness = np.exp(2 * (apart.min(axis=1, keepdims=True) - apart))
        stakes = np.maximum(gains, 0) * nearness.sum(axis=1) / (nearness @ variances)
        stakes = np.minimum(stakes, safe_stakes(edges, gaps, errors, variances))
        return np.asarray(np.minimum(stakes, self.limit))

    def record(self, ledger: Ledger, stakes: Floats, slack: Floats) -> None:
        """Enter the round in `ledger`, less each arm's `slack`. No stake may be above `limit`."""
        tally, taken, rivals = self.tally, self.taken, self.rivals
        estimates = np.where(self.known, (tally.stats + taken.batch).means, taken.estimates)
        evidence = stakes[:, None] * (rivals.signs * estimates - slack)
        evidence[:, self.pairs] -= self._pair_losses(stakes)
        for part in self.sums:
            misses = taken.block(part.arms) - tally.guesses[part.arms, None]
            misses -= part.balanced * misses.mean(axis=0)
            bets = stakes / taken.weights[part.arms[0]]
            rates = bets**2 * curvature(bets * part.reach)
            if part.distance:
                evidence[:, part.arms] -= np.outer(rates, part.distance * (misses**2).sum(axis=1))
            else:
                charged = np.isin(np.arange(len(estimates)), part.arms)
                ledger.charge(rivals.leader, charged, rates[:, None, None] * (misses @ misses.T))
        ledger.record(stakes, rivals.leader, ~rivals.settled, evidence[:, ~rivals.settled])

    def _size_pairs(self) -> None:
        """Add the pairs' part of each rival's variance, and their limit on the stakes."""
        tally, arms = self.tally, self.pairs
        contrasts = self._joined(self.rivals.signs[arms, None] * tally.deviations(arms))
        reaches = tally.reaches(contrasts, self._joined(self.drops[arms]))
        weights = self.taken.weights[arms]
        variances = (
            (contrasts**2).sum(axis=1) + STAKES.imagined_cases * reaches**2
        ) / tally.filled(arms)
        self.variances += self.flips[:, arms] @ self._by_flip(variances / weights)
        self._allow(STAKES.at_risk * weights[self.possible], reaches[self.possible])

    def _size_sum(self, layout: ListLayout, members: Mask, wide: bool) -> _Sum:
        """Add one list's part of each rival's variance, and its limit on the stakes."""
        tally, rivals, arms = self.tally, self.rivals, np.flatnonzero(members)

        def most(scores: Floats) -> float:
            weights = -rivals.signs * members * scores
            return layout.oracle.lead_bound(weights, rivals.leader, *rivals.forcing)

        flips, deviations = self.flips[:, arms], tally.deviations(arms)
        balanced = bool((layout.least == layout.most)[layout.of_arm[arms[0]]])
        deviations -= balanced * deviations.mean(axis=0)
        contrasts = (flips * rivals.signs[arms]) @ deviations
        reaches = tally.reaches(contrasts, np.asarray(flips @ self.drops[arms], float))
        reach = most(self.drops) if tally.bounded or not reaches.any() else float(reaches.max())
        distance = most(np.ones(len(members))) if wide else 0.0
        squares = (contrasts**2).sum(axis=1)
        if wide:
            squares = distance * (flips @ (deviations**2).sum(axis=1))
        weights = self.taken.weights[arms[:1]]
        self.variances += (squares + STAKES.imagined_cases * reaches**2) / (
            tally.filled(arms[:1]) * weights
        )
        self._allow(STAKES.at_risk_in_sums * weights, np.array([reach]))
        return _Sum(arms, reach, balanced, distance)

    def _allow(self, amounts: Floats, reaches: Floats) -> None:
        """Lower the limit on the stakes, so that none times a reach is above its amount."""
        limits = amounts / np.maximum(reaches, FAINTEST)
        self.limit = float(limits.min(initial=self.limit))

    def _pair_losses(self, stakes: Floats) -> Floats:
        """Return what each bettor pays for each flip of a pair's arm."""
        taken, arms = self.taken, self.pairs
        signs, starts = self.rivals.signs[taken.arms], taken.starts[arms]
        misses = signs * (taken.batch.values - self.tally.guesses[taken.arms])
        rows = np.repeat(np.arange(len(arms)), taken.batch.counts[arms])
        places = np.flatnonzero(np.isin(taken.arms, arms))
        shifts = np.where(self.partners < 0, 0, starts[self.partners] - starts)
        joined = misses[places] + (self.partners[rows] >= 0) * misses[places + shifts[rows]]
        returns = joined * (self.possible / taken.weights[arms])[rows]
        paid = [np.bincount(rows, losses(stake * returns), len(arms)) for stake in stakes]
        return self._by_flip(np.array(paid, float).T).T

    def _joined(self, values: Floats) -> Floats:
        """Return each arm's row of `values`, plus that of the leader's arm in its list."""
        joined = values.copy()
        joined[self.partners >= 0] += values[self.partners[self.partners >= 0]]
        return joined

    def _by_flip(self, values: Floats) -> Floats:
        """Share each pair's row of `values` between its arms, since a rival flips both."""
        shares = values.copy()
        shares[~self.possible] = 0
        shares[self.partners >= 0] -= shares[self.partners[self.partners >= 0]]
        return shares
