"""Bets on one arm, or on two arms' difference. docs/explanation/proof-questions.md has the proof.

They give narrower bounds than a model's intervals, since each side has a level of its own.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.state import Unsaved
from cpe.core.stats import Stats
from cpe.learners.betting.ledger import log_total
from cpe.learners.betting.losses import losses
from cpe.learners.feedback import CaseLists
from cpe.learners.lost import LostValues
from cpe.noise.scaled import scaled

# No guarantee depends on the constants below.
EDGES = 4.0 * 0.4 ** np.arange(11)
"""Each bettor's bet on a fresh value, in units of one over its standard deviation."""

_BETS = 60 * 0.4 ** np.arange(12)[:, None]
"""Each bettor's bet on a case, for values from 0 to 1."""

_LIKELY_EDGE, _LIKELY_BET = 0.25, 0.8
_AT_RISK = 0.9
_MOST_VALUES, _VALUES_AT_ONCE = 2**20, 2**15


class Winnings(NamedTuple):
    """By bettor and arm, exp(gains − stakes·mean) is a supermartingale that starts at 1."""

    gains: Floats
    stakes: Floats

    @classmethod
    def none(cls, bettors: int, size: int) -> Winnings:
        """Return the accounts before any bet."""
        return cls(np.zeros((bettors, size)), np.zeros((bettors, size)))

    def after(
        self, lost: LostValues, before: Stats, batch: Stats, sign: float, stakes: Floats, by: Floats
    ) -> Winnings:
        """Bet on a round's signed means. Bettor j stakes `stakes[j]` times `by[i]` on arm i."""
        arms, signs = (batch.counts > 0) & (by > 0), np.full(len(by), sign)
        if not (arms.any() and stakes.any()):
            return self
        batch, scale = lost.conceded(batch, signs, before), (by[arms], 0 * by[arms])
        evidence = scaled(lost.noise[arms], *scale).evidence(
            stakes, signs[arms], before[arms].scaled(*scale), batch[arms].scaled(*scale)
        )
        gains = self.gains.copy()
        gains[:, arms] += evidence
        return Winnings(gains, self.stakes + np.outer(stakes, by * arms))

    def least(self, capitals: Floats, threshold: float) -> Floats:
        """Return for each arm a mean below which the bettors' capital is above the threshold.

        The log of the capital is convex in the mean, so Newton's steps never pass the root.
        """
        ends, arms = np.full(self.gains.shape[1], -np.inf), self.stakes.all(axis=0)
        logs, stakes = capitals + self.gains[:, arms] - threshold, self.stakes[:, arms]
        means = (logs / stakes).max(axis=0)
        for _ in range(2):
            parts = np.exp(np.minimum(logs - stakes * means, 1))
            total = parts.sum(axis=0)
            means += total * np.log(total) / (parts * stakes).sum(axis=0)
        ends[arms] = means
        return ends


def _capitals(odds: Floats) -> Floats:
    """Return the logs of capitals that sum to 1, most of it where the odds are near 1."""
    logs = np.log(odds / (1 + odds) ** 2).ravel()
    return np.asarray(logs - log_total(logs))[:, None]


_ON_VALUES, _ON_CASES = _capitals(EDGES / _LIKELY_EDGE), _capitals(_BETS / _LIKELY_BET)


@dataclass(frozen=True, eq=False)
class ValueBets:
    """Bets that each arm's mean is high, and that it is low, on fresh values."""

    rising: Winnings
    falling: Winnings

    @classmethod
    def none(cls, bettors: int, size: int) -> ValueBets:
        """Return the accounts before any bet."""
        return cls(Winnings.none(bettors, size), Winnings.none(bettors, size))

    def after(
        self, lost: LostValues, before: Stats, batch: Stats, stakes: Floats, by: Floats
    ) -> ValueBets:
        """Return the accounts after a round. The stakes are as for `Winnings.after`."""
        return ValueBets(
            self.rising.after(lost, before, batch, 1.0, stakes, by),
            self.falling.after(lost, before, batch, -1.0, stakes, by),
        )

    def ends(self, for_low: float, for_high: float) -> tuple[Floats, Floats]:
        """Return each arm's bounds, of which each fails with a chance of exp(−its threshold)."""
        return self.rising.least(_ON_VALUES, for_low), -self.falling.least(_ON_VALUES, for_high)


class _Progress(NamedTuple):
    """For each of some differences, the cases that were bet on, their sum, and the winnings."""

    cases: Ints
    sums: Floats
    winnings: Winnings


@dataclass(frozen=True, eq=False)
class CaseBets:
    """Bets on each case of a list. They depend on its order alone, so arms need not be in step.

    Attributes:
        lists: The arms' lists.
        least: Each arm's least value.
        spans: The width of its range.
        counts: How many of its values are kept.
        heights: Those values, less the least: all of arm 0 in order, then of arm 1, and on.
    """

    lists: Unsaved[CaseLists]
    least: Unsaved[Floats]
    spans: Unsaved[Floats]
    counts: Ints
    heights: Floats
    _cache: Unsaved[dict[tuple[int | None, int | None], _Progress]] = field(default_factory=dict)

    def after(self, counts: Ints, values: Floats) -> CaseBets:
        """Keep a round's values. Past about a million, the bounds stay as they are."""
        if len(self.heights) > _MOST_VALUES:
            return self
        places = np.repeat(self.counts.cumsum(), counts)
        heights = np.insert(self.heights, places, values - np.repeat(self.least, counts))
        return replace(self, counts=self.counts + counts, heights=heights, _cache=dict(self._cache))

    def ends(self, for_low: float, for_high: float) -> tuple[Floats, Floats]:
        """Return each arm's bounds, of which each fails with a chance of exp(−its threshold)."""
        return self._lead(None, -1, for_low), -self._lead(-1, None, for_high)

    def excess(self, over: int, threshold: float) -> Floats:
        """Return how far each arm of the same list can be above the arm `over`."""
        return -self._lead(over, None, threshold)

    @cached_property
    def _padded(self) -> tuple[Ints, Ints, Floats, Floats, Floats]:
        """The starts, counts, least values, spans and heights, with a last arm that is always 0."""
        starts, endless = np.append(0, self.counts.cumsum()), np.append(self.counts, 2**62)
        least, spans, heights = (np.append(x, 0) for x in (self.least, self.spans, self.heights))
        return starts, endless, least, spans, heights

    def _lead(self, first: int | None, second: int | None, threshold: float) -> Floats:
        """Bound one mean less another from below. None stands for each arm, and -1 for no arm."""
        starts, counts, least, spans, heights = self._padded
        each, of_arm = np.arange(len(self.counts)), self.lists.of_arm
        plus, minus = (each if arm is None else np.full_like(each, arm) for arm in (first, second))
        shared = np.minimum(counts[plus], counts[minus])
        if first is not None and first >= 0:
            shared *= (of_arm == of_arm[first]) & (each != first)
        widths = np.maximum(spans[plus] + spans[minus], 1e-300)
        done = self._cache.get((first, second))
        done = done or _Progress(
            0 * each, np.zeros(len(each)), Winnings.none(len(_BETS), len(each))
        )
        while (new := np.minimum(shared - done.cases, _VALUES_AT_ONCE // len(each) + 1)).any():
            rows = np.repeat(each, new)
            positions = np.arange(len(rows)) + (done.cases + new - new.cumsum())[rows]
            more, less = (
                heights.take((starts[arms][rows] + positions) | -(arms[rows] < 0).astype(int))
                for arms in (plus, minus)
            )
            values = (more + spans[minus][rows] - less) / widths[rows]
            done = self._bet(done, new, rows, positions, values)
        self._cache[first, second] = done
        lowest = least[plus] - least[minus] - spans[minus]
        return np.asarray(lowest + widths * done.winnings.least(_ON_CASES, threshold))

    def _bet(
        self, done: _Progress, new: Ints, rows: Ints, positions: Ints, values: Floats
    ) -> _Progress:
        """Bet on `new` more cases of each difference, whose `values` are scaled to [0, 1]."""
        lists, arms, firsts = self.lists, np.flatnonzero(new), (new.cumsum() - new)[new > 0]
        of_row = lists.of_arm[rows]
        sizes = np.inf if lists.sampled else lists.sizes[of_row]
        running = values.cumsum() - values
        before = done.sums[rows] + running - np.repeat(running[firsts], new[arms])
        unseen = 1 - positions / sizes
        centres = np.minimum((before + 0.5) / (positions + 1), _AT_RISK / _BETS)
        bets = np.minimum(_BETS / unseen, _AT_RISK / centres) * (positions >= lists.given[of_row])
        won = bets * (values + before / (sizes - positions)) - losses(bets * (values - centres))
        gains, stakes = (part.copy() for part in done.winnings)
        gains[:, arms] += np.add.reduceat(won, firsts, axis=1)
        stakes[:, arms] += np.add.reduceat(bets / unseen, firsts, axis=1)
        sums = done.sums + np.bincount(rows, values, len(new))
        return _Progress(done.cases + new, sums, Winnings(gains, stakes))
