"""Bounds on one arm, or on two arms' difference, from the values on a list of cases."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.labels import Arms
from cpe.core.state import Unsaved
from cpe.core.stats import Stats
from cpe.learners.betting.losses import losses
from cpe.learners.feedback import CaseLists
from cpe.learners.questions.bets import Winnings, capitals_for
from cpe.noise import Estimated

# No guarantee depends on the constants below.
_BETS = 60 * 0.4 ** np.arange(12)[:, None]
"""Each bettor's bet on a case, for values from 0 to 1."""

_CAPITALS = capitals_for(_BETS / 0.8)
_AT_RISK = 0.9
_MOST_VALUES, _VALUES_AT_ONCE = 2**20, 2**15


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
        most: Its greatest.
        counts: How many of its values are kept.
        values: Those of arm 0 in order, then of arm 1, and on. A lost one is NaN.
    """

    lists: Unsaved[CaseLists]
    least: Unsaved[Floats]
    most: Unsaved[Floats]
    counts: Ints
    values: Floats
    _cache: Unsaved[dict[tuple[int, bool], _Progress]] = field(default_factory=dict)

    def after(self, counts: Ints, values: Floats) -> CaseBets:
        """Keep a round's values. Past about a million, the bounds stay as they are."""
        if len(self.values) > _MOST_VALUES:
            return self
        values = np.insert(self.values, np.repeat(self.counts.cumsum(), counts), values)
        return replace(self, counts=self.counts + counts, values=values, _cache=dict(self._cache))

    def ends(self, for_low: float, for_high: float) -> tuple[Floats, Floats]:
        """Return each arm's bounds, of which each fails with a chance of exp(−its threshold)."""
        return self._bound(-1, False, for_low), self._bound(-1, True, for_high)

    def excess(self, over: int, threshold: float) -> Floats:
        """Return how far each arm of the same list can be above the arm `over`."""
        return self._bound(over, True, threshold)

    def estimated_excess(self, over: int, threshold: float) -> Floats:
        """As `excess`, with no range, by the variance of each difference. Nothing is proven."""
        lists, counts, size = self.lists, self._shared(over), len(self.counts)
        rows, positions = _ragged(0 * counts, counts)
        differences = self._at(rows, positions) - self._at(over, positions)
        given = lists.given[lists.of_arm[over]]
        whole = np.inf if lists.sampled else lists.sizes[lists.of_arm[over]]
        drawn, arms = positions >= given, (counts > given) & (counts < whole)
        stats = Stats.of(size, rows[drawn], differences[drawn])[arms]
        radii = Estimated().bind(Arms(())).radii(stats, np.exp(-threshold) * max(arms.sum(), 1))
        unseen = 1 - counts[arms] / whole
        excess = np.full(size, np.inf)
        excess[arms] = np.bincount(rows, differences, size)[arms] / whole + unseen * stats.means
        excess[arms] += radii * np.sqrt(unseen)
        return excess

    def _shared(self, over: int) -> Ints:
        """Return how many cases each other arm has answered together with `over`."""
        partners = self.lists.of_arm == self.lists.of_arm[over]
        partners[over] = False
        return np.asarray(np.minimum(self.counts, self.counts[over]) * partners)

    def _at(self, arms: Ints | int, positions: Ints) -> Floats:
        return np.asarray(self.values[(self.counts.cumsum() - self.counts)[arms] + positions])

    def _bound(self, over: int, upper: bool, threshold: float) -> Floats:
        """Bound each arm's mean from one side, less that of the arm `over` unless that is -1."""
        least, most, cases, size = self.least, self.most, self.counts, len(self.counts)
        if over >= 0:
            least, most, cases = least - most[over], most - least[over], self._shared(over)
        # The bets are on the distance from the end of the range that is least favourable to them.
        worst, widths = (most, least - most) if upper else (least, most - least)
        none = _Progress(0 * cases, np.zeros(size), Winnings.none(len(_BETS), size))
        done = self._cache.get((over, upper), none)
        while (new := np.minimum(cases - done.cases, _VALUES_AT_ONCE // size + 1)).any():
            rows, positions = _ragged(done.cases, new)
            values = self._at(rows, positions)
            values = np.where(np.isnan(values), (self.most if upper else self.least)[rows], values)
            if over >= 0:
                values -= np.nan_to_num(self._at(over, positions), nan=self.least[over])
            distances = (values - worst[rows]) / np.where(widths, widths, 1)[rows]
            done = self._bet(done, new, rows, positions, distances)
        self._cache[over, upper] = done
        return np.asarray(worst + widths * np.maximum(done.winnings.least(_CAPITALS, threshold), 0))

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


def _ragged(firsts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """Return the arm and the position of `counts` cases of each arm, from `firsts` on."""
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) + (firsts + counts - counts.cumsum())[rows]
