"""The log of whole decisions: each one that was ever pulled, by number, and all their values."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.feedback import Probes, Readings
from cpe.studies.engine.monitor import Monitor, further_pulls
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import EVIDENCE, IMPORTED, Rows
from cpe.studies.feedback.log import Log, LogSettings, Opening, Totals

_ROWS_AT_ONCE = 2**14
"""More are summed up in parts, since each of their values needs several numbers meanwhile."""


class DecisionLog(Log):
    """A target is a decision's number.

    Args:
        settings: The study's.
        totals: Whether a pull gives only a total, and no value for each arm.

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

    def __init__(self, settings: LogSettings, totals: bool) -> None:
        super().__init__(settings)
        self.closed, self.spare = Rows.joined([]), Rows.joined([])
        self.asked, self.searched = np.empty(0, np.int64), False
        self._priced, self._only_totals = settings.priced, totals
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
        """The checks read the rows themselves, since new targets keep turning up."""

    def alarms(self, open_round: OpenRound) -> dict[str, Mask]:
        return self._checks(open_round)[0]

    def plan_check(self, open_round: OpenRound, certified: bool, money: float) -> RoundPlan:
        if certified:
            sure, pulls = self._checks(open_round)
            if not any(arms.any() for arms in sure.values()):
                return RoundPlan(open_round.plan.first, pulls)
        return self.empty_round(open_round.plan.first)

    @property
    def independent(self) -> bool:
        return self.noise is not None and self.noise.independent

    def plan_more(self, open_round: OpenRound, arms: Mask, pulls: Ints) -> RoundPlan:
        target = self.number([np.flatnonzero(arms)])
        counts = np.bincount(target, minlength=self.target_count) * pulls.max()
        return RoundPlan(open_round.plan.first, counts)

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

    def _checks(self, open_round: OpenRound) -> tuple[dict[str, Mask], Ints]:
        """Return `alarms`, and the pulls of each decision that would clear or confirm a suspicion.

        Only this study's own pulls are looked at, so that it has decisions that it may repeat.
        """
        rows, count = Rows.joined([self.closed, open_round.rows()]), len(self.decisions)
        usable = ~self.involves(np.arange(count), self.dropped)
        rows = rows.only((rows.pulls != IMPORTED) & usable[rows.targets])
        if not rows.size:
            return {}, np.zeros(count, np.int64)
        found = Monitor(count).alarms(rows.targets, rows.values)
        own = Stats.of(count, rows.targets, rows.values)
        pulls = further_pulls(own.counts) * found.suspected
        sure = {"correlated": self._arms(found.correlated), "drift": self._arms(found.drift)}
        if self.noise is None:
            return sure, pulls
        if self._only_totals:  # The totals have one sigma, so their repeats are pooled.
            repeats = np.array([own.pulls - np.count_nonzero(own.counts)])
            seen = Stats(repeats + 1, np.zeros(1), own.squares[~own.silent].sum(keepdims=True))
            holders = rows.targets[-1:]
        else:
            seen, holders = self._by_arm(rows), np.zeros(self.size, np.int64)
            for target in np.argsort(own.counts, kind="stable")[-np.count_nonzero(own.counts) :]:
                holders[self.decisions[target]] = target
        suspected = self.noise.suspected(seen, measuring=True)
        np.maximum.at(pulls, holders[suspected], further_pulls(seen.counts)[suspected])
        return sure | {"spread": self.noise.contradicted(seen) & np.ones(self.size, bool)}, pulls

    def _arms(self, targets: Mask) -> Mask:
        """Return the arms of some decisions."""
        arms = np.zeros(self.size, bool)
        for target in np.flatnonzero(targets).tolist():
            arms[self.decisions[target]] = True
        return arms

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
        if self._only_totals:
            return Readings.of_totals(decisions, places, rows.values).marked(rows.losses > 0)
        return Readings.of_parts(decisions, places, rows.flat_parts()).marked(rows.losses > 0)

    def _by_arm(self, rows: Rows) -> Stats:
        """Return each arm's values, or for totals only how many pulls it was part of."""
        if rows.size > _ROWS_AT_ONCE:
            first = np.arange(rows.size) < rows.size // 2
            return self._by_arm(rows.only(first)) + self._by_arm(rows.only(~first))
        readings = self._readings(rows)
        counts = np.bincount(readings.rows, minlength=len(readings.decisions)) @ readings.decisions
        return Stats(counts.astype(np.int64), readings.sums, readings.squares, lost=readings.lost)


def _is_searched(history: Rows) -> bool:
    return bool((history.source.uses != EVIDENCE).any())
