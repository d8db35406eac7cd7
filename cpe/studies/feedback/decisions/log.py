"""The log of whole decisions: each one that was ever pulled, by number, and all their values."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.feedback import Probes, Readings
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import EVIDENCE, IMPORTED, Rows
from cpe.studies.feedback.log import Log, LogSettings, Opening, Totals


class DecisionLog(Log):
    """A target is a decision's number.

    Args:
        settings: The study's.
        readings: Builds what a learner is told, from the decisions, each row's, and the rows.

    Attributes:
        closed: The values up to the last closed round.
        spare: The values that no round wanted.
        asked: The decisions of the open round, in the learner's order.
        searched: Whether any history may be a search's. No history is then bet on, since a
            search may have looked at the rest of it too.
    """

    closed: Saved[Rows]
    spare: Saved[Rows]
    asked: Saved[Ints]
    searched: Saved[bool]

    def __init__(
        self, settings: LogSettings, readings: Callable[[Mask, Ints, Rows], Readings]
    ) -> None:
        super().__init__(settings)
        self.closed, self.spare = Rows.joined([]), Rows.joined([])
        self.asked, self.searched = np.empty(0, np.int64), False
        self._priced, self._as_readings = settings.priced, readings
        self._numbers: dict[bytes, int] = {}
        self._prices: list[float] = []
        self._new: list[Rows] = []

    @property
    def target_count(self) -> int:
        return len(self.decisions)

    @property
    def prices(self) -> Floats:
        return np.array(self._prices)

    def number(self, decisions: Iterable[Ints]) -> Ints:
        numbers = []
        for arms in decisions:
            numbers.append(self._numbers.setdefault(arms.tobytes(), len(self.decisions)))
            if numbers[-1] == len(self.decisions):
                self.decisions.append(arms)
                price = max(self.costs[arms].sum(), self.costs.min()) if self._priced else 1
                self._prices.append(float(price))
        return np.array(numbers, np.int64)

    def involves(self, targets: Ints, arms: Mask) -> Mask:
        return np.array([arms[self.decisions[at]].any() for at in targets.tolist()], bool)

    def watch(self, targets: Ints, values: Floats) -> None:
        """The learner checks these values, since only it knows their model."""

    def alarms(self, open_round: OpenRound) -> tuple[Mask, Mask]:
        return np.zeros(self.size, bool), np.zeros(self.size, bool)

    def voids_evidence(self, history: Rows) -> bool:
        has_history = bool(self._new) or (self.closed.pulls == IMPORTED).any()
        return bool(has_history and not self.searched and _is_searched(history))

    def add_history(self, rows: Rows) -> None:
        self.searched |= _is_searched(rows)
        self._new.append(rows._replace(sources=None))

    def add_spare(self, rows: Rows) -> None:
        self.spare = Rows.joined([self.spare, rows])

    def recall(self, rows: Rows, replay: bool) -> None:
        self.closed = Rows.joined([self.closed, rows])

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        self.closed = self.closed.only(np.argsort(self.closed.pulls, kind="stable"))
        return Opening(self._history(self.closed))

    def preview(self, totals: Stats) -> Opening:
        return Opening(self._history(Rows.joined([self.closed, *self._new])))

    def plan(self, first: int, asked: Probes) -> RoundPlan:
        self.asked = self.number(map(np.flatnonzero, asked.decisions))
        counts = np.bincount(self.asked, asked.counts, len(self.decisions))
        return RoundPlan(first, counts.astype(np.int64))

    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        fresh, new = open_round.rows(), Rows.joined(self._new)
        self.closed, self._new = Rows.joined([self.closed, fresh, new]), []
        new = new if asked else Rows.joined([fresh, new])
        told = self._readings(fresh, self.asked) if asked else None
        return told, self._history(new)

    def totals(self, open_round: OpenRound) -> Totals:
        earlier, fresh = Rows.joined([self.closed, *self._new]), open_round.rows()
        # Quick values arrive first, so only those before the first gap are trusted.
        unbroken = fresh.only(fresh.pulls - open_round.plan.first == np.arange(fresh.size))
        every = Rows.joined([earlier, fresh, self.spare])
        paid = every.targets[every.pulls != IMPORTED]
        trusted, spent = self._by_arm(Rows.joined([earlier, unbroken])), self.prices[paid].sum()
        return Totals(self._by_arm(every), trusted, len(paid), every.size - len(paid), float(spent))

    def _history(self, rows: Rows) -> Readings | None:
        return replace(self._readings(rows), random=not self.searched) if rows.size else None

    def _readings(self, rows: Rows, numbers: Ints | None = None) -> Readings:
        """Return rows over all arms. The decisions are `numbers`, or else those that occur."""
        numbers = np.unique(rows.targets) if numbers is None else numbers
        decisions = np.zeros((len(numbers), self.size), bool)
        for mask, number in zip(decisions, numbers.tolist(), strict=True):
            mask[self.decisions[number]] = True
        order = np.argsort(numbers, kind="stable")
        places = order[np.searchsorted(numbers[order], rows.targets)]
        return self._as_readings(decisions, places, rows)

    def _by_arm(self, rows: Rows) -> Stats:
        """Return each arm's values, or for totals only how many pulls it was part of."""
        readings = self._readings(rows)
        counts = np.bincount(readings.rows, minlength=len(readings.decisions)) @ readings.decisions
        return Stats(counts.astype(np.int64), readings.sums, readings.squares)


def _is_searched(history: Rows) -> bool:
    return bool((history.source.uses != EVIDENCE).any())
