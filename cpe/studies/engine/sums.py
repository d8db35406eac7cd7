"""Statistics of a long sequence of values."""

from __future__ import annotations

import numpy as np

from cpe.core.arrays import Floats, Ints
from cpe.core.stats import Stats


class RunningStats:
    """Each arm's sums of distances from its first value, which keeps small differences.

    The result does not depend on how the sequence is cut into calls, and a call costs no more
    than its values do, however many arms there are. For a `quantile`, the values are kept instead.
    """

    def __init__(self, size: int, quantile: float | None = None) -> None:
        self._size, self._quantile = size, quantile
        self._kept: list[tuple[Ints, Floats]] = []
        self._origins: Floats | None = None
        self._lost: Ints | None = None

    def add(self, arms: Ints, values: Floats, lost: Ints | None = None) -> None:
        """Append values, given each one's arm and whether it stands in for a lost one."""
        if lost is not None:
            self._lost = np.zeros(self._size, np.int64) if self._lost is None else self._lost
            np.add.at(self._lost, arms, lost)
        if self._quantile is not None:
            self._kept.append((arms, values))
            return
        if self._origins is None:
            self._origins = np.full(self._size, np.nan)
            self._counts = np.zeros(self._size, np.int64)
            self._sums, self._squares = np.zeros((2, self._size))
        origins = self._origins[arms]
        if (new := np.isnan(origins)).any():
            self._origins[arms[new][::-1]] = values[new][::-1]  # The last assignment stays.
            origins = self._origins[arms]
        offsets = values - origins
        np.add.at(self._counts, arms, 1)
        np.add.at(self._sums, arms, offsets)
        np.add.at(self._squares, arms, offsets * offsets)

    def stats(self) -> Stats | None:
        """Return the statistics of all values so far, or None before the first."""
        stats = self._stats()
        return stats and stats.losing(np.arange(self._size), self._lost)

    def _stats(self) -> Stats | None:
        if self._kept:
            arms, values = map(np.concatenate, zip(*self._kept, strict=True))
            return Stats.of(self._size, arms, values, self._quantile)
        if self._origins is None:
            return None
        counts, sums = self._counts.copy(), self._sums
        squares = np.maximum(self._squares - sums * (sums / np.maximum(counts, 1)), 0)
        return Stats(counts, sums + np.nan_to_num(self._origins) * counts, squares)
