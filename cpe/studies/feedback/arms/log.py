"""The log of single arms: running statistics, and history that waits to be served."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.state import Saved, Unsaved
from cpe.core.stats import Stats
from cpe.studies.engine.rounds import OpenRound, RoundPlan
from cpe.studies.engine.rows import EVIDENCE, NO_CASE, UNORDERED_GUIDE, Rows
from cpe.studies.engine.sums import RunningStats
from cpe.studies.feedback.log import Log, LogSettings, Opening, Totals


@dataclass(eq=False)
class UnusedHistory:
    """Earlier values that have not been served. Each arm's go out in the order that they came.

    Attributes:
        values: The first arm's, then the second's, and on.
        ends: Where each arm's end.
        left: How many before that are unused.
        new: Rows that are not sorted in yet.
    """

    values: Floats
    ends: Ints
    left: Ints
    new: Unsaved[list[Rows]] = field(default_factory=list)

    def take(self, wanted: Ints) -> Stats:
        """Remove up to that many values of each arm, and return their statistics."""
        if self.new:
            self.compact()
        counts = np.minimum(wanted, self.left)
        arms, values = self._first(counts)
        self.left = self.left - counts
        return Stats.of(len(counts), arms, values)

    def compact(self) -> None:
        """Drop the used values, and sort new ones in. Pulls go behind history, by their numbers."""
        arms, self.values = self._first(self.left)
        if self.new:
            old = Rows.history(arms, np.full(len(arms), NO_CASE), self.values)
            rows, self.new = Rows.joined([old, *self.new]), []
            self.values = rows.values[np.lexsort((rows.pulls, rows.targets))]
            self.left = np.bincount(rows.targets, minlength=len(self.left))
        self.ends = np.cumsum(self.left)

    def _first(self, counts: Ints) -> tuple[Ints, Floats]:
        arms = np.repeat(np.arange(len(counts)), counts)
        starts = self.ends - self.left - (np.cumsum(counts) - counts)
        return arms, self.values[np.arange(len(arms)) + starts[arms]]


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
    summaries: Saved[int]
    unused: Saved[UnusedHistory | None]
    served: Saved[Stats | None]
    _summaries: Rows

    def __init__(self, settings: LogSettings) -> None:
        super().__init__(settings)
        self.can_replay = settings.serves_history
        self.closed, self.imported = Stats.empty(self.size), np.zeros(self.size, np.int64)
        self.spare = self.served = self.unused = None
        self._clear_news()

    @property
    def unserved(self) -> bool:
        return self.unused is not None

    def add_history(self, rows: Rows) -> None:
        source = rows.source
        counts = np.bincount(rows.targets, np.maximum(source.counts, 1), self.size)
        self.imported = self.imported + counts.astype(np.int64)
        summary = source.counts > 0
        if summary.any():
            self._summaries = Rows.joined([self._summaries, rows.only(summary)])
            self.summaries += int(summary.sum())
        serve = (source.uses == EVIDENCE) & ~summary & self.can_replay
        self._take(rows.only(serve), serve=True)
        self._take(rows.only(~serve & ~summary), serve=False)

    def add_spare(self, rows: Rows) -> None:
        self.spare = _sum(self.spare, Stats.of(self.size, rows.targets, rows.values))

    def recall(self, rows: Rows, replay: bool) -> None:
        self._take(rows, serve=replay)

    def exclude_from_bounds(self) -> None:
        self.spare = _sum(self.spare, self.closed)
        self.closed, self.unused = Stats.empty(self.size), None

    def begin(self, news: Stats | None, replay: bool, spent: bool) -> Opening:
        if replay:
            return Opening(news)
        self.unused = None
        return Opening(self.closed if self.closed.pulls else None)

    def plan(self, first: int, asked: Ints) -> RoundPlan:
        if self.unused is None:
            self.served = None
            return RoundPlan(first, asked)
        self.served = self.unused.take(asked)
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
            return _sum(served, batch), absorbed
        return None, _sum(
            batch if open_round.plan.size and not open_round.keeps else None, absorbed
        )

    def totals(self, open_round: OpenRound) -> Totals:
        earlier = sum(filter(None, self._news()), self.closed)
        every, unbroken = (earlier + part for part in open_round.summary())
        every = every + self.spare if self.spare else every
        measured = every.counts - self.imported
        spent = float(measured @ self.costs)
        return Totals(every, unbroken, int(measured.sum()), int(self.imported.sum()), spent)

    def snapshot(self) -> dict[str, Any]:
        if self.unused:
            self.unused.compact()
        return super().snapshot()

    def _news(self) -> tuple[Stats | None, Stats | None]:
        """Return what has come since the last round: values to serve, and values to absorb."""
        summaries = self._summaries.stats(self.size) if self._summaries.size else None
        return self._to_serve.stats(), _sum(summaries, self._to_absorb.stats())

    def _clear_news(self) -> None:
        self._to_serve, self._to_absorb = RunningStats(self.size), RunningStats(self.size)
        self._summaries = Rows.joined([])

    def _take(self, rows: Rows, serve: bool) -> None:
        if rows.size:
            (self._to_serve if serve else self._to_absorb).add(rows.targets, rows.values)
            ordered = rows.source.uses != UNORDERED_GUIDE
            self.monitor.watch(rows.targets[ordered], rows.values[ordered])
            if serve:
                self._queue(rows)

    def _queue(self, rows: Rows) -> None:
        if rows.size:
            none = np.zeros(self.size, np.int64)
            self.unused = self.unused or UnusedHistory(np.empty(0), none, none)
            self.unused.new.append(rows._replace(sources=None))


def _sum(first: Stats | None, second: Stats | None) -> Stats | None:
    return first + second if first and second else first or second
