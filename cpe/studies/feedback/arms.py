"""The books of single arms: running statistics, and history that waits to be served."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from cpe.core.arrays import Ints
from cpe.core.stats import Stats
from cpe.studies.engine.rounds import OpenRound, RoundPlan, Tally
from cpe.studies.engine.rows import IN_ORDER, UNORDERED, Rows
from cpe.studies.feedback.base import Log, Opening, Totals
from cpe.studies.settings import Settings


class UnusedHistory:
    """Earlier values that have not been served. Each arm's go out in the order that they came."""

    def __init__(self, size: int) -> None:
        self.left = np.zeros(size, np.int64)
        self._ends, self._values = self.left, np.empty(0)
        self._new: list[Rows] = []

    def add(self, rows: Rows) -> None:
        """Queue values. Recalled pulls go behind history, by their numbers."""
        self._new += [rows] if rows.size else []

    def take(self, wanted: Ints) -> Stats:
        """Remove up to that many values of each arm, and return their statistics."""
        self._merge()
        counts = np.minimum(wanted, self.left)
        arms, places = self._first(counts)
        self.left = self.left - counts
        return Stats.of(len(counts), arms, self._values[places])

    def rows(self) -> Rows:
        """Return the values that are left."""
        self._merge()
        arms, places = self._first(self.left)
        return Rows.history(arms, np.full(len(arms), IN_ORDER), self._values[places])

    def __bool__(self) -> bool:
        return bool(self._new or (len(self._values) and self.left.any()))

    def _first(self, counts: Ints) -> tuple[Ints, Ints]:
        arms = np.repeat(np.arange(len(counts)), counts)
        starts = self._ends - self.left - (np.cumsum(counts) - counts)
        return arms, np.arange(len(arms)) + starts[arms]

    def _merge(self) -> None:
        if new := self._new:
            self._new = []
            rows = Rows.joined([self.rows(), *new])
            self._values = rows.values[np.lexsort((rows.pulls, rows.targets))]
            self.left = np.bincount(rows.targets, minlength=len(self.left))
            self._ends = np.cumsum(self.left)


class ArmLog(Log):
    """Memory does not grow with the pulls, but only with the history that is still unserved."""

    keeps_rows = False

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._totals = self._spare = Stats.empty(self.size)
        self._imported = np.zeros(self.size, np.int64)
        self._reserve = UnusedHistory(self.size)
        self._served: Stats | None = None
        # Since the last round: values to absorb, and values that have joined the reserve.
        self._loose, self._reserved = Tally(self.size), Tally(self.size)
        self._summaries: Stats | None = None

    @property
    def unserved(self) -> bool:
        return bool(self._reserve)

    def add_history(self, rows: Rows) -> None:
        self._imported = self._imported + np.bincount(rows.targets, minlength=self.size)
        self._take(rows.only(rows.cases == IN_ORDER), serve=True)
        self._take(rows.only(rows.cases != IN_ORDER), serve=False)

    def add_summary(self, stats: Stats) -> None:
        """Take history of which only the statistics are known."""
        self._imported = self._imported + stats.counts
        self._summaries = _sum(self._summaries, stats)

    def add_spare(self, rows: Rows) -> None:
        self._spare += Stats.of(self.size, rows.targets, rows.values)

    def exclude_from_bounds(self) -> None:
        """Keep all values of closed rounds out of every bound."""
        self._spare += self._totals
        self._totals, self._reserve = Stats.empty(self.size), UnusedHistory(self.size)

    def recall(self, rows: Rows, replay: bool) -> None:
        self._take(rows, serve=replay)

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        if replay:
            return Opening(news)
        self._reserve = UnusedHistory(self.size)
        return Opening(self._totals if self._totals.pulls else None)

    def plan(self, first: int, asked: Ints) -> RoundPlan:
        self._served = self._reserve.take(asked) if self._reserve else None
        return RoundPlan(first, asked if self._served is None else asked - self._served.counts)

    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        batch, absorbed = open_round.stats, self._summaries
        self._totals += batch
        if open_round.keeps:
            self._reserve.add(open_round.rows())
        if self._reserved.count:
            self._totals += self._reserved.stats
            self._reserved = Tally(self.size)
        if self._loose.count:
            absorbed, self._loose = _sum(absorbed, self._loose.stats), Tally(self.size)
        if absorbed is not None:
            self._totals += absorbed
        served, self._served, self._summaries = self._served, None, None
        if asked:
            return _sum(served, batch), absorbed
        return None, _sum(
            batch if open_round.plan.size and not open_round.keeps else None, absorbed
        )

    def totals(self, open_round: OpenRound) -> Totals:
        earlier = self._totals
        for tally in (self._loose, self._reserved):
            earlier = earlier + tally.stats if tally.count else earlier
        earlier = earlier if self._summaries is None else earlier + self._summaries
        every, unbroken = (earlier + part for part in open_round.summary())
        every = every + self._spare if self._spare.counts.any() else every
        measured = every.counts - self._imported
        spent = float(measured @ self.costs)
        return Totals(every, unbroken, int(measured.sum()), int(self._imported.sum()), spent)

    def snapshot(self) -> dict[str, Any]:
        return {
            "totals": self._totals.snapshot(),
            "imported": self._imported,
            "monitor": self.monitor.state(),
            "spare": self._spare.snapshot() if self._spare.pulls else None,
            "served": self._served and self._served.snapshot(),
            "reserve": self._reserve.rows().snapshot() if self._reserve else None,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._totals, self._imported = Stats.restored(state["totals"]), state["imported"]
        self.monitor.restore(state["monitor"])
        if state.get("spare"):
            self._spare = Stats.restored(state["spare"])
        if state.get("served"):
            self._served = Stats.restored(state["served"])
        if state.get("reserve"):
            self._reserve.add(Rows.restored(state["reserve"]))

    def _take(self, rows: Rows, serve: bool) -> None:
        if rows.size:
            (self._reserved if serve else self._loose).add(rows.targets, rows.values)
            ordered = rows.cases != UNORDERED
            self.monitor.watch(rows.targets[ordered], rows.values[ordered])
            if serve:
                self._reserve.add(rows)


def _sum(first: Stats | None, second: Stats | None) -> Stats | None:
    return first + second if first and second else first or second
