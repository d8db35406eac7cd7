"""The known values of a study on cases, by cell. A cell is an arm and a case."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from cpe.core.arrays import ROUNDING, Floats, Ints, Mask, occurrences
from cpe.studies.cases import SEEDS
from cpe.studies.engine.rows import IMPORTED, Rows

_NEGLIGIBLE = 1e-7
"""Two values of a cell count as one if they differ by less than this part of all values' span."""


def cell_keys(arms: Ints, cases: Ints) -> Ints:
    """Return one number for each cell."""
    return arms * len(SEEDS) + cases


def split_keys(keys: Ints) -> tuple[Ints, Ints]:
    """Return the arms and the cases of `cell_keys`."""
    return np.divmod(keys, len(SEEDS))


class CellTable:
    """Rows, indexed by cell. A cell's values are ranked from 0, in the order of the rows.

    Attributes:
        rows: The rows.
        keys: The key of each cell that has one, in rising order.
        counts: Its number of values.
    """

    def __init__(self, rows: Rows) -> None:
        self.rows, keys = rows, cell_keys(rows.targets, rows.cases)
        self._order = np.argsort(keys, kind="stable")
        self._starts = np.flatnonzero(np.diff(keys[self._order], prepend=-1))
        self.keys = keys[self._order[self._starts]]
        self.counts: Ints = np.diff(self._starts, append=rows.size)

    @property
    def repeats(self) -> int:
        """The number of values beyond each cell's first."""
        return self.rows.size - len(self.keys)

    @cached_property
    def firsts(self) -> Rows:
        """The first row of each cell."""
        return self.rows.only(self._order[self._starts])

    @cached_property
    def varies(self) -> bool:
        """Whether some cell has two values that differ."""
        if not self.repeats:
            return False
        values = self.rows.values[self._order]
        rounding = _NEGLIGIBLE * np.ptp(values) + ROUNDING * np.abs(values)
        return bool((np.abs(values - np.repeat(self.firsts.values, self.counts)) > rounding).any())

    def count(self, keys: Ints) -> Ints:
        """Return the number of values of each of some cells."""
        at = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, -1)[at] == keys, np.append(self.counts, 0)[at], 0)

    def find(self, keys: Ints, ranks: Ints) -> Ints:
        """Return the row that has each cell's value of that rank, or -1."""
        rows, found = np.full(len(keys), -1), ranks < self.count(keys)
        rows[found] = self._order[
            self._starts[np.searchsorted(self.keys, keys[found])] + ranks[found]
        ]
        return rows

    def means(self, most: int | None = None) -> Floats:
        """Return the mean of each cell's values, or of the `most` first ones."""
        if not self.repeats or most == 1:
            return self.firsts.values
        counts = self.counts if most is None else np.minimum(self.counts, most)
        cells = np.repeat(np.arange(len(self.keys)), self.counts)
        used = np.arange(len(cells)) - self._starts[cells] < counts[cells]
        offsets = self.rows.values[self._order] - self.firsts.values[cells]
        return self.firsts.values + np.bincount(cells, used * offsets) / counts

    def within(self, size: int) -> tuple[Floats, Floats]:
        """Return each arm's sum of squares within its cells, and its degrees of freedom."""
        offsets = self.rows.values[self._order] - np.repeat(self.means(), self.counts)
        squares = np.bincount(self.rows.targets[self._order], offsets**2, size)
        freedom = np.bincount(self.firsts.targets, self.counts - 1, size)
        return squares.astype(float), freedom.astype(float)

    def single_valued(self) -> CellTable:
        """Return the table with one value for each cell. A pull outranks history."""
        if not self.repeats:
            return self
        rows = self.rows
        order = np.argsort(rows.pulls == IMPORTED, kind="stable")
        kept: Mask = np.zeros(rows.size, bool)
        kept[order] = occurrences(cell_keys(rows.targets, rows.cases)[order]) == 0
        return CellTable(rows.only(kept))

    def matching(self, rows: Rows) -> Floats:
        """Return the value here that each of `rows` stands for, or NaN if it is a further value.

        Rows may repeat what the table has, as when a log that has grown is imported again. So a
        row is only new once its cell's known values have all been matched by equal ones.
        """
        every = Rows.joined([self.rows, rows])
        keys, own = cell_keys(every.targets, every.cases), np.arange(every.size) < self.rows.size
        ranks = occurrences(keys, every.values, 1 * own)
        paired = occurrences(keys, every.values, ranks) > 0
        paired[own] = (occurrences(keys[::-1], every.values[::-1], ranks[::-1]) > 0)[::-1][own]
        unmatched = CellTable(self.rows.only(~paired[own]))
        rival = np.append(unmatched.rows.values, np.nan)[unmatched.find(keys[~own], 0 * keys[~own])]
        return np.where(paired[~own], rows.values, rival)
