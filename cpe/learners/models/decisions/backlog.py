"""History that waits, unseen, to be bet on like a round."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Unsaved
from cpe.learners.base import Problem
from cpe.learners.feedback import Readings
from cpe.learners.models.decisions.tally import DecisionTally, distinct


@dataclass(frozen=True, eq=False)
class Backlog:
    """A queue of pulls. It never changes, and only `readings` shows their values.

    Attributes:
        decisions: One a row.
        rows: The row of each pull's decision.
        values: Each pull's total, or the values of its arms, one pull after another.
        totals: Which of the two.
        missing: The pulls that stand in for lost ones.
    """

    decisions: Mask
    rows: Ints
    values: Floats
    totals: Unsaved[bool]
    missing: Mask

    @classmethod
    def empty(cls, problem: Problem) -> Backlog:
        """Return a queue with no pull."""
        decisions = np.zeros((0, problem.oracle.size), bool)
        totals = problem.feedback == "total"
        return cls(decisions, np.zeros(0, np.int64), np.zeros(0), totals, np.zeros(0, bool))

    def __len__(self) -> int:
        return len(self.rows)

    def readings(self) -> Readings:
        """Return all the pulls."""
        build = Readings.of_totals if self.totals else Readings.of_parts
        return build(self.decisions, self.rows, self.values).marked(self.missing)

    def plus(self, more: Readings) -> Backlog:
        """Return the queue with `more` at its end."""
        rows = np.concatenate([self.rows, more.rows + len(self.decisions)])
        values = np.concatenate([self.values, more.totals if more.parts is None else more.parts])
        missing = np.zeros(len(more.rows), bool) if more.missing is None else more.missing
        decisions = np.vstack([self.decisions, more.decisions])
        return Backlog(decisions, rows, values, self.totals, np.append(self.missing, missing))

    def __getitem__(self, pulls: Ints | slice) -> Backlog:
        used, rows = np.unique(self.rows[pulls], return_inverse=True)
        sizes = np.ones_like(self.rows) if self.totals else self.decisions.sum(axis=1)[self.rows]
        shifts = np.cumsum(sizes)[pulls] - np.cumsum(sizes[pulls])
        places = np.arange(sizes[pulls].sum()) + np.repeat(shifts, sizes[pulls])
        return Backlog(
            self.decisions[used], rows, self.values[places], self.totals, self.missing[pulls]
        )

    def design(self, pulls: int) -> DecisionTally:
        """Return the decisions of the first pulls, and their counts."""
        used, rows = np.unique(self.rows[:pulls], return_inverse=True)
        decisions, places = distinct(self.decisions[used])
        return DecisionTally.planned(decisions, np.bincount(places[rows]))

    def portion(self, due: int, lacking: Callable[[Mask], Mask]) -> tuple[int, bool]:
        """Return how many pulls make a round, and whether their decisions leave none `lacking`.

        That is about `due`, unless only more of them would be enough.
        """
        if not len(self):
            return 0, False
        size = due = len(self) if len(self) < 1.5 * due else due
        while lacking(self.design(size).decisions).any():
            if size == len(self):
                return due, False
            size = min(2 * size, len(self))
        return size, True
