"""The log of single arms: running statistics, and history that waits to be served."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints, Mask, occurrences
from cpe.core.state import Saved, Unsaved
from cpe.core.stats import Stats
from cpe.noise.gaussian import LEAST_REPEATS
from cpe.studies.engine.monitor import further_pulls
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import EVIDENCE, NO_CASE, UNORDERED_GUIDE, Rows
from cpe.studies.engine.sums import RunningStats
from cpe.studies.feedback.log import Log, LogSettings, Opening, Totals

_WORTH_A_REMARK = 3
_CORRELATED = "The values are correlated, so up to {:.0f} of them count as one."


@dataclass(eq=False)
class UnusedHistory:
    """Earlier values that have not been served. Each arm's go out in the order that they came.

    Attributes:
        values: The first arm's, then the second's, and on.
        ends: Where each arm's end.
        left: How many before that are unused.
        new: Rows that are not sorted in yet.
        lost: Which of `values` stand in for lost ones, if any do.
    """

    values: Floats
    ends: Ints
    left: Ints
    new: Unsaved[list[Rows]] = field(default_factory=list)
    lost: Ints | None = field(default=None, kw_only=True)

    def take(self, wanted: Ints, quantile: float | None) -> Stats:
        """Remove up to that many values of each arm, and return their statistics."""
        if self.new:
            self.compact()
        counts = np.minimum(wanted, self.left)
        rows = self._first(counts)
        self.left = self.left - counts
        stats = Stats.of(len(counts), rows.targets, rows.values, quantile)
        return stats.losing(rows.targets, rows.lost)

    def compact(self) -> None:
        """Drop the used values, and sort new ones in. Pulls go behind history, by their numbers."""
        rows = self._first(self.left)
        if self.new:
            rows, self.new = Rows.joined([rows, *self.new]), []
            rows = rows.only(np.lexsort((rows.pulls, rows.targets)))
            self.left = np.bincount(rows.targets, minlength=len(self.left))
        self.values, self.lost, self.ends = rows.values, rows.lost, np.cumsum(self.left)

    def _first(self, counts: Ints) -> Rows:
        arms = np.repeat(np.arange(len(counts)), counts)
        starts = self.ends - self.left - (np.cumsum(counts) - counts)
        places = np.arange(len(arms)) + starts[arms]
        rows = Rows.history(arms, np.broadcast_to(NO_CASE, len(arms)), self.values[places])
        return rows._replace(lost=None if self.lost is None else self.lost[places])


class ArmLog(Log):
    """Memory does not grow with the pulls, but only with the history that is still unused.

    Attributes:
        closed: The values up to the last closed round that a bound may use.
        spare: The values that none may use.
        imported: Each arm's number of imported values.
        unused: The history that can still be served, if there is any.
        served: The history that fills part of the open round.
    """

    keeps_rows = False

    closed: Saved[Stats]
    spare: Saved[Stats | None]
    imported: Saved[Ints]
    unused: Saved[UnusedHistory | None]
    served: Saved[Stats | None]
    _summaries: Rows

    def __init__(self, settings: LogSettings) -> None:
        super().__init__(settings)
        self.can_replay, self._count_most_arms = settings.serves_history, settings.most_arms
        self._estimated = self.noise is not None and self.noise.approximate
        self.closed, self.imported = Stats.empty(self.size), np.zeros(self.size, np.int64)
        self.spare = self.served = self.unused = None
        self._clear_news()

    @property
    def unserved(self) -> bool:
        return self.unused is not None

    @cached_property
    def _most_arms(self) -> int:
        return self._count_most_arms()

    @property
    def independent(self) -> bool:
        """Only a study that bets checks for shared noise, and can measure on if it suspects any."""
        return self.can_replay and self.budget != 0

    def add_history(self, rows: Rows) -> None:
        source = rows.source
        counts = np.bincount(rows.targets, np.maximum(source.counts, 1), self.size)
        self.imported = self.imported + counts.astype(np.int64)
        summary = source.counts > 0
        if summary.any():
            self._summaries = Rows.joined([self._summaries, rows.only(summary)])
        serve = (source.uses == EVIDENCE) & ~summary & self.can_replay
        self._take(rows.only(serve), serve=True)
        self._take(rows.only(~serve & ~summary), serve=False)
        # Each arm's n-th value may be from the same moment, as in a log of all links of a route.
        ordered = rows.only(~summary & (source.uses != UNORDERED_GUIDE) & (rows.losses == 0))
        side_by_side = np.lexsort((ordered.targets, occurrences(ordered.targets)))
        self.watch(ordered.targets[side_by_side], ordered.values[side_by_side])

    def add_spare(self, rows: Rows) -> None:
        self.spare = _sum(self.spare, Stats.of(self.size, rows.targets, rows.values, self.quantile))

    def recall(self, rows: Rows, replay: bool) -> None:
        self._take(rows, serve=replay)
        self.watch(rows.targets[rows.losses == 0], rows.values[rows.losses == 0])

    def exclude_from_bounds(self) -> None:
        self.spare = _sum(self.spare, self.closed)
        self.closed, self.unused = Stats.empty(self.size), None

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        if replay:
            return Opening(news)
        self.unused = None
        return Opening(self._inflated(self.closed) if self.closed.pulls else None)

    def plan(self, first: int, asked: Ints) -> RoundPlan:
        if self.unused is None:
            self.served = None
            return RoundPlan(first, asked)
        self.served = self.unused.take(asked, self.quantile)
        if not self.unused.left.any():
            self.unused = None
        return RoundPlan(first, asked - self.served.counts)

    def close(self, open_round: OpenRound, asked: bool) -> tuple[Stats | None, Stats | None]:
        batch, served, (queued, absorbed) = open_round.stats, self.served, self._news()
        for stats in filter(None, (batch, queued, absorbed)):
            self.closed += stats
        if queued or absorbed:
            self._clear_news()
        if open_round.keeps:
            self._queue(open_round.rows())
        self.served = None
        if asked:
            told = self._inflated(served + batch if served else batch)
            return told, absorbed and self._inflated(absorbed)
        news = _sum(batch if open_round.plan.size and not open_round.keeps else None, absorbed)
        return None, news and self._inflated(news)

    def totals(self, open_round: OpenRound) -> Totals:
        earlier = sum(filter(None, self._news()), self.closed)
        every, unbroken = (earlier + part for part in open_round.summary())
        every = every + self.spare if self.spare else every
        measured = every.counts - self.imported
        spent = float(measured @ self.costs)
        if self._estimated:
            unbroken = self._inflated(unbroken, *open_round.unsummed())
            every = replace(every, inflation=unbroken.inflation)
        every, unbroken = map(self.losses.settled, (every, unbroken))
        return Totals(every, unbroken, int(measured.sum()), int(self.imported.sum()), spent)

    def alarms(self, open_round: OpenRound) -> dict[str, Mask]:
        return self._checks(open_round, self.totals(open_round))[0]

    def plan_check(self, open_round: OpenRound, certified: bool, money: float) -> RoundPlan:
        first = open_round.plan.first
        if not certified:
            return self.empty_round(first)
        totals = self.totals(open_round)
        # A spent budget need not wait for signs of correlation, but sigma is checked in any case.
        spent = self.budget is not None and totals.spent >= self.budget
        repeated = np.maximum(totals.every.counts[self.shown] - 1, 0).sum() >= LEAST_REPEATS
        sure, suspected = self._checks(open_round, totals, waits=not (spent and repeated))
        if any((arms & self.shown).any() for arms in sure.values()):
            return self.empty_round(first)
        return RoundPlan(first, further_pulls(totals.every.counts) * (suspected & self.shown))

    def remarks(self, seen: Stats) -> list[str]:
        factors = np.ones(1) if seen.inflation is None else seen.inflation[self.shown]
        most = float(factors.max(initial=1))
        return [_CORRELATED.format(most)] if most >= _WORTH_A_REMARK else []

    def snapshot(self) -> dict[str, Any]:
        if self.unused:
            self.unused.compact()
        return super().snapshot()

    def _checks(
        self, open_round: OpenRound, totals: Totals, waits: bool = True
    ) -> tuple[dict[str, Mask], Mask]:
        """Return `alarms`, and the arms that are only suspected."""
        sure, suspected = {}, np.zeros(self.size, bool)
        if self.noise is not None:
            seen = totals.every[self.shown].spread(np.flatnonzero(self.shown), self.size)
            sure["spread"] = self.noise.contradicted(seen)
            suspected = self.noise.suspected(seen, measuring=waits and totals.pulls > 0)
        if self._estimated:  # It allows for the rest.
            return sure, suspected
        found = self.monitor.alarms(*open_round.unsummed(), final=self.budget == 0)
        sure |= {"correlated": found.correlated, "drift": found.drift}
        # Only bets on several arms of a decision need them to be independent of each other.
        betting = self.can_replay and self.quantile is None
        if betting and found.suspected_sharing.any() and self._most_arms > 1:
            sure["shared_noise"], suspected = found.shared_noise, found.suspected_sharing
        return sure, suspected | found.suspected

    def _inflated(self, stats: Stats, *more: Any) -> Stats:
        """Add what the values' correlation does to a mean, for a noise model that estimates."""
        if not self._estimated:
            return stats
        return replace(stats, inflation=self.monitor.inflation(lambda: self._most_arms, *more))

    def _news(self) -> tuple[Stats | None, Stats | None]:
        """Return what has come since the last round: values to serve, and values to absorb."""
        summaries = self._summaries.stats(self.size) if self._summaries.size else None
        return self._to_serve.stats(), _sum(summaries, self._to_absorb.stats())

    def _clear_news(self) -> None:
        self._to_serve, self._to_absorb = (RunningStats(self.size, self.quantile) for _ in range(2))
        self._summaries = Rows.joined([])

    def _take(self, rows: Rows, serve: bool) -> None:
        if rows.size:
            (self._to_serve if serve else self._to_absorb).add(rows.targets, rows.values, rows.lost)
            if serve:
                self._queue(rows)

    def _queue(self, rows: Rows) -> None:
        if rows.size:
            none = np.zeros(self.size, np.int64)
            self.unused = self.unused or UnusedHistory(np.empty(0), none, none)
            self.unused.new.append(rows._replace(sources=None))


def _sum(first: Stats | None, second: Stats | None) -> Stats | None:
    return first + second if first and second else first or second
