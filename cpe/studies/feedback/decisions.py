"""The books of whole decisions: each one that was ever pulled, by number, and all their values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.stats import Stats
from cpe.learners.feedback import Probes, Readings
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.base import Log, Opening, Totals
from cpe.studies.settings import Settings


class DecisionLog(Log):
    """A target is a decision's number.

    Attributes:
        decisions: The positions of each one's arms.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.decisions: list[Ints] = []
        self._numbers: dict[bytes, int] = {}
        self._prices: list[float] = []
        self._priced, self._totals_only = settings.priced, settings.feedback == "total"
        self._closed: list[Rows] = []
        self._new: list[Rows] = []
        self._spare = Rows.joined([])
        self._asked = np.empty(0, np.int64)

    @property
    def prices(self) -> Floats:
        return np.array(self._prices)

    def number(self, decisions: Iterable[Ints]) -> Ints:
        """Return each decision's number, and give one to those that have none."""
        numbers = []
        for arms in decisions:
            numbers.append(self._numbers.setdefault(arms.tobytes(), len(self.decisions)))
            if numbers[-1] == len(self.decisions):
                self.decisions.append(arms)
                price = max(self.costs[arms].sum(), self.costs.min()) if self._priced else 1
                self._prices.append(float(price))
        return np.array(numbers, np.int64)

    def watch(self, targets: Ints, values: Floats) -> None:
        """The learner checks these values, since only it knows their model."""

    def add_history(self, rows: Rows) -> None:
        self._new.append(rows)

    def add_spare(self, rows: Rows) -> None:
        self._spare = Rows.joined([self._spare, rows])

    def recall(self, rows: Rows, replay: bool) -> None:
        self._closed.append(rows)

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        rows = Rows.joined(self._closed)
        self._closed = [rows.only(np.argsort(rows.pulls, kind="stable"))]
        return Opening(self._readings(self._closed[0]) if rows.size else None)

    def preview(self, totals: Stats) -> Opening:
        rows = Rows.joined(self._closed + self._new)
        return Opening(self._readings(rows) if rows.size else None)

    def plan(self, first: int, asked: Probes) -> RoundPlan:
        self._asked = self.number(map(np.flatnonzero, asked.decisions))
        counts = np.bincount(self._asked, asked.counts, len(self.decisions))
        return RoundPlan(first, counts.astype(np.int64))

    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        fresh, new = open_round.rows(), Rows.joined(self._new)
        self._closed, self._new = [Rows.joined([*self._closed, fresh, new])], []
        new = new if asked else Rows.joined([fresh, new])
        told = self._readings(fresh, self._asked) if asked else None
        return told, self._readings(new) if new.size else None

    def totals(self, open_round: OpenRound) -> Totals:
        earlier, fresh = Rows.joined(self._closed + self._new), open_round.rows()
        # Quick values arrive first, so only those before the first gap are trusted.
        unbroken = fresh.only(fresh.pulls - open_round.plan.first == np.arange(fresh.size))
        every = Rows.joined([earlier, fresh, self._spare])
        paid = every.targets[every.pulls != IMPORTED]
        trusted, spent = self._by_arm(Rows.joined([earlier, unbroken])), self.prices[paid].sum()
        return Totals(self._by_arm(every), trusted, len(paid), every.size - len(paid), float(spent))

    def snapshot(self) -> dict[str, Any]:
        return {
            "closed": Rows.joined(self._closed).snapshot(),
            "spare": self._spare.snapshot(),
            "asked": self._asked,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._closed, self._spare = [Rows.restored(state["closed"])], Rows.restored(state["spare"])
        self._asked = state["asked"]

    def _readings(self, rows: Rows, numbers: Ints | None = None) -> Readings:
        """Return rows over all arms. The decisions are `numbers`, or else those that occur."""
        numbers = np.unique(rows.targets) if numbers is None else numbers
        decisions = np.zeros((len(numbers), self.size), bool)
        for mask, number in zip(decisions, numbers.tolist(), strict=True):
            mask[self.decisions[number]] = True
        order = np.argsort(numbers, kind="stable")
        places = order[np.searchsorted(numbers[order], rows.targets)]
        if self._totals_only:
            return Readings.of_totals(decisions, places, rows.values)
        return Readings.of_parts(decisions, places, rows.flat_parts())

    def _by_arm(self, rows: Rows) -> Stats:
        """Return each arm's values, or for totals only how many pulls it was part of."""
        readings = self._readings(rows)
        counts = np.bincount(readings.rows, minlength=len(readings.decisions)) @ readings.decisions
        return Stats(counts.astype(np.int64), readings.sums, readings.squares)
