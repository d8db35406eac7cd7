"""The part of the log of cases that holds the known values, and sums them up by arm."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cpe.core.arrays import Floats, Mask, occurrences
from cpe.core.state import Saved
from cpe.core.stats import Stats
from cpe.learners.feedback import GIVEN_WORTH
from cpe.studies.engine.rounds import OpenRound
from cpe.studies.engine.rows import IMPORTED, Rows
from cpe.studies.feedback.cases.cells import CellTable, cell_keys
from cpe.studies.feedback.cases.lists import Lists
from cpe.studies.feedback.cases.orders import CaseOrdering
from cpe.studies.feedback.cases.repeats import Reading
from cpe.studies.feedback.log import Log, LogSettings, Totals

_PICKED = (
    "The estimates of arms with few fresh values lean on the imported cases, and are off if those "
    "are not typical. The guarantee does not rest on that."
)
_AGREED = "Repeated calls agreed, so all values count as fixed. A cache can hide randomness."


class CellLog(Log):
    """A sparse table of values by cell. `CaseLog` adds the rounds.

    Attributes:
        lists: The arms' cases.
        table: The values. A cell has several if it is random, or was repeated to find that out.
        spare: The values that no round wanted.
    """

    by_cell = True
    ordering: CaseOrdering

    table: Saved[Rows]
    spare: Saved[Rows]

    def __init__(self, settings: LogSettings, lists: Lists) -> None:
        super().__init__(settings)
        seed = secrets.randbits(63) if settings.seed is None else settings.seed
        self.lists, self.ordering = lists, CaseOrdering((seed, 0), Reading(lists.repeatable))
        self.table, self.spare = Rows.joined([]), Rows.joined([])
        self._new: list[Rows] = []
        self._cells = CellTable(self.table)

    # Taking rows

    @property
    def single_valued(self) -> bool:
        return bool(self.ordering.reading.repeatable)

    @property
    def repeatable(self) -> bool:
        return bool(self._repeatable()) and not self.ordering.reading.flaky

    def admitted(self, rows: Rows) -> Rows:
        """What a second try is worth may yet change, so only gaps are marked here, by -1."""
        if (rows := self.losses.marked(rows)).lost is None:
            return rows
        values = self.losses.applied(rows, (), repeatable=True).values
        return rows._replace(values=values, lost=np.where(np.isnan(rows.values), -1, rows.losses))

    def measures_again(self, history: Rows) -> Mask:
        fills = self.budget != 0 and self.lists.repeatable is not False
        return np.isnan(history.values) & (history.losses > 0) & fills

    def usable(self, rows: Rows) -> Rows:
        """A gap in history is a first try that failed. The cell's next value is its second."""
        if (gaps := self.measures_again(rows) & (rows.pulls == IMPORTED)).any():
            ordering, keys = self.ordering, cell_keys(rows.targets, rows.cases)[gaps]
            ordering.holes = np.union1d(keys if ordering.holes is None else ordering.holes, keys)
            rows = rows.only(~gaps)
        return self.admitted(rows)

    def known_values(self, rows: Rows, open_round: OpenRound) -> Floats:
        if not self.single_valued:
            return self._known(open_round.rows()).matching(rows)
        cells = CellTable(Rows.joined([self._known().rows, open_round.rows(), rows]))
        first = cells.find(cell_keys(rows.targets, rows.cases), np.zeros(rows.size, np.int64))
        own = np.arange(rows.size) + cells.rows.size - rows.size
        return np.where(first < own, cells.rows.values[first], np.nan)

    def mark_random(self, random: bool, open_round: OpenRound) -> bool:
        before = self.ordering.at_random
        self.ordering.at_random = random and (before or not self.totals(open_round).imported)
        return self.ordering.at_random != before

    def add_history(self, rows: Rows) -> None:
        self._new.append(rows._replace(sources=None))

    def add_spare(self, rows: Rows) -> None:
        self.spare = Rows.joined([self.spare, rows])

    def recall(self, rows: Rows, replay: bool) -> None:
        self._new.append(rows)

    # Reporting

    def totals(self, open_round: OpenRound) -> Totals:
        reading, fresh = self.ordering.reading, open_round.rows()
        known, cells = self._known().rows, self._known(fresh)
        if cells.rows.lost is not None or self.ordering.holes is not None:
            cells = CellTable(self._judged(cells.rows))
        arms, calls, quantile = cells.firsts.targets, reading.calls, self.quantile
        missing = cells.rows.lost is not None and CellTable(
            cells.rows.valued(cells.rows.losses.astype(float))
        )

        def summed(which: Mask | slice, most: int | None) -> Stats:
            stats = Stats.of(self.size, arms[which], cells.means(most)[which], quantile)
            lost = missing.means(most)[which] if missing else None
            return self.losses.settled(stats.losing(arms[which], lost))

        every = trusted = summed(slice(None), 1 if quantile else None)
        if cells.repeats or calls > 1:
            trusted = summed(cells.counts >= calls, calls)
        picked = cells.firsts.pulls == IMPORTED
        if picked.any() and not (self.ordering.at_random or quantile):
            every = self._weighted(every, summed(picked, None))
        paid = Rows.joined([known.only(known.pulls != IMPORTED), fresh, self.spare]).targets
        imported, spent = int((known.pulls == IMPORTED).sum()), float(self.costs[paid].sum())
        return Totals(every, trusted, len(paid), imported, spent, self._repeatable())

    @property
    def independent(self) -> bool:
        return len(self.lists.items) > 1

    def paired(self, arms: Mask, trusted: Stats) -> Stats:
        cells, of_arm = self._known(), self.lists.of_arm
        ours = arms[cells.firsts.targets]
        rows, values = cells.firsts.only(ours), cells.means(1 if self.quantile else None)[ours]
        lists = of_arm[rows.targets]
        _, back, holders = np.unique(
            cell_keys(lists, rows.cases), return_inverse=True, return_counts=True
        )
        shared = holders[back] == np.bincount(of_arm[arms])[lists]
        return Stats.of(self.size, rows.targets[shared], values[shared], self.quantile)

    def remarks(self, seen: Stats) -> list[str]:
        firsts = self._known().firsts
        picked = np.bincount(firsts.targets[firsts.pulls == IMPORTED], minlength=self.size)
        few = seen.counts - picked < np.minimum(picked, GIVEN_WORTH) * (not self.ordering.at_random)
        unfinished = seen.counts < self.lists.sizes[self.lists.of_arm]
        tested = self.lists.repeatable is None and self._repeatable() and self._known().repeats
        return [_PICKED] * bool((few & unfinished & self.shown).any()) + [_AGREED] * bool(tested)

    # Saving

    def snapshot(self) -> dict[str, Any]:
        self._known()
        return super().snapshot()

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._new, self.table = [self.table], Rows.joined([])

    def _repeatable(self) -> bool | None:
        """Return whether a cell has one value, or None if bounds allow for either."""
        reading = self.ordering.reading
        if reading.repeatable is not None:
            return reading.repeatable
        if self._known().varies:  # A metric with no role does not change the reading.
            return False
        return None if self.lists.sample or reading.drawn or reading.jitter is not None else True

    def _weighted(self, stats: Stats, picked: Stats) -> Stats:
        """Return `stats` with means in which picked cases stand only for their share of a list."""
        worth = np.minimum(picked.counts, GIVEN_WORTH)
        drawn = np.maximum(stats.counts - picked.counts + worth, 1)
        guesses = (stats.sums - picked.sums + worth * picked.means) / drawn
        unseen = 1 - stats.counts / self.lists.sizes[self.lists.of_arm]
        shifts = unseen * (guesses - stats.means) * (picked.counts > 0)
        return replace(stats, sums=stats.sums + shifts * stats.counts)

    def _judged(self, rows: Rows) -> Rows:
        """Return rows of the table as `Log.admitted` does, by what is known of the cells now."""
        if self.ordering.holes is not None:
            keys = cell_keys(rows.targets, rows.cases)
            refilled = np.isin(keys, self.ordering.holes) & (occurrences(keys) == 0)
            rows = rows._replace(lost=np.where(rows.losses == 0, refilled, rows.losses))
        if rows.lost is None:
            return rows
        values = np.where(rows.lost < 0, np.nan, rows.values)
        rows = rows._replace(values=values, lost=np.abs(rows.lost))
        return self.losses.applied(rows, (), self.repeatable)

    def _known(self, *more: Rows) -> CellTable:
        """Return the table, or a copy of it with `more` rows."""
        if any(rows.size for rows in self._new):
            self._cells = self._indexed(self.table, *self._new)
            self.table = self._cells.rows
        self._new = []
        return self._indexed(self.table, *more) if any(rows.size for rows in more) else self._cells

    def _indexed(self, *pieces: Rows) -> CellTable:
        cells = CellTable(Rows.joined(pieces))
        return cells.single_valued() if self.single_valued else cells

    def _usable(self, *more: Rows) -> CellTable:
        """Return the values that a learner may be served."""
        ordering, known = self.ordering, self._known(*more)
        if not (ordering.reading.drawn and (ordering.spent_pulls or ordering.spent_imports)):
            return known
        rows = known.rows
        imported = rows.pulls == IMPORTED
        later = np.cumsum(imported) > ordering.spent_imports
        return CellTable(rows.only(np.where(imported, later, rows.pulls > ordering.spent_pulls)))
