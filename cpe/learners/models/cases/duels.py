"""Duels between two arms of a list. In a matroid, they are enough to settle an arm."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask
from cpe.learners.betting.ledger import log_total
from cpe.learners.betting.losses import curvature
from cpe.learners.models.cases.layout import ListLayout
from cpe.learners.models.cases.tally import FAINTEST, CaseRound, CaseTally
from cpe.spaces.oracle import Oracle

_MOST_ARMS = 1024
"""The duels begin once this few arms are open, since they keep a number for each pair."""

_AT_RISK = 0.7 * 0.55 ** np.arange(10)
_CAPITALS = np.log(0.75 ** np.arange(10) / (0.75 ** np.arange(10)).sum())
_DEVIATIONS = 3.0
"""With no known range, a difference is taken to reach this many of its standard deviations."""


@dataclass(frozen=True, eq=False)
class Duels:
    """The sums from which the evidence that one arm beats another of its list follows.

    Attributes:
        arms: The positions of the arms that take part, in order.
        origins: What is taken from each one's values: the middle of its range, if that is known.
        weights: The total weight of its rounds.
        pooled: The mean of their estimates, by those weights.
        moments: The sum over cases of the product of two arms' values.
        threshold: The log-evidence that decides a duel.
    """

    arms: Ints
    origins: Floats
    weights: Floats
    pooled: Floats
    moments: Floats
    threshold: float

    @classmethod
    def open(cls, layout: ListLayout, threshold: float) -> Duels:
        """Return duels that share the level exp(-`threshold`) among the pairs that can mislead."""
        sizes = np.array([len(members) for members in layout.members])
        chosen = np.minimum(layout.most, sizes // 2)
        threshold += float(np.log(chosen @ (sizes - chosen)))
        none = np.zeros(0)
        return cls(np.zeros(0, np.int64), none, none, none, np.zeros((0, 0)), threshold)

    def after(self, layout: ListLayout, tally: CaseTally, taken: CaseRound, proven: Mask) -> Duels:
        """Return the duels after a round. A list takes part if all its unproven arms did."""
        able = ~proven & (layout.count(~proven) > 1)
        duels = self._among(able) if len(self.arms) else self._begun(able, tally)
        arms, moments = duels.arms, duels.moments.copy()
        playing = (layout.count(~proven & (taken.batch.counts == 0)) == 0)[arms]
        for at in np.unique(layout.of_arm[arms[playing]]).tolist():
            rows = np.flatnonzero(layout.of_arm[arms] == at)
            values = taken.block(arms[rows]) - duels.origins[rows, None]
            moments[np.ix_(rows, rows)] += values @ values.T
        added = playing * taken.weights[arms]
        weights = duels.weights + added
        steps = (taken.estimates[arms] - duels.pooled) * added / np.maximum(weights, 1)
        return replace(duels, weights=weights, pooled=duels.pooled + steps, moments=moments)

    def evidence(self, tally: CaseTally, winners: Ints, losers: Ints, slack: Floats) -> Floats:
        """Return the log-evidence that each of `winners`, in rows, beats each of `losers`."""
        evidence = np.zeros((len(winners), len(losers)))
        rows, columns = np.isin(winners, self.arms), np.isin(losers, self.arms)
        first = np.searchsorted(self.arms, winners[rows])[:, None]
        second = np.searchsorted(self.arms, losers[columns])
        both = self.moments[first, first] + self.moments[second, second]
        squares = both - 2 * self.moments[first, second]
        lists = tally.lists.of_arm[self.arms]
        paired = lists[first] == lists[second]
        if tally.bounded:
            spans = (tally.ends[1] - tally.ends[0])[self.arms]
            reaches = (spans[first] + spans[second]) / 2
        else:
            paired &= squares > 100 * ROUNDING * both
            reaches = _DEVIATIONS * np.sqrt(np.abs(squares) / tally.stats.counts[self.arms[first]])
        reaches = np.maximum(reaches, FAINTEST)
        slack = slack[self.arms]
        if tally.bounded and tally.stats.lost is not None:
            slack = slack + tally.hidden_in_pooled[self.arms] / np.maximum(self.weights, 1)
            lost = tally.stats.lost[self.arms]
            squares += np.ceil(lost[first] + lost[second]) * reaches**2
        lows, highs = self.pooled - slack, self.pooled + slack
        leads = self.weights[first] * (lows[first] - highs[second]) / reaches
        costs = (squares + 100 * ROUNDING * both) / reaches / reaches
        returns = leads[..., None] - costs[..., None] * (_AT_RISK * curvature(_AT_RISK))
        evidence[np.ix_(rows, columns)] = paired * log_total(_CAPITALS + _AT_RISK * returns)
        return evidence

    def _begun(self, able: Mask, tally: CaseTally) -> Duels:
        if able.sum() > _MOST_ARMS:
            return self
        arms = np.flatnonzero(able)
        origins = np.mean(tally.ends, axis=0) if tally.bounded else tally.guesses
        zeros, moments = np.zeros(len(arms)), np.zeros((len(arms), len(arms)))
        return Duels(arms, origins[arms], zeros, zeros, moments, self.threshold)

    def _among(self, able: Mask) -> Duels:
        kept = able[self.arms]
        sums = self.origins[kept], self.weights[kept], self.pooled[kept]
        return Duels(self.arms[kept], *sums, self.moments[np.ix_(kept, kept)], self.threshold)


def decided(oracle: Oracle, leader: Mask, proven: Mask, wins: Mask) -> Mask:
    """Return the arms of a matroid on which no swap with the leader can pay.

    Args:
        oracle: The space.
        leader: A decision that agrees on the `proven` arms.
        proven: The arms that are settled as in the best decision.
        wins: For each unproven arm of the leader, in rows, the other unproven arms that it beats.
    """
    inside, outside = np.flatnonzero(leader & ~proven), np.flatnonzero(~leader & ~proven)
    found, nothing = np.zeros_like(leader), np.zeros(len(leader))
    for arms, others, table in (inside, outside, wins), (outside, inside, wins.T):
        for arm, row in zip(arms.tolist(), table, strict=True):
            if row.any():
                fixed, flipped = proven.copy(), leader.copy()
                fixed[others[row]] = fixed[arm] = True
                flipped[arm] = not leader[arm]
                found[arm] = (
                    oracle.argmax_forced(nothing, fixed & flipped, fixed & ~flipped) is None
                )
    return found
