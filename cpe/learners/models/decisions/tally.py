"""Pulls of whole decisions, summed up by decision."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cpe.core.arrays import Ints, Mask
from cpe.core.stats import Stats
from cpe.learners.feedback import Readings
from cpe.learners.models.decisions.fit import Fit


def distinct(decisions: Mask) -> tuple[Mask, Ints]:
    """Return the distinct rows in order of appearance, and the place of each row among them."""
    places: dict[bytes, int] = {}
    keys = np.packbits(decisions, axis=1)
    rows = np.array([places.setdefault(key.tobytes(), len(places)) for key in keys], np.int64)
    return decisions[np.unique(rows, return_index=True)[1]], rows


@dataclass(frozen=True, eq=False)
class DecisionTally:
    """Each decision that was pulled, and the statistics of its totals."""

    decisions: Mask
    totals: Stats

    @classmethod
    def empty(cls, size: int) -> DecisionTally:
        """Return the tally of no pull, for `size` arms."""
        return cls(np.zeros((0, size), bool), Stats.empty(0))

    @classmethod
    def of(cls, readings: Readings) -> DecisionTally:
        """Sum up some pulls."""
        used, rows = np.unique(readings.rows, return_inverse=True)
        decisions, places = distinct(readings.decisions[used])
        totals = Stats.of(len(decisions), places[rows], readings.totals)
        return cls(decisions, totals.losing(places[rows], readings.missing))

    @classmethod
    def planned(cls, decisions: Mask, counts: Ints) -> DecisionTally:
        """Return the tally of pulls that are yet to be measured, as if each total were 0."""
        used = counts > 0
        return cls(decisions[used], Stats(counts[used], *np.zeros((2, used.sum()))))

    @cached_property
    def fit(self) -> Fit:
        """The least-squares fit of the totals."""
        return Fit(self.decisions, self.totals)

    def __add__(self, other: DecisionTally) -> DecisionTally:
        decisions, rows = distinct(np.vstack([self.decisions, other.decisions]))
        total = Stats.empty(len(decisions))
        for part, places in zip((self, other), np.split(rows, [len(self.decisions)]), strict=True):
            total += part.totals.spread(places, len(decisions))
        return DecisionTally(decisions, total)
